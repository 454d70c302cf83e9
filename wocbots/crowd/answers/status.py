"""How a crowd, its agents and their nodes stand."""

from dataclasses import dataclass, field

from wocbots.crowd.answers.budget import LabelBudget
from wocbots.crowd.pooling.trust import Record
from wocbots.crowd.worth import Performance


@dataclass(frozen=True)
class NodeStatus:
    """How one of an agent's nodes stands."""

    name: str  # as in the node's own log; it is new at each start
    state: str  # serving, standby or away
    note: str = ""  # why it is away, or what else is wrong
    data_age: float | None = None  # in seconds


@dataclass(frozen=True)
class Member:
    name: str
    party: str
    columns: tuple[str, ...]
    state: str  # present, awaited, suspended or untrained; stored, in a file
    notes: tuple[str, ...] = ()
    version: str = ""  # of its model
    record: Record | None = None  # its scores and trust, which need the grant `explain`
    data_age: float | None = field(default=None, compare=False)  # in seconds, of its party's table
    ids_listed: int | None = field(default=None, compare=False)  # by its party, for blind matching
    nodes: tuple[NodeStatus, ...] = field(default=(), compare=False)  # that have joined this aggregator


@dataclass(frozen=True)
class Certificate:
    name: str
    role: str
    grants: tuple[str, ...]
    serial: str
    expires: str  # in UTC
    days_left: float


@dataclass(frozen=True)
class QuestionStatus:
    name: str
    target: str
    release: int  # the live one, or 0
    decisions: int
    outcomes: int
    awaited: tuple[str, ...] = ()  # the agents of its live release that are away


@dataclass(frozen=True)
class Status:
    members: tuple[Member, ...]  # the agents
    rules: str  # empty until the crowd is trained
    trust_version: int  # the number of the live release, or of the one asked for
    verdicts: int  # how many decisions are stored
    outcomes: int  # how many outcomes are stored
    training: str = ""  # the step that a training under way has reached
    newest_release: int = 0
    notes: tuple[str, ...] = ()  # what an operator should know of the aggregator itself
    certificates: tuple[Certificate, ...] = field(default=(), compare=False)  # no part of the crowd's state
    label_budget: LabelBudget | None = None  # the privacy that has been spent
    target: str = ""  # the name of the column that the release predicts
    question: str = ""  # that the fields above are about
    questions: tuple[QuestionStatus, ...] = ()  # all of them, the first one first
    task: str = ""  # of the release
    aggregators: tuple[str, ...] = ()  # the names of those that serve the crowd, if there are several
    performance: Performance | None = None  # of its agents and parties; it needs the grant "explain"


@dataclass(frozen=True)
class AgentStanding:
    """One of a party's agents in one question."""

    agent: str
    question: int  # from 1, among those that the party takes part in; 0 if it takes part in none
    state: str  # present, awaited, suspended or untrained
    notes: tuple[str, ...] = ()
    version: str = ""  # of its live model
    worth: float | None = None  # the share of what the parties know that would be lost without this party


@dataclass(frozen=True)
class PartyStanding:
    """What a party is told of itself."""

    party: str
    agents: tuple[AgentStanding, ...]
    certificates: tuple[Certificate, ...] = field(default=(), compare=False)  # the aggregator's, and its own
