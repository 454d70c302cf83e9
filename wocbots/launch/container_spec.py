"""What one agent's container is made of."""

import tarfile
from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from hashlib import file_digest, sha256
from io import BytesIO
from ipaddress import ip_address
from pathlib import Path, PurePosixPath
from tempfile import TemporaryFile
from typing import IO, Any

from docker.types import Healthcheck, LogConfig, Mount

from wocbots.errors import InputError
from wocbots.rpc.address import Address
from wocbots.rpc.security.tls import FILES
from wocbots.store.for_nodes import copy_for_node

LABEL = "wocbots.agent"
USER = 10001  # the user, the port and the two paths must match deploy/Dockerfile
PORT = 50051
CERTS = "/certs"
HEALTH_SOCKET = "/dev/shm/wocbots.sock"
SECOND = 10**9  # the engine counts in nanoseconds
HEALTH_CHECK = Healthcheck(
    test=["CMD", "wocbots", "health", f"unix:{HEALTH_SOCKET}"],
    interval=5 * SECOND,  # also the wait for the first check, and so the least that a start takes
    timeout=20 * SECOND,
    start_period=120 * SECOND,
)


def container_name(agent: str) -> str:
    return f"wocbots-agent-{agent}"


def state_volume(agent: str) -> str:
    return f"wocbots-agent-{agent}-state"


@dataclass(frozen=True)
class AgentFiles:
    """The file that an agent serves from."""

    flag: str  # of `wocbots serve agent`
    path: Path | PurePosixPath  # a Path is copied from here; a PurePosixPath is on the engine's machine


@dataclass(frozen=True)
class ContainerSpec:
    name: str
    image: str
    source: AgentFiles
    certs: Path
    join: Address
    advertise: Address | None  # without it, no port is opened or published
    flags: Sequence[str] = ()  # more for `wocbots serve agent`

    def __post_init__(self) -> None:
        for flag, address in (("--join", self.join), ("--advertise", self.advertise)):
            if address and (address.is_loopback or address.is_wildcard or not address.port):
                raise InputError(
                    f"{flag} is {address}, which other containers can't dial. Give that machine's network address."
                )
        if not isinstance(path := self.source.path, Path):
            if not path.is_absolute():
                raise InputError(f"{path} is on the engine's machine, so give its whole path, from /.")
        elif not path.is_file():
            raise InputError(
                f"There is no file at {path}. For one on the engine's machine, give --data-there."
            )

    @contextmanager
    def ready_to_send(self) -> Iterator["ContainerSpec"]:
        """Yield this spec, with any crowd file cut down to what the node needs."""
        if self.source.flag != "--crowd":
            yield self
            return
        with copy_for_node(Path(self.source.path), _names_in(self.flags)) as copy:
            yield replace(self, source=AgentFiles("--crowd", copy))

    def fingerprint(self, image_id: str) -> str:
        """Return a hash of all that goes into the container, except the certificates that a renewal replaces."""
        digest = sha256(repr((image_id, self._command(), str(self._mounted()))).encode())
        for path in (self.certs / "key.pem", *self._copied().get("/data", ())):
            with _open(path) as file:
                digest.update(file_digest(file, "sha256").digest())
        return digest.hexdigest()

    def settings(self, fingerprint: str) -> dict[str, Any]:
        """Return the arguments for the SDK's `containers.create`."""
        facts = {"plan": fingerprint, "join": str(self.join), "advertise": str(self.advertise or "")}
        nameless = [Mount(folder, None) for folder in self._copied()]  # so that they go with the container
        return {
            "image": self.image,
            "command": self._command(),
            "labels": {LABEL: self.name} | {f"{LABEL}.{key}": value for key, value in facts.items()},
            "mounts": [Mount("/state", state_volume(self.name)), *nameless, *self._mounted()],
            "ports": {PORT: (_interface(self.advertise), self.advertise.port)} if self.advertise else {},
            "healthcheck": HEALTH_CHECK,
            "read_only": True,
            "tmpfs": {"/tmp": ""},
            "cap_drop": ["ALL"],
            "security_opt": ["no-new-privileges:true"],
            "log_config": LogConfig(type="json-file", config={"max-size": "10m", "max-file": "3"}),
        }

    def archives(self) -> Iterator[tuple[str, IO[bytes]]]:
        """Yield each folder of the container with a tar of its files, which only the agent can read."""
        for folder in self._copied():
            with self.archive(folder) as archive:
                yield folder, archive

    @contextmanager
    def archive(self, folder: str) -> Iterator[IO[bytes]]:
        with TemporaryFile() as archive:
            with tarfile.open(fileobj=archive, mode="w", dereference=True) as tar:
                for path in self._copied()[folder]:
                    tar.add(path, path.name, filter=_owned_by_the_agent)
            archive.seek(0)
            yield archive

    def has_bundle(self, archive: bytes) -> bool:
        """Return whether a tar of the container's bundle holds just what this one does."""
        with tarfile.open(fileobj=BytesIO(archive)) as tar:
            held = {Path(each.name).name: file.read() for each in tar if (file := tar.extractfile(each))}
        return held == {path.name: path.read_bytes() for path in self._copied()[CERTS]}

    def _command(self) -> list[str]:
        source = f"{self.source.flag}=/data/{self.source.path.name}"
        places = "--state=/state", f"--health-socket={HEALTH_SOCKET}", f"--join={self.join}"
        port = (f"--listen=0.0.0.0:{PORT}", f"--advertise={self.advertise}") if self.advertise else ()
        return ["serve", "agent", source, *places, *port, *self.flags]

    def _copied(self) -> dict[str, list[Path]]:
        data = {"/data": [self.source.path]} if isinstance(self.source.path, Path) else {}
        return {CERTS: [self.certs / name for name in FILES], **data}

    def _mounted(self) -> list[Mount]:
        path = self.source.path
        return [] if isinstance(path, Path) else [Mount(f"/data/{path.name}", str(path), "bind", True)]


def _names_in(flags: Sequence[str]) -> list[str]:
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--name", action="append", nargs="?", const="", default=[])
    return list(parser.parse_known_args(flags)[0].name)


def _open(path: Path) -> Any:
    try:
        return path.open("rb")
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from error


def _owned_by_the_agent(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid, entry.gid, entry.uname, entry.gname, entry.mode = USER, USER, "", "", 0o600
    return entry


def _interface(advertised: Address) -> str:
    """Return the address to publish on, or "" for all of them, since Docker can't publish on a host name."""
    try:
        return str(ip_address(advertised.host))
    except ValueError:
        return ""
