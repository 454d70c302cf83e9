"""Channels to a service: mutual TLS with a peer checked by name, or plain text on loopback."""

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from wocbots.rpc.address import Address
from wocbots.rpc.limits import MESSAGE_OPTIONS
from wocbots.rpc.tls import Bundle, require_tls_off_loopback

_OPTIONS: list[tuple[str, int | str]] = [
    *MESSAGE_OPTIONS,
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 2000),
    # Without pings, a connection over a link that was cut looks alive for many minutes.
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.use_local_subchannel_pool", 1),  # or a new channel inherits an old one's back-off
    ("grpc.enable_http_proxy", 0),
    ("grpc.dns_min_time_between_resolutions_ms", 1000),  # a restarted container may have a new address
]


def open_channel(address: Address, bundle: Bundle | None, host: str) -> grpc.Channel:
    """`host` is the `Identity.host` that the peer's certificate must bear."""
    require_tls_off_loopback(address, bundle)
    if bundle is None:
        return grpc.insecure_channel(f"dns:///{address}", _OPTIONS)
    return grpc.secure_channel(f"dns:///{address}", bundle.for_channel(), _expecting(host))


def open_aio_channel(address: Address, bundle: Bundle | None, host: str) -> grpc.aio.Channel:
    require_tls_off_loopback(address, bundle)
    if bundle is None:
        return grpc.aio.insecure_channel(f"dns:///{address}", _OPTIONS)
    return grpc.aio.secure_channel(f"dns:///{address}", bundle.for_channel(), _expecting(host))


async def answers(channel: grpc.aio.Channel, seconds: float) -> bool:
    """Whether a server is there. Any reply will do, even that it has no health service."""
    try:
        await health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), timeout=seconds)
    except grpc.aio.AioRpcError as error:
        return error.code() == grpc.StatusCode.UNIMPLEMENTED
    return True


def _expecting(host: str) -> list[tuple[str, int | str]]:
    return [*_OPTIONS, ("grpc.ssl_target_name_override", host)]
