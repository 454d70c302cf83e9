"""Docker engines and a compose project, driven by the commands that the docs give."""

import json
import os
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path

from wocbots.launch.certificate_requests import make_request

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


@dataclass
class Compose:
    host: Host
    folder: Path  # for the bundles that are copied out
    env: dict = field(default_factory=lambda: {"WOCBOTS_IMAGE": IMAGE})

    def __call__(self, *arguments, also=(), **options):
        files = [f"--file={each}" for each in (DEPLOY / "compose.yaml", *also)]
        project = f"--project-name={PROJECT}", f"--env-file={os.devnull}"
        return self.host.docker("compose", *project, *files, *arguments, env=self.env, **options)

    def containers(self):
        found = self.host.inspect("inspect", *self("ps", "--all", "--quiet").split())
        return {each["Config"]["Labels"]["com.docker.compose.service"]: each for each in found}

    def token(self, name, role):
        asking = "certs", "token", name, f"--role={role}", "--dir=/authority"
        return self("run", "--rm", "-T", "--entrypoint=wocbots", "prepare", *asking)

    def obtain(self, name, role):
        """A bundle whose key is made here, and never enters a container."""
        bundle = self.folder / name
        request = make_request(name, bundle).path.read_bytes()
        signing = "certs", "sign", "/dev/stdin", f"--name={name}", f"--role={role}", "--dir=/authority"
        self("run", "--rm", "-T", "--entrypoint=wocbots", "prepare", *signing, input=request)
        self("cp", f"prepare:/authority/{name}/.", bundle)
        return bundle
