"""A node as the aggregator sees it, and waiting for its answers."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from math import inf
from time import monotonic
from typing import Any, Generic, NamedTuple, TypeVar
from weakref import WeakSet

from wocbots.access import Identity
from wocbots.aggregator.nodes.known_tags import Published
from wocbots.calls.node import HEARTBEAT_SECONDS, DataReport, NodeCalls, node_name
from wocbots.crowd.agent import Agent
from wocbots.crowd.pooling.trust import Record
from wocbots.data.escaping import printable
from wocbots.errors import AgentError, LimitError, WocbotsError

log = logging.getLogger(__name__)

T = TypeVar("T")

LAPSE_SECONDS = 5 * HEARTBEAT_SECONDS
LONGEST_NOTE = 200  # characters that are kept of a node's error or note
LONGEST_REST = 60  # seconds
TELL_SECONDS = 10
WAIT_SLICES = 10
SILENT = "no answer in time"
LONGER = 1.1  # times as long as a wait that was in vain, to be worth another try
BLANK_RECORD = Record(0, 0, 0, 0)  # for a node that may learn nothing of the labels

_background: set[asyncio.Future[Any]] = set()  # the loop itself holds tasks only weakly


class NodeError(AgentError):
    """One node failed. Another node of the same agent may do better."""

    def __init__(self, agent: str, reason: str, node: "Node") -> None:
        super().__init__(agent, reason)
        self.node = node


class OverLimitError(AgentError):
    """The node is well, but what it was asked would pass a limit of its party's."""


class Access(Enum):
    """What a node may be sent. It is decided when the node joins."""

    IN_HOUSE = auto()  # every id, and the labels
    LABEL_SUMS = auto()  # only the ids that it holds, and noisy sums of their labels
    OWN_IDS = auto()  # only those ids, since it can't learn from sums


@dataclass(eq=False)
class Node:
    id: str
    address: str  # of its port; empty if it has none
    identity: Identity | None
    calls: NodeCalls
    agents: Mapping[str, Agent]
    access: Access = Access.IN_HOUSE
    refuses: tuple[str, ...] = ()  # the parties that may not hear its agents
    clock: Callable[[], float] = monotonic
    state: str = ""  # names its party's stored state, which all nodes of the party share
    started_at: float = 0  # by its own clock
    is_own: bool = False  # it runs inside the aggregator, so it has no heartbeat and is never given up on
    tags_edition: int = 0  # the newest that it has spoken of
    published: Published | None = None
    versions: set[tuple[str, str]] = field(default_factory=set)  # each agent's models
    loads: dict[str, asyncio.Task[None]] = field(default_factory=dict)  # by the version that it was asked for
    spare_calls: WeakSet[NodeCalls] = field(default_factory=WeakSet)  # from this aggregator's other addresses
    is_stopping: bool = False
    trouble: str = ""
    data: DataReport | None = None  # of a party's table, if its node tells
    last_beat: float = field(init=False)
    lost: str = "not reached yet"  # why calls to it are not being tried; its next heartbeat may clear this
    silences: int = 0  # rounds in a row that it left unanswered
    waited: float = 0  # the most seconds that it was given, in its present silence
    rest_until: float = 0  # before which it is not tried again, though its heart may beat
    _listed: set[tuple[str, str]] = field(default_factory=set)  # by its last heartbeat
    _dropped: str = ""  # why the aggregator disconnected it

    def __post_init__(self) -> None:
        self.last_beat = self.clock()

    @property
    def name(self) -> str:
        return printable(node_name(self.id))

    @property
    def disconnected(self) -> str:
        """Return why it must join afresh, if it must."""
        return self._dropped or self.calls.ended

    @property
    def is_due_a_try(self) -> bool:
        return bool(self.lost) and self.clock() >= self.rest_until

    @property
    def host(self) -> str:
        return self.identity.host if self.identity else ""

    @property
    def has_newer_tags(self) -> bool:
        return self.published is None or self.published.edition < self.tags_edition

    @property
    def is_tagging(self) -> bool:
        """Return whether it has yet to tag its ids, without which they can't be matched blind."""
        return self.access is not Access.IN_HOUSE and not (self.tags_edition or self.published)

    @property
    def data_digest(self) -> str:
        return self.data.digest if self.data else ""

    @property
    def data_time(self) -> float:
        """Return when its data was written, by this aggregator's clock."""
        return self.last_beat - self.data.age_seconds if self.data else -inf

    @property
    def data_age(self) -> float | None:
        """Return the age of its data in seconds, which goes on growing while the node is silent."""
        if self.data is None or not 0 <= self.data.age_seconds < inf:
            return None
        return self.data.age_seconds + self.clock() - self.last_beat

    def has_model(self, agent: Agent) -> bool:
        return not agent.version or (agent.name, agent.version) in self.versions

    def note_models(self, versions: Mapping[str, Sequence[str]]) -> None:
        """Take a heartbeat's list of models. Any that the node has told of in another way since then are kept."""
        listed = {(name, each) for name, own in versions.items() for each in own}
        self.versions, self._listed = (self.versions - self._listed) | listed, listed

    def why_away(self, wait: float = 0) -> str:
        """Return why it can't join a round that would `wait` so many seconds. A hastier round's timeout is ignored."""
        lost = "" if self.lost == SILENT and wait > LONGER * self.waited else self.lost
        lapse = "no heartbeat" if self.clock() - self.last_beat > LAPSE_SECONDS else ""
        return self.disconnected or lost or lapse or ("stopping" if self.is_stopping else "")

    async def ask(self, agent: str, call: Awaitable[T], seconds: float) -> T:
        (answer,) = await ask_all([Call(self, agent, call)], seconds)
        return answer

    def tell(self, call: Awaitable[object]) -> None:
        """Make a call that nothing waits for, and that may fail."""
        telling = asyncio.gather(asyncio.wait_for(call, TELL_SECONDS), return_exceptions=True)
        _background.add(telling)
        telling.add_done_callback(_background.discard)

    def disconnect(self, reason: str) -> None:
        """Fail the calls under way, and any later ones."""
        if not self.disconnected:
            self._dropped = reason
            self.calls.end(reason)

    def note_silence(self, seconds: float) -> str:
        if not self.lost:
            self.rest_until = self.clock() + min(LONGEST_REST, 10 * self.silences)
            self.silences, self.waited = self.silences + 1, 0
        self.lost, self.waited = SILENT, max(self.waited, seconds)
        return self.lost

    def note_failure(self, error: BaseException) -> str:
        """Return the reason for which a call failed."""
        if isinstance(error, ConnectionError):
            self.lost = "connection lost"
            return self.disconnected or self.lost
        if not isinstance(error, WocbotsError):
            raise error
        return printable((error.reason if isinstance(error, AgentError) else str(error))[:LONGEST_NOTE])


