"""gRPC's health check on a Unix socket, for a node that has no port. Only the socket's owner can ask."""

import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

import grpc
from grpc_health.v1 import health_pb2_grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse

from wocbots.errors import InputError, UnreachableError
from wocbots.rpc.health import TROUBLE_KEY
from wocbots.rpc.security.identity import Context


class _Health(health_pb2_grpc.HealthServicer):  # type: ignore[misc]
    def __init__(self, trouble: Callable[[], str]) -> None:
        self._trouble = trouble

    async def Check(self, request: HealthCheckRequest, context: Context) -> HealthCheckResponse:
        trouble = self._trouble()
        context.set_trailing_metadata(((TROUBLE_KEY, trouble.encode()),))
        return HealthCheckResponse(status="NOT_SERVING" if trouble else "SERVING")


@asynccontextmanager
async def serving_health(path: Path, trouble: Callable[[], str]) -> AsyncIterator[None]:
    """Answer health checks while the block runs. A check passes whenever `trouble` returns ""."""
    server = grpc.aio.server()
    health_pb2_grpc.add_HealthServicer_to_server(_Health(trouble), server)
    _bind(server, path)
    await server.start()
    try:
        yield
    finally:
        await server.stop(None)


def trouble_at(path: Path, seconds: float) -> str:
    """Return what the node at this socket says is wrong, or "" if it is healthy."""
    with grpc.insecure_channel(_target(path)) as channel:
        check = health_pb2_grpc.HealthStub(channel).Check
        try:
            answer, call = check.with_call(HealthCheckRequest(), timeout=seconds)
        except grpc.RpcError:
            raise UnreachableError(
                f"No node answers at {path}. It is still starting, has stopped, or has another --health-socket."
            ) from None
    reason = dict(call.trailing_metadata()).get(TROUBLE_KEY, b"It gives no reason.")
    return "" if answer.status == answer.SERVING else reason.decode()


def _bind(server: grpc.aio.Server, path: Path) -> None:
    """Bind the socket, unless a live process has it. gRPC itself would replace any socket that it finds."""
    with socket.socket(socket.AF_UNIX) as probe:
        if path.is_socket() and probe.connect_ex(str(path)) == 0:
            raise InputError(f"Another process answers at {path}. Give --health-socket another path.")
    try:
        server.add_insecure_port(_target(path))
    except RuntimeError:
        raise InputError(
            f"Can't make a socket at {path}. Give --health-socket a new name in a folder that can be written, "
            "with at most 100 characters in all."
        ) from None
    path.chmod(0o600)


def _target(path: Path) -> str:
    return path.absolute().as_uri().replace("file:", "unix:", 1)
