"""The Docker engines that the tests use, and running commands."""

import json
import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
IMAGE = "wocbots-test"
PARTY_IMAGE = "wocbots-test-party"
PROJECT = "wocbots-test"
PARTIES = ("bank", "bureau", "shop")
LISTENING = "0A"  # a socket's state, as /proc/net/tcp writes it


def run(*command, env=None, **options):
    done = subprocess.run(
        list(map(str, command)), env=os.environ | (env or {}), capture_output=True, **options
    )
    assert done.returncode == 0, f"{command}: {done.stderr.decode()[-700:]}"
    return done.stdout.decode(errors="replace").strip()


def eventually(check, seconds=180):
    """What `check` returns, once it no longer fails."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return check()
        except Exception:
            if time.monotonic() > deadline:
                raise
            time.sleep(1)


@dataclass(frozen=True)
class Host:
    engine: str
    address: str  # at which the other host reaches it

    def docker(self, *arguments, env=None, **options):
        return run("docker", "--host", self.engine, *arguments, env=env, **options)

    def inspect(self, *arguments):
        return json.loads(self.docker(*arguments))

    def everything(self):
        containers = self.docker("ps", "--all", "--format={{.ID}} {{.Names}} {{.State}}")
        return sorted(containers.splitlines()), sorted(self.docker("volume", "ls", "--quiet").split())

    def open_ports(self, container):
        """The TCP ports on which it listens. Docker's own name server, which it runs there as root, is left out."""
        table = self.docker("exec", container, "sh", "-c", "cat /proc/net/tcp*")
        rows = (line.split() for line in table.splitlines())
        return {int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == LISTENING and row[7] != "0"}

    def build_for_parties(self):
        settings = "--build-arg=BASE", "--build-arg=PROJECT=deploy/party"
        self.docker("build", "--file", DEPLOY / "Dockerfile", "--tag", PARTY_IMAGE, *settings, ROOT)

    def save(self, *images, to):
        """Pipe these images to a command."""
        saving = ["docker", "--host", self.engine, "save", *images]
        with subprocess.Popen(saving, stdout=subprocess.PIPE) as archive:
            run(*to, stdin=archive.stdout)
