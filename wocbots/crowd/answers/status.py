"""How a crowd, its agents and their nodes stand.

The fields of these records are described in protos/wocbots/v1/aggregator.proto.
"""

from dataclasses import dataclass, field

from wocbots.crowd.answers.budget import LabelBudget
from wocbots.crowd.pooling.trust import Record
from wocbots.crowd.worth import Performance


@dataclass(frozen=True)
class NodeStatus:
    """How one of an agent's nodes stands."""

    name: str
    state: str
    note: str = ""
    data_age: float | None = None


@dataclass(frozen=True)
class Member:
    name: str
    party: str
    columns: tuple[str, ...]
    state: str
    notes: tuple[str, ...] = ()
    version: str = ""
    record: Record | None = None
    data_age: float | None = field(default=None, compare=False)
    ids_listed: int | None = field(default=None, compare=False)
    nodes: tuple[NodeStatus, ...] = field(default=(), compare=False)


@dataclass(frozen=True)
class Certificate:
    name: str
    role: str
    grants: tuple[str, ...]
    serial: str
    expires: str
    days_left: float


@dataclass(frozen=True)
class QuestionStatus:
    name: str
    target: str
    release: int
    decisions: int
    outcomes: int
    awaited: tuple[str, ...] = ()


@dataclass(frozen=True)
class Status:
    members: tuple[Member, ...]
    rules: str
    trust_version: int
    verdicts: int
    outcomes: int
    training: str = ""
    newest_release: int = 0
    notes: tuple[str, ...] = ()
    certificates: tuple[Certificate, ...] = field(default=(), compare=False)
    label_budget: LabelBudget | None = None
    target: str = ""
    question: str = ""
    questions: tuple[QuestionStatus, ...] = ()
    task: str = ""
    aggregators: tuple[str, ...] = ()
    performance: Performance | None = None


@dataclass(frozen=True)
class AgentStanding:
    """One of a party's agents in one question."""

    agent: str
    question: int
    state: str
    notes: tuple[str, ...] = ()
    version: str = ""
    worth: float | None = None


@dataclass(frozen=True)
class PartyStanding:
    """What a party is told of itself."""

    party: str
    agents: tuple[AgentStanding, ...]
    certificates: tuple[Certificate, ...] = field(default=(), compare=False)
