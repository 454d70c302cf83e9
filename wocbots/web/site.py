"""Where pages are served, and the server that serves them beside a service's gRPC."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from wocbots.errors import InputError
from wocbots.rpc.address import Address
from wocbots.rpc.security.tls import https_context

log = logging.getLogger(__name__)

GRACE_SECONDS = 2


@dataclass(frozen=True)
class Site:
    listen: Address
    https: tuple[Path, Path] | None = None  # a certificate and its key
    behind_proxy: bool = False
    content: str = "pages"  # for messages and the log

    def __post_init__(self) -> None:
        if not (self.listen.is_loopback or self.is_encrypted):
            raise InputError(
                f"The {self.content} at {self.listen} would cross the network in plain text. "
                "Give --https-cert and --https-key, or --behind-proxy."
            )

    @property
    def is_encrypted(self) -> bool:
        """Whether browsers reach the site by HTTPS. If not, only browsers on this machine can reach it."""
        return bool(self.https or self.behind_proxy)


@asynccontextmanager
async def serving_pages(app: ASGIApp, site: Site, grace: int = GRACE_SECONDS) -> AsyncIterator[str]:
    """Serve while the block runs, and yield the URL with the port that was bound.

    Requests that are under way at the end get `grace` seconds to finish.
    """
    server = _Server(_configure(app, site, grace))
    with site.listen.bind(f"serve {site.content} at") as listener:
        # asyncio leaves this off for a socket that it did not make, and each reply would wait 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        bound = Address(site.listen.host, listener.getsockname()[1])
        url = f"{'https' if site.https else 'http'}://{bound}"
        running = asyncio.create_task(server.serve([listener]))
        log.info("serving %s", site.content, extra={"url": url})
        try:
            yield url
        finally:
            server.should_exit = True
            await running


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # signals are the service's to handle, since it has more than pages to stop


def _configure(app: ASGIApp, site: Site, grace: int) -> uvicorn.Config:
    config = uvicorn.Config(
        app,
        lifespan="off",
        log_config=None,
        log_level="warning",
        access_log=False,  # links carry participants' ids
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=75,  # longer than browsers and proxies keep a connection, so they close it first
        timeout_graceful_shutdown=grace,
    )
    config.load()
    config.ssl = https_context(*site.https) if site.https else None
    return config
