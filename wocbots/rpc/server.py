"""Running a gRPC server, with health, reflection and the guard."""

import asyncio
import ctypes
import logging
import platform
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from wocbots.access import ROLES
from wocbots.errors import InputError
from wocbots.rpc.address import Address
from wocbots.rpc.channels import MESSAGE_OPTIONS
from wocbots.rpc.guard import Guard
from wocbots.rpc.health import HealthReport
from wocbots.rpc.security.tls import Bundle, require_tls_off_loopback

log = logging.getLogger(__name__)

_OPEN_TO_ANY_ROLE = (
    f"/{health.SERVICE_NAME}/Check",
    f"/{health.SERVICE_NAME}/Watch",
    f"/{reflection.SERVICE_NAME}/ServerReflectionInfo",
)
_OPTIONS = [
    *MESSAGE_OPTIONS,
    ("grpc.so_reuseport", 0),  # or a second server would silently share a busy port
    ("grpc.http2.min_ping_interval_without_data_ms", 4000),  # our clients ping every five seconds
]
GRACE_SECONDS = 2
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # as in mallopt(3)
REUSED_BYTES = 30 * 2**20


@dataclass(frozen=True)
class Service:
    name: str  # in full, such as "wocbots.v1.ArenaService"
    servicer: object
    add_to_server: Callable[[Any, grpc.aio.Server], None]
    access: Mapping[str, Collection[str]]  # for each method, the roles, grants and hosts that may call it
    shut_out: Collection[str] = ()  # names to refuse; it may change while the server runs
    drain_seconds: float = 0  # for which calls under way may go on when it stops, with its streams still open


@asynccontextmanager
async def serving(
    service: Service, listen: Address, bundle: Bundle | None, report: HealthReport | None = None
) -> AsyncIterator[Address]:
    """Serve while the block runs, and yield the address with the port that was bound."""
    require_tls_off_loopback(listen, bundle)
    access = {f"/{service.name}/{method}": keys for method, keys in service.access.items()}
    guard = Guard(access | dict.fromkeys(_OPEN_TO_ANY_ROLE, ROLES), service.shut_out)
    server = grpc.aio.server(interceptors=[guard], options=_OPTIONS)
    service.add_to_server(service.servicer, server)
    checks = report or HealthReport()
    await checks.add(service.name)
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    reflection.enable_server_reflection([service.name, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
    bound = Address(listen.host, _bind(server, listen, bundle))
    await server.start()
    log.info("listening", extra={"address": str(bound), "tls": bundle is not None})
    try:
        yield bound
    finally:
        await checks.enter_graceful_shutdown()
        # This tells callers at once to take their new calls elsewhere.
        stopping = asyncio.create_task(server.stop(service.drain_seconds + 2 * GRACE_SECONDS))
        with suppress(TimeoutError):
            await asyncio.wait_for(guard.until_idle(), service.drain_seconds)
        await asyncio.gather(stopping, server.stop(GRACE_SECONDS))


def run_until_stopped(main: Callable[[], Awaitable[None]]) -> None:
    """Run a service's main coroutine. SIGTERM or Ctrl-C cancels it, so that its `finally` blocks run."""

    async def stoppable() -> None:
        task = asyncio.ensure_future(main())
        for stop in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(stop, lambda: task.cancelling() or task.cancel())
        await asyncio.wait([task])
        if not task.cancelled():
            task.result()

    _keep_freed_memory()
    asyncio.run(stoppable())


def _keep_freed_memory() -> None:
    """Have glibc reuse the buffers of big messages. Asking the system for new pages adds an eighth to a big round."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, REUSED_BYTES)
        mallopt(M_TRIM_THRESHOLD, 2 * REUSED_BYTES)


def _bind(server: grpc.aio.Server, listen: Address, bundle: Bundle | None) -> int:
    try:
        if bundle is None:
            return server.add_insecure_port(str(listen))
        return server.add_secure_port(str(listen), bundle.for_server())
    except RuntimeError as error:
        raise InputError(
            f"Can't listen on {listen}: the port is in use, or the address is not this machine's. Choose another."
        ) from error
