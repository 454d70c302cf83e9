"""A node as the aggregator sees it, and calling it: over the stream that it opened, or else at its port."""

import asyncio
import logging
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass, field
from math import inf
from time import monotonic
from typing import Any, Generic, NamedTuple, TypeVar, cast

import grpc
from google.protobuf.message import Message

from aggregator_service.grpc.node_stream import NodeStream
from wocbots.access import Identity
from wocbots.aggregator.nodes.known_tags import Published
from wocbots.crowd.agent import Agent
from wocbots.data.printable import printable
from wocbots.errors import AgentError
from wocbots.rpc.limits import HEARTBEAT_SECONDS
from wocbots.rpc.messages.texts import make_printable
from wocbots.rpc.statuses import CallError
from wocbots.v1 import agent_pb2_grpc
from wocbots.v1.aggregator_pb2 import DataReport

log = logging.getLogger(__name__)

T = TypeVar("T")

LAPSE_SECONDS = 5 * HEARTBEAT_SECONDS
LONGEST_NOTE = 200  # characters that are kept of a node's error or note
LONGEST_REST = 60  # seconds
PROBE_SECONDS = 3
TELL_SECONDS = 10
WAIT_SLICES = 10
SILENT = "no answer in time"
LONGER = 1.1  # times as long as a wait that was in vain, to be worth another try

_background: set[asyncio.Future[Any]] = set()  # the loop itself holds tasks only weakly


class OverLimitError(AgentError):
    """The node is well, but what it was asked would pass a limit of its own."""


@dataclass(eq=False)
class Node:
    id: str
    address: str  # of its port; empty if it has none
    identity: Identity | None
    channel: grpc.aio.Channel | NodeStream
    agents: dict[str, Agent]
    is_blind: bool = False  # whether it may be sent only ids that it holds
    refuses: tuple[str, ...] = ()  # the parties that may not hear its agents
    learns_from_sums: bool = False
    refusals_are_stored: bool = False
    tags_edition: int = 0  # the newest that it has spoken of
    published: Published | None = None
    versions: set[tuple[str, str]] = field(default_factory=set)  # each agent's models
    trouble: str = ""
    data: DataReport | None = None  # of a party's table, if its node tells
    last_beat: float = field(default_factory=monotonic)
    lost: str = "not reached yet"  # why calls to it are not being tried; its next heartbeat may clear this
    silences: int = 0  # rounds in a row that it left unanswered
    waited: float = 0  # the most seconds that it was given, in its present silence
    rest_until: float = 0  # before which it is not tried again, though its heart may beat
    disconnected: str = ""  # why, if it must join afresh

    def __post_init__(self) -> None:
        self.stub = agent_pb2_grpc.AgentServiceStub(cast(grpc.aio.Channel, self.channel))
        if isinstance(self.channel, NodeStream):
            self.channel.agents = self.agents
            self.channel.ended.add_done_callback(lambda ended: self.disconnect(ended.result()))

    @property
    def host(self) -> str:
        return self.identity.host if self.identity else ""

    @property
    def has_newer_tags(self) -> bool:
        return self.published is None or self.published.edition < self.tags_edition

    @property
    def data_age(self) -> float | None:
        """It goes on growing while the node is silent."""
        if self.data is None or not 0 <= self.data.age_seconds < inf:
            return None
        return self.data.age_seconds + monotonic() - self.last_beat

    def why_away(self, wait: float = 0) -> str:
        """To a round that would `wait` so many seconds. Being too slow for a hastier round doesn't count."""
        lost = "" if self.lost == SILENT and wait > LONGER * self.waited else self.lost
        lapsed = monotonic() - self.last_beat > LAPSE_SECONDS
        return self.disconnected or lost or "no heartbeat" * lapsed

    async def ask(self, agent: str, call: Awaitable[T], seconds: float) -> T:
        (answer,) = await ask_all([Call(self, agent, call)], seconds)
        return answer

    def tell(self, call: Awaitable[object]) -> None:
        """Make a call that nothing waits for, and that may fail."""
        telling = asyncio.gather(asyncio.wait_for(call, TELL_SECONDS), return_exceptions=True)
        _background.add(telling)
        telling.add_done_callback(_background.discard)

    async def answers(self) -> bool:
        """Any reply will do, even that it has no health service."""
        if self.disconnected:
            return False
        check: Any = self.channel.unary_unary("/grpc.health.v1.Health/Check")
        try:
            await asyncio.wait_for(check(b""), PROBE_SECONDS)
        except (CallError, grpc.aio.AioRpcError) as error:
            return error.code() == grpc.StatusCode.UNIMPLEMENTED
        except (ConnectionError, TimeoutError):
            return False
        return True

    def disconnect(self, reason: str) -> None:
        """Fail the calls under way, and any later ones."""
        if not self.disconnected:
            self.disconnected = reason
            if isinstance(self.channel, NodeStream):
                self.channel.end(reason)
            else:
                self.tell(self.channel.close(None))
                ended = (
                    NodeStream()
                )  # whose calls fail when awaited; a closed channel raises as they are made
                ended.end(reason)
                self.stub = agent_pb2_grpc.AgentServiceStub(cast(grpc.aio.Channel, ended))

    def note_silence(self, seconds: float) -> str:
        if not self.lost:
            self.rest_until = monotonic() + min(LONGEST_REST, 10 * self.silences)
            self.silences, self.waited = self.silences + 1, 0
        self.lost, self.waited = SILENT, max(self.waited, seconds)
        return self.lost

    def note_failure(self, call: asyncio.Future[Any]) -> str:
        error = ConnectionError(self.disconnected) if call.cancelled() else call.exception()
        if isinstance(error, ConnectionError | grpc.aio.UsageError):
            return self.disconnected or str(error)
        assert isinstance(error, CallError | grpc.aio.AioRpcError), error
        if error.code() == grpc.StatusCode.UNAVAILABLE:
            self.lost = "connection lost"
            return self.lost
        return printable((error.details() or error.code().name)[:LONGEST_NOTE])