class Call(NamedTuple, Generic[T]):
    node: Node
    agent: str
    answer: Awaitable[T]


async def ask_all(calls: Sequence[Call[T]], seconds: float) -> list[T]:
    """Return every answer, in order. The first failure calls the rest off, and is raised as an AgentError."""
    answers = [asyncio.ensure_future(call.answer) for call in calls]
    pairs = list(zip(calls, answers, strict=True))
    try:
        if own := [answer for call, answer in pairs if call.node.is_own]:
            await asyncio.wait(own)
        late = await _unanswered_after(answers, seconds)
    finally:
        for answer in answers:
            answer.cancel()
    errors = [
        (call, error)
        for call, answer in pairs
        if answer not in late and (error := ConnectionError() if answer.cancelled() else answer.exception())
    ]
    reasons = {call: call.node.note_failure(error) for call, error in errors}
    # An answer doesn't count from a node that was dropped meanwhile, as it is for answering twice.
    reasons |= {call: call.node.disconnected for call in calls if call.node.disconnected}
    reasons = reasons or {call: call.node.note_silence(seconds) for call, answer in pairs if answer in late}
    for call, reason in reasons.items():
        log.warning("agent failed", extra={"agent": call.agent, "node": call.node.name, "reason": reason})
    for call, reason in reasons.items():
        if isinstance(dict(errors).get(call), LimitError):
            raise OverLimitError(call.agent, reason)
        raise NodeError(call.agent, reason, call.node)
    return [answer.result() for answer in answers]


async def _unanswered_after(answers: Sequence[asyncio.Future[T]], seconds: float) -> set[asyncio.Future[T]]:
    """Return the calls still unanswered after so long, or at the first failure.

    It waits in slices, so that a pause of this process uses up only one of them.
    """
    late = {answer for answer in answers if not answer.done()}
    for _ in range(WAIT_SLICES if late else 0):
        done, late = await asyncio.wait(
            late, timeout=seconds / WAIT_SLICES, return_when=asyncio.FIRST_EXCEPTION
        )
        if not late or any(each.cancelled() or each.exception() for each in done):
            break
    return late
