"""What the blocking and asyncio clients share: the addresses, cached descriptions, and trying a call again."""

import random
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from math import inf
from os import PathLike
from pathlib import Path
from time import monotonic
from typing import Any, TypeVar, cast

import grpc

from wocbots.crowd.answers import Description, read_question
from wocbots.errors import UnavailableError, UnreachableError, WocbotsError
from wocbots.rpc.address import parse_addresses
from wocbots.rpc.security.tls import load_bundle
from wocbots.rpc.statuses import error_of

M = TypeVar("M")
C = TypeVar("C")

RETRY_SECONDS = 0.2  # the pause once every address has been tried
AVOID_SECONDS = 10  # for which an address that has failed is tried last
_GONE = grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED


class ClientConnection:
    def __init__(
        self,
        address: str | Sequence[str],
        certs: str | PathLike[str] | None,
        timeout: float,
        question: str | None,
    ) -> None:
        self.question = read_question(question)
        self.addresses = parse_addresses(address)
        self.bundle = load_bundle(Path(certs) if certs else None)
        self.timeout = timeout
        self.descriptions: dict[tuple[Sequence[str], int], Description] = {}  # by `without` and release
        self.has_answered = False
        self.avoid_until = [-inf] * len(self.addresses)
        self._calls = count(random.randrange(len(self.addresses)))

    def addressed(self, request: M) -> M:
        """Put the client's question on a request, unless it is one that concerns the whole crowd."""
        if self.question and hasattr(request, "question"):
            request.question = self.question
        return request

    def start(self, method: Callable[..., C], request: object) -> C:
        """Begin a single attempt at a call, and don't wait for it."""
        return method(self.addressed(request), place=self.attempts().place, timeout=self.timeout)

    def attempts(self) -> "Attempts":
        """Begin a call. Calls take the addresses in turn, which spreads them over the aggregators."""
        first, now, size = next(self._calls), monotonic(), len(self.addresses)
        places = [(first + step) % size for step in range(size)]
        return Attempts(self, sorted(places, key=lambda place: self.avoid_until[place] > now))


class Attempts:
    """The attempts at one call. They go round the addresses until an aggregator answers or the time is up."""

    def __init__(self, connection: ClientConnection, places: Sequence[int]) -> None:
        self._connection = connection
        self._places = places
        self._deadline = monotonic() + connection.timeout
        self._made = 0
        self._errors: dict[int, WocbotsError] = {}  # the latest at each address

    @property
    def place(self) -> int:
        """Return the place of the address to try now."""
        return self._places[self._made % len(self._places)]

    @property
    def seconds_left(self) -> float:
        return self._deadline - monotonic()

    def succeeded(self) -> None:
        self._connection.has_answered = True

    def failed(self, failure: grpc.RpcError) -> float:
        """Return the seconds to wait before the next attempt, or raise if there should be none.

        Addresses of which none has ever answered are more likely mistyped than restarting, so each is tried once.
        """
        connection, place = self._connection, self.place
        error = self._errors[place] = error_of(failure, "aggregator", connection.addresses[place])
        if failure.code() in (*_GONE, grpc.StatusCode.DEADLINE_EXCEEDED):
            connection.avoid_until[place] = monotonic() + AVOID_SECONDS
        if failure.code() not in _GONE:
            raise error from None
        connection.has_answered |= isinstance(error, UnavailableError)
        self._made += 1
        if self._made % len(self._places):
            return 0
        if connection.has_answered and self.seconds_left > 2 * RETRY_SECONDS:
            return RETRY_SECONDS
        if len(self._errors) == 1:
            raise error from None
        causes = dict.fromkeys(str(self._errors[each]) for each in sorted(self._errors))
        raise UnreachableError("\n".join(["No aggregator took the call.", *causes])) from None


def as_one(channels: Sequence[C]) -> C:
    """Return one channel for a generated stub. Each call of that stub then names the `place` of its channel."""
    return cast(C, _ChannelList(channels))


class _ChannelList:
    def __init__(self, channels: Sequence[Any]) -> None:
        self._channels = channels

    def __getattr__(self, kind_of_call: str) -> Callable[..., Any]:
        return partial(self._method, kind_of_call)

    def _method(self, kind_of_call: str, *given: object, **named: object) -> Callable[..., Any]:
        bound = [getattr(each, kind_of_call)(*given, **named) for each in self._channels]

        def call(request: object, place: int, timeout: float, as_future: bool = False) -> Any:
            return (bound[place].future if as_future else bound[place])(request, timeout=timeout)

        return call
