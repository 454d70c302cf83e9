"""A channel that follows its bundle. gRPC fixes a channel's certificate, so a renewal takes a new channel."""

from collections.abc import Callable
from functools import partial
from operator import methodcaller
from threading import Lock
from typing import Any, Self

import grpc

from wocbots.rpc.security.tls import Bundle

_KINDS_OF_CALL = ("unary_unary", "unary_stream", "stream_unary", "stream_stream")


class _Channels:
    """Sends each call on a channel with the latest certificate, since gRPC can't change a channel's own."""

    def __init__(self, bundle: Bundle, dial: Callable[[grpc.ChannelCredentials], Any]) -> None:
        self._bundle = bundle
        self._dial = dial
        self._credentials = bundle.credentials()
        self._opened = [dial(self._credentials.for_channel())]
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


class RenewingChannel(_Channels):
    def close(self) -> None:
        for channel in self._to_close():
            channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class RenewingAioChannel(_Channels):
    async def close(self, grace: float | None = None) -> None:
        for channel in self._to_close():
            await channel.close(grace)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()
