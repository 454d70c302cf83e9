"""All that passes between the aggregator and a node: the node's heartbeat, and the calls made of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from wocbots.calls.erasure import ErasureCalls
from wocbots.calls.matching import MatchingCalls
from wocbots.calls.meetings import MeetingCalls
from wocbots.calls.rounds import RoundCalls
from wocbots.calls.training import TrainingCalls
from wocbots.calls.walks import WalkCalls
from wocbots.crowd.agent import Agent

HEARTBEAT_SECONDS = 1
PROTOCOL = 4  # the version of these calls


def node_name(node_id: str) -> str:
    """Return what a node is called in `status` and in the logs."""
    return node_id[:8]


@dataclass(frozen=True)
class DataReport:
    """How a party's table stands. It names no column and holds no cell value."""

    age_seconds: float = 0
    stale: bool = False
    drifted: bool = False
    note: str = ""  # for the verdicts that the party takes part in
    dated: bool = False  # whether its answers depend on the times asked
    digest: str = ""  # alike for nodes of one party that have the same table; empty until it is known


@dataclass(frozen=True)
class Heartbeat:
    """What a node tells the aggregator every second."""

    node: str  # an id that is new at each start
    agents: Mapping[str, Agent]
    versions: Mapping[str, Sequence[str]] = field(default_factory=dict)  # of each agent's models
    address: str = ""  # of its port, if it has one
    protocol: int = PROTOCOL
    trouble: str = ""
    data: DataReport | None = None
    refuses: tuple[str, ...] = ()  # the parties that may not hear its agents
    matches_blind: bool = False
    tags_edition: int = 0
    learns_from_sums: bool = False
    state: str = ""  # names its party's stored state, which all nodes of the party share
    started_at: float = 0  # in seconds since 1970
    stopping: bool = False  # it finishes the rounds under way, and wants no more


@dataclass(frozen=True)
class HeartbeatReply:
    """What the aggregator tells a node in return."""

    versions: Mapping[str, str]  # of each agent's model, in the first question's live release that has it
    trouble: str
    unknown_refused: Sequence[str]  # the names that the node refuses, and that no party has
    live_versions: Sequence[str]  # of all its models that a live release uses, whatever its question
    unready: str = ""  # why the node can't answer for the live releases, if it can't


class NodeCalls(Protocol):
    """A node, wherever it runs. A call that fails raises a WocbotsError, or a ConnectionError if it is cut off."""

    @property
    def rounds(self) -> RoundCalls: ...

    @property
    def walks(self) -> WalkCalls: ...

    @property
    def meetings(self) -> MeetingCalls: ...

    @property
    def matching(self) -> MatchingCalls: ...

    @property
    def training(self) -> TrainingCalls: ...

    @property
    def erasure(self) -> ErasureCalls: ...

    @property
    def ended(self) -> str:
        """Return why the connection to the node has ended, if it has."""

    def end(self, reason: str) -> None:
        """End the connection, and fail the calls under way."""

    async def why_unreachable(self) -> str:
        """Try the node, and return why calls don't reach it, if they don't."""

    async def share_listening(self, agent: str, version: str) -> Sequence[object]:
        """Return what each second thought of a model of format 1 hears, as JSON values."""

    async def load_models(self) -> Mapping[str, Sequence[str]]:
        """Load any models that another node of the party has stored, and return each agent's versions."""


class LocalNode(NodeCalls, Protocol):
    """A node in the aggregator's own process."""

    def heartbeat(self) -> Heartbeat: ...

    def hear(self, reply: HeartbeatReply) -> None: ...
