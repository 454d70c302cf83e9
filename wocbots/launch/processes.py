"""Running `wocbots serve` commands as child processes that never outlive this one, and restarting them."""

import json
import os
import subprocess
import sys
import threading
import time
from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import grpc

from wocbots.errors import StateError
from wocbots.launch.ports import reserve
from wocbots.rpc.address import Address
from wocbots.rpc.health import is_serving, open_own_channel
from wocbots.rpc.security.tls import load_bundle

START_SECONDS = 120
STOP_SECONDS = 10
POLL_SECONDS = 0.05
FIRST_DELAY_SECONDS = 1
LONGEST_DELAY_SECONDS = 60  # a process that has run this long goes back to the first delay

Entry = dict[str, Any]
OnEntry = Callable[[str, Entry], None]  # called with the process's name and a log entry

_FLAGS = ArgumentParser(add_help=False, allow_abbrev=False)  # the flags that say how to reach a service
_FLAGS.add_argument("--listen", type=Address.parse)
_FLAGS.add_argument("--certs", type=Path)


class ServiceProcess:
    """One child process. Each entry of its log goes to `on_entry`."""

    def __init__(self, name: str, arguments: Sequence[object], on_entry: OnEntry) -> None:
        self.name = name
        words = [str(each) for each in arguments]
        self._flags = _FLAGS.parse_known_args(words)[0]
        if self._flags.listen and not self._flags.listen.port:
            self._flags.listen = reserve(self._flags.listen)
            words.append(f"--listen={self._flags.listen}")
        self.process = start_command([*words, "--stop-with-parent"], _environment())
        self.last_error = ""
        self._reader = threading.Thread(target=self._read, args=(on_entry,), daemon=True)
        self._reader.start()

    @property
    def has_ended(self) -> bool:
        """Whether the process has exited, and its log has been read to the end."""
        return not self._reader.is_alive() and self.process.poll() is not None

    @cached_property
    def address(self) -> str:
        """The process's --listen address. Asking waits until it passes a health check there."""
        if not self._flags.listen:
            raise StateError(f"The {self.name} process has no address, since it was given no --listen.")
        with open_own_channel(self._flags.listen, load_bundle(self._flags.certs)) as channel:
            self.wait_until(lambda: _passes_health_check(channel))
        return str(self._flags.listen)

    def wait_until(self, is_ready: Callable[[], bool]) -> None:
        """Wait until `is_ready` returns True. If the process ends first, raise its own error."""
        deadline = time.monotonic() + START_SECONDS
        while not is_ready():
            if self.has_ended or time.monotonic() > deadline:
                raise StateError(self.last_error or f"The {self.name} process did not start.")
            time.sleep(POLL_SECONDS)

    def reap(self, seconds: float) -> None:
        """Wait for the process to end, and kill it if it does not."""
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)
        self.process.kill()
        self.process.wait()
        assert self.process.stdin is not None
        self.process.stdin.close()

    def _read(self, on_entry: OnEntry) -> None:
        assert self.process.stderr is not None
        with self.process.stderr as lines:
            for line in lines:
                try:
                    entry = dict(json.loads(line))
                except (TypeError, ValueError):
                    self.last_error = line.strip().removeprefix("Error: ")
                    entry = {"level": "PLAIN", "event": line.rstrip()}
                on_entry(self.name, entry)


def start_command(words: Sequence[str], env: dict[str, str]) -> "subprocess.Popen[str]":
    """Start a `wocbots` command, with pipes for its standard input and its log."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "wocbots_cli", *words],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
        env=env,
        start_new_session=True,  # Ctrl-C reaches only the parent, which stops them in order
    )


def _passes_health_check(channel: grpc.Channel) -> bool:
    with suppress(grpc.RpcError):
        return is_serving(channel, seconds=1, wait_for_ready=True)
    return False


def _environment() -> dict[str, str]:
    """Return a child's environment, without settings meant for other services. A child gets flags instead."""
    ours = {name for name in os.environ if name.startswith("WOCBOTS_")} - {"WOCBOTS_PASSWORD"}
    kept = {name: value for name, value in os.environ.items() if name not in ours}
    return {"OMP_NUM_THREADS": "1", **kept}  # there are more processes than cores already


class Processes(AbstractContextManager["Processes"]):
    """Starts children, and stops them all when the block ends."""

    def __init__(self, on_entry: OnEntry = lambda name, entry: None) -> None:
        self.children: list[ServiceProcess] = []
        self._on_entry = on_entry

    def start(self, name: str, *arguments: object) -> ServiceProcess:
        self.children.append(ServiceProcess(name, arguments, self._on_entry))
        return self.children[-1]

    def forget(self, ended: ServiceProcess) -> None:
        ended.reap(0)
        self.children.remove(ended)

    def __exit__(self, *exception: object) -> None:
        for child in reversed(self.children):
            child.process.terminate()
        deadline = time.monotonic() + STOP_SECONDS
        for child in self.children:
            child.reap(deadline - time.monotonic())


class Supervised:
    """A process that is restarted when it dies, after a wait that grows while it keeps dying."""

    def __init__(
        self,
        processes: Processes,
        name: str,
        arguments: Sequence[str],
        revised: Callable[[], Sequence[str]] | None = None,  # a restart's arguments; empty to stay stopped
    ) -> None:
        self._processes = processes
        self._name = name
        self._arguments = revised or (lambda: arguments)
        self._delay = 0
        self._start(arguments)

    def check(self, say: Callable[[str], None]) -> None:
        """Report a death, or restart the process once its wait is over. This never blocks, so call it often."""
        if self._pending and time.monotonic() >= self._starts_at:
            self._start(self._pending)
        elif self.process.has_ended and self.process in self._processes.children:
            self._processes.forget(self.process)
            ending = f"{self._name} has stopped, with status {self.process.process.returncode}."
            say(" ".join(filter(None, (ending, self.process.last_error, self._schedule()))))

    def _start(self, arguments: Sequence[str]) -> None:
        self.process = self._processes.start(self._name, *arguments)
        self._starts_at = time.monotonic()
        self._pending: Sequence[str] = ()

    def _schedule(self) -> str:
        self._pending = self._arguments()
        if not self._pending:
            return "It is no longer in the crowd, so it stays stopped."
        ran_well = time.monotonic() - self._starts_at > LONGEST_DELAY_SECONDS
        self._delay = min(max(0 if ran_well else 2 * self._delay, FIRST_DELAY_SECONDS), LONGEST_DELAY_SECONDS)
        self._starts_at = time.monotonic() + self._delay
        return f"Restarting it in {self._delay} s."
