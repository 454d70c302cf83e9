"""Reporting a service's health, and asking for it, by gRPC's standard health check."""

from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from wocbots.rpc.address import Address
from wocbots.rpc.channels import open_channel
from wocbots.rpc.security.tls import Bundle
from wocbots.rpc.statuses import LONGEST_DETAILS

TROUBLE_KEY = "wocbots-trouble-bin"  # trailing metadata, since the standard answer has no room for a cause


class HealthReport(health.aio.HealthServicer):  # type: ignore[misc]
    """Answers health checks. A service counts as serving unless it has reported some trouble."""

    def __init__(self) -> None:
        super().__init__()
        self.trouble = ""
        self._names = [health.OVERALL_HEALTH]

    async def add(self, service: str) -> None:
        self._names.append(service)
        await self.say(self.trouble)

    async def say(self, trouble: str) -> None:
        self.trouble, answer = trouble, health_pb2.HealthCheckResponse
        for name in self._names:
            await self.set(name, answer.NOT_SERVING if trouble else answer.SERVING)

    async def Check(
        self, request: health_pb2.HealthCheckRequest, context: Any
    ) -> health_pb2.HealthCheckResponse:
        if self.trouble:
            context.set_trailing_metadata([(TROUBLE_KEY, self.trouble.encode()[:LONGEST_DETAILS])])
        return await super().Check(request, context)


def open_own_channel(address: Address, bundle: Bundle | None) -> grpc.Channel:
    """Open a channel to the service that runs with this bundle."""
    return open_channel(address, bundle, bundle.identity.host if bundle else "")


def is_serving(channel: grpc.Channel, seconds: float, wait_for_ready: bool = False) -> bool:
    return not trouble_of(channel, seconds, wait_for_ready)


def trouble_of(channel: grpc.Channel, seconds: float, wait_for_ready: bool = False) -> str:
    """Return why the service is not serving, or "" if it is. Raise grpc.RpcError if it gives no answer."""
    check = health_pb2_grpc.HealthStub(channel).Check.with_call
    answer, call = check(health_pb2.HealthCheckRequest(), timeout=seconds, wait_for_ready=wait_for_ready)
    if answer.status == answer.SERVING:
        return ""
    return dict(call.trailing_metadata()).get(TROUBLE_KEY, b"It is stopping.").decode(errors="replace")
