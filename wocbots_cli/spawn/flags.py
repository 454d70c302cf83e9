"""What the `wocbots spawn` commands share."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from wocbots_cli.flags.groups import flag_group

if TYPE_CHECKING:
    from docker import DockerClient


@dataclass(frozen=True)
class Engine:
    url: Annotated[
        str | None,
        Option(
            "--engine",
            metavar="URL",
            help="ssh://USER@HOST, tcp://HOST:PORT or unix://PATH. By default, the one that `docker` uses.",
        ),
    ] = None
    engine_certs: Annotated[
        Path | None,
        Option(metavar="DIR", envvar="DOCKER_CERT_PATH", help="For tcp://: ca.pem, cert.pem and key.pem."),
    ] = None

    def connected(self) -> "AbstractContextManager[DockerClient]":
        from wocbots.launch.docker_engine import connected

        return connected(self.url, self.engine_certs)


uses_an_engine = flag_group("engine", Engine)
