"""The flags and the start-up that every `wocbots serve` command shares.

A service takes each setting from a flag, or else the environment, or else a TOML file.
"""

import os
import signal
import sys
import threading
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Context, Option
from typer.core import TyperCommand

from wocbots.data.read.toml import read_toml
from wocbots.errors import InputError, did_you_mean
from wocbots.rpc.address import Address
from wocbots_cli.flags.groups import FlagGroup
from wocbots_cli.flags.parameters import Certs

if TYPE_CHECKING:
    from wocbots.rpc.security.tls import Bundle
    from wocbots.web.site import Site

Listen = Annotated[
    str, Option(metavar="HOST:PORT", help="Where to serve gRPC. Anywhere but loopback needs --certs.")
]


class ServiceCommand(TyperCommand):
    """A command whose every flag can also be set by WOCBOTS_SERVICE_FLAG in the environment."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        for option in self.params:
            own = f"WOCBOTS_{self.name}_{_key(option.opts[0])}".upper()
            option.envvar = [own, option.envvar] if isinstance(option.envvar, str) else own


def _load_settings(context: Context, path: Path | None) -> Path | None:
    """Make the file's values the defaults of the flags that they are named after."""
    if path is None:
        return None
    given = {_key(key): value for key, value in read_toml(path).items()}
    options = {_key(option.opts[0]): option for option in context.command.params}
    for key in given.keys() - options.keys():
        raise InputError(f'{path} has the unknown setting "{key}". {did_you_mean(key, options)}')
    context.default_map = {
        str(options[key].name): [value] if options[key].multiple and not isinstance(value, list) else value
        for key, value in given.items()
    }
    return path


def _key(flag: str) -> str:
    return flag.lstrip("-").replace("-", "_")


@dataclass(frozen=True)
class Hosting:
    config: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            is_eager=True,
            callback=_load_settings,
            help="A TOML file that sets any of these flags. `wocbots --help` says more.",
        ),
    ] = None
    certs: Certs = None
    metrics: Annotated[str | None, Option(metavar="HOST:PORT", help="Serve Prometheus metrics here.")] = None
    https_cert: Annotated[
        Path | None, Option(metavar="FILE", help="An ordinary HTTPS certificate, for all but gRPC.")
    ] = None
    https_key: Annotated[Path | None, Option(metavar="FILE", help="The key of that certificate.")] = None
    behind_proxy: Annotated[
        bool, Option("--behind-proxy", help="A proxy does the HTTPS for all but gRPC.")
    ] = False
    log_level: Annotated[Literal["debug", "info", "warning", "error"], Option(help="How much to log.")] = (
        "info"
    )
    stop_with_parent: Annotated[bool, Option("--stop-with-parent", hidden=True)] = False

    @property
    def https(self) -> tuple[Path, Path] | None:
        if bool(self.https_cert) != bool(self.https_key):
            raise InputError("--https-cert and --https-key go together. Give both.")
        return (self.https_cert, self.https_key) if self.https_cert and self.https_key else None

    def site(self, address: str, content: str = "pages") -> "Site":
        from wocbots.web.site import Site

        return Site(Address.parse(address), self.https, self.behind_proxy, content)

    def run(
        self, service: str, listen: str, main: Callable[[Address, "Bundle | None"], Awaitable[None]]
    ) -> None:
        """Run a service at its address until it is told to stop."""
        from wocbots.rpc.security.tls import load_bundle, require_tls_off_loopback

        require_tls_off_loopback(address := Address.parse(listen), load_bundle(self.certs))
        self.run_with(service, partial(main, address))

    def run_with(self, service: str, main: Callable[["Bundle | None"], Awaitable[None]]) -> None:
        import logging

        from wocbots.logs import start_logging
        from wocbots.rpc.metrics import report_days_left, serve_metrics
        from wocbots.rpc.runtime import run_until_stopped
        from wocbots.rpc.security.tls import load_bundle

        bundle = load_bundle(self.certs)
        start_logging(service, self.log_level)
        if self.metrics:
            report_days_left(lambda: [bundle.identity] if bundle else [])
            bound = serve_metrics(Address.parse(self.metrics), self.https, self.behind_proxy)
            logging.getLogger(__name__).info("serving metrics", extra={"address": str(bound)})
        if self.stop_with_parent:
            threading.Thread(target=_stop_with_parent, daemon=True).start()
        run_until_stopped(lambda: main(bundle))


def _stop_with_parent() -> None:
    """Stop this process when standard input closes, which it does however the parent ends, even by `kill -9`."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


HostingFlags = Annotated[Hosting, FlagGroup(Hosting)]
