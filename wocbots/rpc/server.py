"""Running a gRPC server, with health, reflection and the guard."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2_grpc
from grpc_reflection.v1alpha import reflection, reflection_pb2_grpc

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
    ("grpc.http.overload_protection", 0),  # or it drops quick calls that keep to `calls_a_connection`
]
GRACE_SECONDS = 2


@dataclass(frozen=True)
class Service:
    name: str  # in full, such as "wocbots.v1.ArenaService"
    servicer: object
    add_to_server: Callable[[Any, grpc.aio.Server], None]
    access: Mapping[str, Collection[str]]  # for each method, the roles, grants and hosts that may call it
    shut_out: Collection[str] = ()  # names to refuse; it may change while the server runs
    drain_seconds: float = 0  # for which calls under way may go on when it stops, with its streams still open
    calls_a_connection: int = 0  # if given, a client's further calls wait at its own end


class _GenericHandlers:
    """Takes a generated stub's handlers for a server. The stub offers each twice, as generic and as registered.

    For every call, gRPC's asyncio server starts a wait on each registered method, which costs more than a bare call.
    """

    def __init__(self, server: grpc.aio.Server) -> None:
        self.add_generic_rpc_handlers = server.add_generic_rpc_handlers

    def add_registered_method_handlers(self, service: str, handlers: object) -> None:
        """Leave them out."""


@asynccontextmanager
async def serving(
    service: Service, listen: Address, bundle: Bundle | None, report: HealthReport | None = None
) -> AsyncIterator[Address]:
    """Serve while the block runs, and yield the address with the port that was bound."""
    require_tls_off_loopback(listen, bundle)
    access = {f"/{service.name}/{method}": keys for method, keys in service.access.items()}
    guard = Guard(access | dict.fromkeys(_OPEN_TO_ANY_ROLE, ROLES), service.shut_out)
    limit = (
        [("grpc.max_concurrent_streams", service.calls_a_connection)] if service.calls_a_connection else []
    )
    server = grpc.aio.server(interceptors=[guard], options=[*_OPTIONS, *limit])
    handlers: Any = _GenericHandlers(server)
    service.add_to_server(service.servicer, handlers)
    checks = report or HealthReport()
    await checks.add(service.name)
    health_pb2_grpc.add_HealthServicer_to_server(checks, handlers)
    reflecting = reflection.aio.ReflectionServicer(
        [service.name, health.SERVICE_NAME, reflection.SERVICE_NAME]
    )
    reflection_pb2_grpc.add_ServerReflectionServicer_to_server(reflecting, handlers)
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


def _bind(server: grpc.aio.Server, listen: Address, bundle: Bundle | None) -> int:
    try:
        if bundle is None:
            return server.add_insecure_port(str(listen))
        return server.add_secure_port(str(listen), bundle.for_server())
    except RuntimeError as error:
        raise InputError(
            f"Can't listen on {listen}: the port is in use, or the address is not this machine's. Choose another."
        ) from error
