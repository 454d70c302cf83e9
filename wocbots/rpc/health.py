"""Asking a service how it is, by gRPC's standard health check."""

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from wocbots.rpc.address import Address
from wocbots.rpc.channels import open_channel
from wocbots.rpc.tls import Bundle


def open_own_channel(address: Address, bundle: Bundle | None) -> grpc.Channel:
    """To the service whose bundle this is."""
    return open_channel(address, bundle, bundle.identity.host if bundle else "")


def is_serving(channel: grpc.Channel, seconds: float, wait_for_ready: bool = False) -> bool:
    """False if the service is stopping. Raises grpc.RpcError if it gives no answer."""
    check = health_pb2_grpc.HealthStub(channel).Check
    answer = check(health_pb2.HealthCheckRequest(), timeout=seconds, wait_for_ready=wait_for_ready)
    return answer.status == answer.SERVING
