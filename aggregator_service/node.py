"""A node as the aggregator sees it, and calling it."""

import asyncio
import logging
from collections.abc import Awaitable, Iterable
from dataclasses import dataclass, field
from time import monotonic
from typing import Any, TypeVar

import grpc

from wocbots.crowd.agent import Agent
from wocbots.errors import AgentError
from wocbots.rpc.identity import Identity
from wocbots.rpc.limits import HEARTBEAT_SECONDS
from wocbots.v1 import agent_pb2_grpc

log = logging.getLogger(__name__)

T = TypeVar("T")

LAPSE_SECONDS = 5 * HEARTBEAT_SECONDS
LONGEST_REST = 60  # seconds
TELL_SECONDS = 10


@dataclass(eq=False)
class Node:
    id: str
    address: str
    identity: Identity | None
    channel: grpc.aio.Channel
    agents: dict[str, Agent]
    versions: set[tuple[str, str]] = field(default_factory=set)  # each agent's models
    trouble: str = ""
    last_beat: float = field(default_factory=monotonic)
    lost: str = "not reached yet"  # why calls to it are not being tried; its next heartbeat may clear this
    silences: int = 0  # rounds in a row that it left unanswered
    rest_until: float = 0  # before which it is not tried again, though its heart may beat

    def __post_init__(self) -> None:
        self.stub = agent_pb2_grpc.AgentServiceStub(self.channel)
        self._telling: set[asyncio.Future[Any]] = set()

    @property
    def host(self) -> str:
        return self.identity.host if self.identity else ""

    @property
    def away(self) -> str:
        return self.lost or ("no heartbeat" if monotonic() - self.last_beat > LAPSE_SECONDS else "")

    async def ask(self, agent: str, call: Awaitable[T], seconds: float) -> T:
        """A call's answer. If there is none in time, the agent has to sit out."""
        try:
            async with asyncio.timeout(seconds):
                return await call
        except TimeoutError:
            if not self.lost:
                self.rest_until = monotonic() + min(LONGEST_REST, 10 * self.silences)
                self.silences += 1
            reason = self.lost = "no answer in time"
        except grpc.aio.AioRpcError as failure:
            reason = (failure.details() or failure.code().name)[:200]
            if failure.code() == grpc.StatusCode.UNAVAILABLE:
                reason = self.lost = "connection lost"
        log.warning("agent failed", extra={"agent": agent, "reason": reason})
        raise AgentError(agent, reason)

    def tell(self, call: Awaitable[object]) -> None:
        """Make a call that nothing waits for, and that may fail."""
        telling = asyncio.gather(asyncio.wait_for(call, TELL_SECONDS), return_exceptions=True)
        self._telling.add(telling)
        telling.add_done_callback(self._telling.discard)


async def from_all(calls: Iterable[Awaitable[T]]) -> list[T]:
    """Every answer, in order. The first failure calls the rest off."""
    tasks = [asyncio.ensure_future(call) for call in calls]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
