"""Channels to a service: mutual TLS with a peer checked by name, or plain text on loopback."""

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager, suppress
from functools import partial
from operator import methodcaller
from threading import Lock
from typing import Any, cast

import grpc

from wocbots.errors import InputError
from wocbots.rpc.address import Address
from wocbots.rpc.security.tls import Bundle, require_tls_off_loopback

Options = Sequence[tuple[str, int | str]]

MESSAGE_BYTES = 128 * 2**20
MESSAGE_OPTIONS: list[tuple[str, int | str]] = [  # for servers too
    ("grpc.max_receive_message_length", MESSAGE_BYTES),
    ("grpc.max_send_message_length", MESSAGE_BYTES),
]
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
# A client's address may be a DNS name with several aggregators. Its calls go in turn to those that are connected,
# and one that has frozen or vanished is given up within seconds, so that the call can go to another.
FAILOVER_OPTIONS: list[tuple[str, int | str]] = [
    ("grpc.lb_policy_name", "round_robin"),
    ("grpc.min_reconnect_backoff_ms", 5000),  # despite its name, the time that connecting may take
    ("grpc.keepalive_time_ms", 5000),  # as often as our servers allow
    ("grpc.keepalive_timeout_ms", 3000),
    ("grpc.http2.ping_timeout_ms", 3000),
    ("grpc.http2.max_pings_without_data", 0),
]
_KINDS_OF_CALL = ("unary_unary", "unary_stream", "stream_unary", "stream_stream")


def open_channel(address: Address, bundle: Bundle | None, host: str, options: Options = ()) -> grpc.Channel:
    """Open a channel. `host` is the `Identity.host` that the peer's certificate must bear.

    Any `options` replace the usual ones of the same names.
    """
    require_tls_off_loopback(address, bundle)
    if bundle is None:
        return grpc.insecure_channel(f"dns:///{address}", _options("", None, options))
    dial = partial(grpc.secure_channel, f"dns:///{address}", options=_options(host, None, options))
    return cast(grpc.Channel, _RenewingChannel(bundle, dial))


def open_aio_channel(
    address: Address, bundle: Bundle | None, host: str, proxy: str | None = None, options: Options = ()
) -> grpc.aio.Channel:
    require_tls_off_loopback(address, bundle)
    if bundle is None:
        return grpc.aio.insecure_channel(f"dns:///{address}", _options("", proxy, options))
    dial = partial(grpc.aio.secure_channel, f"dns:///{address}", options=_options(host, proxy, options))
    return cast(grpc.aio.Channel, _RenewingAioChannel(bundle, dial))


def proxy_address(proxy: str) -> Address:
    """Return the address of an HTTP CONNECT proxy. The error doesn't quote the URL, which may hold a password."""
    scheme, _, rest = proxy.partition("://")
    with suppress(InputError):
        if scheme == "http":
            return Address.parse(rest)
    raise InputError("Write a proxy as http://HOST:PORT, or as http://USER:PASSWORD@HOST:PORT.")


def _options(host: str, proxy: str | None, given: Options) -> list[tuple[str, int | str]]:
    """Return a channel's options. The environment's proxy and its exceptions are for the web, and are not used."""
    if proxy:
        os.environ["no_grpc_proxy"] = ""  # noqa: SIM112 (gRPC reads just this, or else `no_proxy`)
    options = [
        *dict([*_OPTIONS, *given]).items(),
        ("grpc.http_proxy", proxy) if proxy else ("grpc.enable_http_proxy", 0),
    ]
    return [*options, ("grpc.ssl_target_name_override", host)] if host else options


class _Channels:
    """Sends each call on a channel with the latest certificate, since gRPC can't change a channel's own."""

    def __init__(self, bundle: Bundle, dial: Callable[[grpc.ChannelCredentials], Any]) -> None:
        self._bundle = bundle
        self._dial = dial
        self._credentials = bundle.credentials()
        self._opened = [dial(self._credentials.for_channel())]  # earlier ones stay open for their calls
        self._is_closed = False
        self._lock = Lock()

    def __getattr__(self, name: str) -> Any:
        return partial(_Method, self, name) if name in _KINDS_OF_CALL else getattr(self.latest(), name)

    def latest(self) -> Any:
        with self._lock:
            if not self._is_closed and (credentials := self._bundle.credentials()) != self._credentials:
                self._opened.append(self._dial(credentials.for_channel()))
                self._credentials = credentials
            return self._opened[-1]

    def _to_close(self) -> list[Any]:
        with self._lock:
            self._is_closed = True
            return self._opened


class _Method:
    """One method of a generated stub, which is bound to the latest channel at each call."""

    def __init__(self, channels: _Channels, kind: str, *given: object, **named: object) -> None:
        self._channels = channels
        self._bind = methodcaller(kind, *given, **named)
        self._bound: dict[object, Any] = {}

    def __call__(self, *given: object, **named: object) -> Any:
        return self._latest()(*given, **named)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._latest(), name)

    def _latest(self) -> Any:
        if (channel := self._channels.latest()) not in self._bound:
            self._bound[channel] = self._bind(channel)
        return self._bound[channel]


class _RenewingChannel(_Channels, AbstractContextManager[Any]):
    def close(self) -> None:
        for channel in self._to_close():
            channel.close()

    def __exit__(self, *exception: object) -> None:
        self.close()


class _RenewingAioChannel(_Channels, AbstractAsyncContextManager[Any]):
    async def close(self, grace: float | None = None) -> None:
        for channel in self._to_close():
            await channel.close(grace)

    async def __aexit__(self, *exception: object) -> None:
        await self.close()
