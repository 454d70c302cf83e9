"""The asyncio client of an aggregator."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import closing
from functools import partial, wraps
from os import PathLike
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, Unpack

import grpc
import pandas as pd

from wocbots.access import AGGREGATOR
from wocbots.client.connection import as_one
from wocbots.client.exchange import Exchange
from wocbots.client.frames import FrameRequest, Keywords, Options
from wocbots.client.remote import Client
from wocbots.crowd.answers import Description
from wocbots.errors import InputError, StateError
from wocbots.rpc.channels import FAILOVER_OPTIONS, open_aio_channel
from wocbots.v1 import aggregator_pb2_grpc

T = TypeVar("T")
P = ParamSpec("P")

ROWS_WORTH_A_THREAD = 1000


def _on_a_thread(
    method: Callable[Concatenate[Client, P], T],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    @wraps(method)
    async def call(self: "AsyncClient", /, *given: P.args, **named: P.kwargs) -> T:
        return await asyncio.to_thread(method, self._blocking, *given, **named)

    return call


class AsyncClient:
    """`Client` for asyncio, with the same arguments. Make it within the event loop that will use it.

    `predict` runs on the loop, so as many may be awaited at once as the aggregator takes. Cancelling one
    cancels its call. The other methods, which are called seldom, run on the loop's threads.
    """

    def __init__(
        self,
        address: str | Sequence[str],
        *,
        certs: str | PathLike[str] | None = None,
        timeout: float = 60,
        question: str | None = None,
        progress: Callable[[str], None] = lambda doing: None,
    ) -> None:
        self._blocking = Client(address, certs=certs, timeout=timeout, question=question)
        self._progress = progress
        self._connection = self._blocking.connection
        self._channels = [
            open_aio_channel(each, self._connection.bundle, AGGREGATOR.host, options=FAILOVER_OPTIONS)
            for each in self._connection.addresses
        ]
        self._stub = aggregator_pb2_grpc.AggregatorServiceStub(as_one(self._channels))

    async def predict(self, frame: pd.DataFrame, **keywords: Unpack[Keywords]) -> pd.DataFrame:
        """Return a verdict for each row, as `Client.predict` does."""
        options = Options(**keywords)
        if known := self._connection.descriptions.get(options.subject):
            try:
                return await self._predict(frame, known, options)
            except (InputError, StateError):
                if await self.describe(*options.subject) == known:
                    raise
        return await self._predict(frame, await self.describe(*options.subject), options)

    describe = _on_a_thread(Client.describe)
    explain = _on_a_thread(Client.explain)
    report_outcomes = _on_a_thread(Client.report_outcomes)
    decisions = _on_a_thread(Client.decisions)
    count_decisions = _on_a_thread(Client.count_decisions)
    monitor = _on_a_thread(Client.monitor)
    releases = _on_a_thread(Client.releases)
    promote = _on_a_thread(Client.promote)
    forget = _on_a_thread(Client.forget)
    erasures = _on_a_thread(Client.erasures)
    prune = _on_a_thread(Client.prune)
    backup = _on_a_thread(Client.backup)
    status = _on_a_thread(Client.status)
    roster = _on_a_thread(Client.roster)
    correlations = _on_a_thread(Client.correlations)
    effects = _on_a_thread(Client.effects)
    train = _on_a_thread(Client.train)
    watch_training = _on_a_thread(Client.watch_training)
    cancel_training = _on_a_thread(Client.cancel_training)
    remove = _on_a_thread(Client.remove)
    standing = _on_a_thread(Client.standing)
    leave = _on_a_thread(Client.leave)
    shut_out = _on_a_thread(Client.shut_out)
    revoke = _on_a_thread(Client.revoke)

    async def close(self) -> None:
        """Close the connections."""
        self._blocking.close()
        for channel in self._channels:
            await channel.close(None)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def _predict(self, frame: pd.DataFrame, description: Description, options: Options) -> pd.DataFrame:
        if len(frame) < ROWS_WORTH_A_THREAD:
            asked = FrameRequest(frame, description, options)
        else:
            asked = await asyncio.to_thread(FrameRequest, frame, description, options)
        start = partial(self._connection.start, self._stub.PredictBatch)
        with closing(Exchange(asked.batch, description, self._progress, start)) as exchange:
            for request, started in exchange.requests():
                if started and await started.code() == grpc.StatusCode.OK:
                    exchange.take(await started)
                else:
                    for call in exchange.head_starts:
                        await call.code()
                    exchange.take(await self._call(self._stub.PredictBatch, request))
        return asked.answer(exchange.verdicts)

    async def _call(self, method: Callable[..., Awaitable[T]], request: object) -> T:
        attempts, request = self._connection.attempts(), self._connection.addressed(request)
        while True:
            try:
                answer = await method(request, place=attempts.place, timeout=attempts.seconds_left)
            except grpc.RpcError as failure:
                await asyncio.sleep(attempts.failed(failure))
            else:
                attempts.succeeded()
                return answer
