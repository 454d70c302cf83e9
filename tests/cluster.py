"""A crowd of real processes that a test can start, stop and break one by one."""

import shutil
import signal
import time
from collections import defaultdict
from datetime import UTC, datetime, timedelta

import psutil
from typer.testing import CliRunner

from wocbots import Client
from wocbots.access import Identity
from wocbots.errors import UnreachableError
from wocbots.launch.certificates import issue, make_authority
from wocbots.launch.ports import reserve
from wocbots.launch.processes import Processes, ServiceProcess
from wocbots.privacy.budget import EPSILONS
from wocbots.rpc.address import Address
from wocbots_cli.main import app

# A real process draws noise that has no seed. At this epsilon it barely changes what is learned, though two
# trainings may still differ.
NO_NOISE, NO_CEILING = EPSILONS[1], "--max-epsilon=1e9"


def free_address():
    """Reserved, or a service that asks for any port might be given this one first."""
    return str(reserve(Address.parse("127.0.0.1:0")))


def eventually(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never came to pass"
        time.sleep(0.1)
    return result


class LoggedProcess(ServiceProcess):
    def __init__(self, name, arguments, log):
        self._log, self._first = log, len(log)
        super().__init__(name, arguments, lambda name, entry: log.append(entry))

    def wait_for(self, event):
        """The first entry of this process's log for the event."""

        def entries():
            return [entry for entry in self._log[self._first :] if entry["event"] == event]

        self.wait_until(entries)
        return entries()[0]


class Cluster(Processes):
    """Each party has a folder of its own, with its file, its models and nothing else."""

    def __init__(self, folder, tls=True):
        self.logs = defaultdict(list)
        super().__init__()
        self.folder, self.tls = folder, tls
        self.crowd = folder / "served.crowd"
        self.address, self.arena = free_address(), free_address()
        self.running, self._commands = {}, {}
        if tls and not (folder / "certs").exists():
            make_authority(folder / "certs")

    def start(self, name, *arguments):
        self.children.append(LoggedProcess(name, arguments, self.logs[name]))
        return self.children[-1]

    def bundle(self, name, role, grants=(), days=1):
        out = self.folder / "certs" / f"{name}-{role}"
        if not out.exists():
            issue(
                self.folder / "certs",
                Identity(name, role, frozenset(grants)),
                out,
                datetime.now(UTC) + timedelta(days),
            )
        return out

    def certs(self, name, role):
        return [f"--certs={self.bundle(name, role)}"] if self.tls else []

    def client(self, name="operator", role="operator", grants=(), timeout=60):
        return Client(
            self.address, certs=self.bundle(name, role, grants) if self.tls else None, timeout=timeout
        )

    def serve(self, name, *arguments):
        self._commands[name] = arguments
        self.running[name] = self.start(name, "serve", *arguments)
        return self.running[name]

    def serve_arena(self, *flags):
        return self.serve("arena", "arena", f"--listen={self.arena}", *self.certs("arena", "service"), *flags)

    def serve_aggregator(self, *flags):
        places = f"--crowd={self.crowd}", f"--listen={self.address}"
        return self.serve(
            "aggregator", "aggregator", *places, NO_CEILING, *self.certs("aggregator", "service"), *flags
        )

    def fit(self, frame, *flags):
        """Make the crowd file from one table, as `wocbots fit` does."""
        frame.to_csv(table := self.folder / "own.csv", index=False)
        command = "fit", str(table), "--target=default", "--id=id", f"--out={self.crowd}", *flags
        result = CliRunner().invoke(app, command, catch_exceptions=False)
        assert result.exit_code == 0, result.output

    def serve_agent(self, name, *flags):
        """One agent of the crowd file."""
        own = f"--crowd={self.crowd}", f"--name={name}", *self._join(flags)
        return self.serve(name, "agent", *own, *self.certs(name, "service"), *flags)

    def ports_of(self, name):
        connections = psutil.Process(self.running[name].process.pid).net_connections()
        return [each.laddr.port for each in connections if each.status == psutil.CONN_LISTEN]

    def entries(self, name, event):
        return [entry for entry in self.logs[name] if entry["event"] == event]

    def file_of(self, party):
        (self.folder / party).mkdir(exist_ok=True)
        return self.folder / party / f"{party}.csv"

    def serve_party(self, name, *flags):
        own = f"--data={self.file_of(name)}", "--id=id"
        return self.serve(name, "agent", *own, *self._join(flags), *self.certs(name, "party"), *flags)

    def _join(self, flags):
        """A node joins every address that it is given, so one that is given its own must not get the usual one too."""
        return [] if any(str(flag).startswith("--join") for flag in flags) else [f"--join={self.address}"]

    def kill(self, name):
        self.running[name].process.send_signal(signal.SIGKILL)
        self.running[name].process.wait()

    def restart(self, name):
        self.kill(name)
        return self.serve(name, *self._commands[name])

    def states(self):
        try:
            with self.client() as client:
                return {member.name: member for member in client.status().members}
        except UnreachableError:
            return {}

    def wait_for(self, *names):
        """Until the aggregator can reach all these agents."""

        def ready():
            members = self.states()
            return all(
                name in members
                and members[name].state in ("present", "untrained")
                and not members[name].notes
                for name in names
            )

        eventually(ready)

    def copy_to(self, folder):
        """A cluster with this one's files, and no process yet."""
        shutil.copytree(self.folder, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.lock"))
        return Cluster(folder, self.tls)
