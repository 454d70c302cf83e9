"""Channels to a service: mutual TLS with a peer checked by name, or plain text on loopback."""

import os
from contextlib import suppress
from functools import partial
from typing import cast

import grpc

from wocbots.errors import InputError
from wocbots.rpc.address import Address
from wocbots.rpc.limits import MESSAGE_OPTIONS
from wocbots.rpc.renewing_channel import RenewingAioChannel, RenewingChannel
from wocbots.rpc.security.tls import Bundle, require_tls_off_loopback

_OPTIONS: list[tuple[str, int | str]] = [
    *MESSAGE_OPTIONS,
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 2000),
    # A gRPC server hangs up on whoever pings more often than every five minutes, unless it is told otherwise.
    ("grpc.keepalive_time_ms", 360_000),
    ("grpc.keepalive_timeout_ms", 20_000),  # also how long sent data may go unacknowledged
    ("grpc.use_local_subchannel_pool", 1),  # or a new channel inherits an old one's back-off
    ("grpc.dns_min_time_between_resolutions_ms", 1000),  # a restarted container may have a new address
]


def open_channel(address: Address, bundle: Bundle | None, host: str) -> grpc.Channel:
    """Open a channel. `host` is the `Identity.host` that the peer's certificate must bear."""
    require_tls_off_loopback(address, bundle)
    if bundle is None:
        return grpc.insecure_channel(f"dns:///{address}", _options(""))
    dial = partial(grpc.secure_channel, f"dns:///{address}", options=_options(host))
    return cast(grpc.Channel, RenewingChannel(bundle, dial))


def open_aio_channel(
    address: Address, bundle: Bundle | None, host: str, proxy: str | None = None
) -> grpc.aio.Channel:
    require_tls_off_loopback(address, bundle)
    if bundle is None:
        return grpc.aio.insecure_channel(f"dns:///{address}", _options("", proxy))
    dial = partial(grpc.aio.secure_channel, f"dns:///{address}", options=_options(host, proxy))
    return cast(grpc.aio.Channel, RenewingAioChannel(bundle, dial))


def proxy_address(proxy: str) -> Address:
    """Return the address of an HTTP CONNECT proxy. The error doesn't quote the URL, which may hold a password."""
    scheme, _, rest = proxy.partition("://")
    with suppress(InputError):
        if scheme == "http":
            return Address.parse(rest)
    raise InputError("Write a proxy as http://HOST:PORT, or as http://USER:PASSWORD@HOST:PORT.")


def _options(host: str, proxy: str | None = None) -> list[tuple[str, int | str]]:
    """Return a channel's options. The environment's proxy and its exceptions are for the web, and are not used."""
    if proxy:
        os.environ["no_grpc_proxy"] = ""  # noqa: SIM112 (gRPC reads just this, or else `no_proxy`)
    options = [*_OPTIONS, ("grpc.http_proxy", proxy) if proxy else ("grpc.enable_http_proxy", 0)]
    return [*options, ("grpc.ssl_target_name_override", host)] if host else options