class Call(NamedTuple, Generic[T]):
    node: Node
    agent: str
    answer: Awaitable[T]


async def ask_all(calls: Sequence[Call[T]], seconds: float) -> list[T]:
    """Every answer, in order. The first failure calls the rest off, and its agent has to sit out.

    A node's words enter here and in its heartbeat, and lose their control characters as they do.
    """
    answers = [asyncio.ensure_future(call.answer) for call in calls]
    try:
        late = await _unanswered_after(answers, seconds)
    finally:
        for answer in answers:
            answer.cancel()
    pairs = list(zip(calls, answers, strict=True))
    failed = [
        (call, answer)
        for call, answer in pairs
        if answer not in late and (answer.cancelled() or answer.exception())
    ]
    reasons = {call.agent: call.node.note_failure(answer) for call, answer in failed}
    # An answer doesn't count from a node that was dropped meanwhile, as it is for answering twice.
    reasons |= {call.agent: call.node.disconnected for call in calls if call.node.disconnected}
    reasons = reasons or {
        call.agent: call.node.note_silence(seconds) for call, answer in pairs if answer in late
    }
    for agent, reason in reasons.items():
        log.warning("agent failed", extra={"agent": agent, "reason": reason})
    if reasons:
        agent, reason = next(iter(reasons.items()))
        is_over_limit = any(call.agent == agent and _is_over_limit(answer) for call, answer in failed)
        raise (OverLimitError if is_over_limit else AgentError)(agent, reason)
    results = [answer.result() for answer in answers]
    for each in results:
        if isinstance(each, Message):
            make_printable(each)
    return results


def _is_over_limit(answer: asyncio.Future[Any]) -> bool:
    error = None if answer.cancelled() else answer.exception()
    return (
        isinstance(error, CallError | grpc.aio.AioRpcError)
        and error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    )


async def _unanswered_after(answers: Sequence[asyncio.Future[T]], seconds: float) -> set[asyncio.Future[T]]:
    """Or at the first failure. It waits in slices, so that a pause of this process uses up only one of them."""
    late = set(answers)
    for _ in range(WAIT_SLICES if answers else 0):
        done, late = await asyncio.wait(
            late, timeout=seconds / WAIT_SLICES, return_when=asyncio.FIRST_EXCEPTION
        )
        if not late or any(each.cancelled() or each.exception() for each in done):
            break
    return late
