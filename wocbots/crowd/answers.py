"""What is asked of a crowd and what it answers, whether it is in a file or behind an aggregator."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import repeat
from numbers import Integral
from typing import NamedTuple

import numpy as np

from wocbots.crowd.crowd import Crowd
from wocbots.crowd.limits import REASONS, ROWS_A_REQUEST
from wocbots.crowd.pooling.trust import Record
from wocbots.crowd.rules.registry import rules_of
from wocbots.crowd.threshold import require_threshold
from wocbots.crowd.worth import Performance
from wocbots.data.arrays import Floats, Ints
from wocbots.data.cells import Table, take
from wocbots.data.columns.column import Column, Labels
from wocbots.errors import InputError, counted
from wocbots.targets.measures import Measures

REWEIGHTED = "reweighted by"  # how the `change` of such a release begins


@dataclass(frozen=True)
class Batch:
    """Rows to decide."""

    rows: int = 0
    ids: Sequence[str] = ()  # one for each row, or none
    table: Table = field(default_factory=dict)
    without: Sequence[str] = ()
    release: int = 0  # to ask in place of the live one
    what_if: bool = False
    threshold: float | None = None  # in place of the release's
    request_id: str = ""  # the same on each retry
    times: Floats | None = None  # each row's as-of date for parties, in days since 1970; None means now
    reasons: int = 0  # the most to give for each verdict

    def __post_init__(self) -> None:
        require_threshold(self.threshold)
        require_reasons(self.reasons)

    @property
    def is_recorded(self) -> bool:
        """Return whether the verdicts are stored as decisions, which those of a what-if are not."""
        return not (self.what_if or self.without or self.release)

    def split(self, size: int) -> list["Batch"]:
        if self.rows <= size:
            return [self]
        parts = (slice(start, min(start + size, self.rows)) for start in range(0, self.rows, size))
        return [self.take(part) for part in parts]

    def take(self, rows: Ints | slice) -> "Batch":
        """Return the same request, on just these rows and in their order."""
        places = np.arange(self.rows)[rows]
        if isinstance(rows, slice):
            ids = self.ids[rows]
        else:
            ids = list(map(self.ids.__getitem__, places.tolist())) if self.ids else ()
        times = None if self.times is None else self.times[rows]
        return replace(self, rows=len(places), ids=ids, table=take(self.table, rows), times=times)


def read_question(name: str | None) -> str:
    """Return a question's name, or for None "", which means the crowd's first. A blank may be an unset variable."""
    if name is not None and not str(name).strip():
        raise InputError(
            "The question's name is blank. Give one, or leave it out for the crowd's first question."
        )
    return "" if name is None else str(name).strip()


def require_reasons(count: int) -> None:
    if not (isinstance(count, Integral) and 0 <= count <= REASONS):
        raise InputError(f"Ask for a whole number of reasons, up to {REASONS}, not {count}.")


@dataclass(frozen=True)
class Description:
    """What a prediction needs and gives."""

    labels: Labels
    id_column: str
    needs_ids: bool  # whether parties look the rows up by id
    columns: tuple[Column, ...]  # that each request must bring
    base_rate: float  # the share of positive labels in training, or the mean label
    most_rows: int  # that one request should have
    fingerprinted: tuple[Column, ...]  # the columns by which a training row is recognised
    agents_digest: str  # changes whenever the agents do
    time_column: Column | None = None  # which a request may hold, to have parties answer as of its dates
    threshold: float = 0.5  # the release's own
    group_column: str = ""  # the column of groups that training was given
    question: str = ""


def describe(crowd: Crowd, without: Iterable[str] = ()) -> Description:
    absent = rules_of(crowd).excluded(crowd, without)
    roster = [agent for agent in crowd.agents if agent.name not in absent]
    return Description(
        crowd.labels,
        crowd.schema.id_column,
        any(agent.party for agent in roster),
        tuple(crowd.columns_for(roster)),
        crowd.base_rate,
        ROWS_A_REQUEST,
        crowd.schema.fingerprinted,
        crowd.agents_digest,
        time_column=crowd.schema.date_column if any(agent.party for agent in roster) else None,
        threshold=crowd.threshold,
        group_column=crowd.schema.group_column,
        question=crowd.question,
    )


@dataclass(frozen=True)
class TrainingColumns:
    """The columns that a release was trained with, beside its ids and labels. Later trainings reuse them."""

    group: str = ""
    time: str = ""
    weight: str = ""
    own: tuple[str, ...] = ()  # those that come with each request
    labels: Labels | None = None  # for their task, exposure and range


def training_columns(crowd: Crowd) -> TrainingColumns:
    schema = crowd.schema
    time = schema.date_column.name if schema.date_column else ""
    own = tuple(column.name for column in crowd.columns_for(crowd.agents))
    return TrainingColumns(schema.group_column, time, schema.weight_column, own, crowd.labels)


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
class PartyBudget:
    party: str
    sums: int  # how many noisy sums of labels it was given
    epsilon: float  # of those alone
    bits: int = 0  # the length of their codes


@dataclass(frozen=True)
class BitsSent:
    """How much one party was told of the labels in one training, and the most that it could have been."""

    party: str
    bits: int
    limit: int


@dataclass(frozen=True)
class LabelBudget:
    """What parties have been told of the labels, over all trainings."""

    epsilon: float  # the worst-off person's total, of all parties' sums together
    delta: float  # the chance with which the bound of ε may fail
    parties: tuple[PartyBudget, ...]
    year_epsilon: float = 0.0  # the same for the last 365 days
    max_epsilon: float = 0.0  # the ceiling on that; 0 if no aggregator was asked
    people: int = 0  # whose labels have been summed
    left_out: int = 0  # the people whom the ceiling kept out of the latest sums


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


@dataclass(frozen=True)
class Confirmation:
    """Where one party stands in one erasure."""

    party: str
    confirmed_at: str  # in UTC; empty until the party has confirmed
    note: str = ""  # why it has not


@dataclass(frozen=True)
class ErasureReceipt:
    """The record of one `forget`. It holds no id."""

    number: int
    made_at: str  # in UTC
    made_by: str
    ids: int  # how many were named
    removed: str  # from the crowd, in words; empty if the erasure was cut short
    parties: tuple[Confirmation, ...] = ()

    @property
    def awaited(self) -> list[str]:
        return [each.party for each in self.parties if not each.confirmed_at]


@dataclass(frozen=True)
class Forgotten:
    """What `forget` removed."""

    decisions: int
    outcomes: int
    trainings: int  # that had one of the ids among their rows
    unknown: tuple[str, ...]  # the ids that nothing held
    receipt: ErasureReceipt | None = field(default=None, compare=False)

    @property
    def summary(self) -> str:
        records = f"{counted(self.decisions, 'decision')}, {counted(self.outcomes, 'outcome')}"
        return f"{records} and the ids' entries in {counted(self.trainings, 'training')}"


@dataclass(frozen=True)
class Decision:
    decision: int  # its number, which is never given twice
    id: str
    decided_at: str  # in UTC
    caller: str  # the name on the caller's certificate or token
    release: int
    threshold: float | None = field(default=None, kw_only=True)  # only for yes or no
    prediction: str
    confidence: str
    absent: str  # each agent that gave no opinion, and why
    outcome: str  # the label that was reported, if any
    round: str  # its id in the services' logs
    probability: float | None = None  # of the positive label, or of the predicted class
    reasons: tuple[str, ...] = ()  # that were given with it
    as_of: str = ""  # the date that the request gave its row, if any
    target: str = ""  # the name of the column that was predicted
    quantity: str = "probability"  # what `probability` holds; or "share of the votes"
    probabilities: Mapping[str, float] = field(default_factory=dict)  # of each of several classes
    value: float | None = None  # the predicted number
    lower: float | None = None  # the lower end of its 90% interval
    upper: float | None = None  # the upper end of that interval
    task: str = "binary"


@dataclass(frozen=True)
class DecisionSearch:
    """A filter on decisions. Empty fields match all. Times are in UTC, as `2030-01-31 23:59:59` or a prefix of it."""

    most: int
    row: str = ""
    since: str = ""
    until: str = ""  # up to, and not including
    before: int = 0  # a decision's number, for the next page


@dataclass(frozen=True)
class Promotion:
    at: str
    by: str


@dataclass(frozen=True)
class Release:
    release: int  # its number
    live: bool
    made_at: str  # in UTC
    made_by: str  # the caller's name
    change: str  # what changed, in words
    promotions: tuple[Promotion, ...]  # each time it went live
    threshold: float = 0.5
    target: str = ""  # the name of the column that it predicts
    task: str = "binary"

    @property
    def is_reweighting(self) -> bool:
        return self.change.startswith(REWEIGHTED)


@dataclass(frozen=True)
class Removal:
    agents: tuple[str, ...]  # that were removed
    release: int  # the new release, without those agents
    live: bool  # whether that release went live
    releases: Mapping[str, int] = field(default_factory=dict)  # that it made, by question


@dataclass(frozen=True)
class Receipt:
    """What was done with some outcomes."""

    new: int  # how many outcomes were new
    repeated: int  # how many were known already
    corrected: int  # how many replaced another label
    unknown: tuple[str, ...]  # ids with no stored verdict
    suspended: Mapping[str, str] = field(default_factory=dict)  # the reason for each agent that is suspended
    several: int = 0  # ids with several decisions, whose outcomes went to the latest
    release: int = 0  # that reweighting made, if any did
    live: bool = False  # whether that release went live
    resumed: int = 0  # the rolled-back or held release that it builds on, if it went live
    held: str = ""  # why the stored outcomes make no release yet, if they don't

    def __add__(self, later: "Receipt") -> "Receipt":
        counts = self.new + later.new, self.repeated + later.repeated, self.corrected + later.corrected
        last = later if later.release else self
        return Receipt(
            *counts,
            self.unknown + later.unknown,
            later.suspended,
            self.several + later.several,
            last.release,
            last.live,
            self.resumed or later.resumed,
            later.held,
        )


class Outcome(NamedTuple):
    """What happened in one case."""

    label: float  # its place among the labels' names, so that 1 is positive, or else the number
    exposure: float = 1.0  # in which a count or an amount arose


@dataclass(frozen=True)
class OutcomeReport:
    by_id: Mapping[str, Outcome]
    by_decision: Mapping[int, tuple[str, Outcome]] = field(
        default_factory=dict
    )  # with an id to check, or none
    recurring: bool | None = None
    by_date: Mapping[tuple[str, str], Outcome] = field(default_factory=dict)  # by id and as-of date

    def listed(self) -> Iterator[tuple[str, Outcome, int, str]]:
        """Yield each outcome between its id and its decision and date, as `agreed_outcomes` takes them."""
        yield from ((each, label, 0, "") for each, label in self.by_id.items())
        yield from ((each, label, number, "") for number, (each, label) in self.by_decision.items())
        yield from ((each, label, 0, date) for (each, date), label in self.by_date.items())


def agreed_outcomes(
    ids: Sequence[str],
    outcomes: Sequence[Outcome],
    decisions: Sequence[int] = (),
    recurring: bool | None = None,
    dates: Sequence[str] = (),
) -> OutcomeReport:
    """Return the outcomes as a report, and raise if they conflict.

    Each has an id, a decision's number or both. An id with no number may have the date that it was asked as of.
    "" stands for no id or date, and 0 for no number.
    """
    if {len(ids), len(decisions)} - {0} != {len(outcomes)} - {0}:
        raise InputError(
            f"There are {len(ids) or len(decisions):,} ids and {len(outcomes):,} outcomes. Give one for each."
        )
    if len(dates) not in (0, len(outcomes)):
        raise InputError(f"There are {len(dates):,} dates and {len(outcomes):,} outcomes. Give one for each.")
    by_id: dict[str, Outcome] = {}
    by_date: dict[tuple[str, str], Outcome] = {}
    by_decision: dict[int, tuple[str, Outcome]] = {}
    given = zip(ids or repeat(""), decisions or repeat(0), dates or repeat(""), outcomes, strict=False)
    for each, number, date, label in given:
        if not (each or number):
            raise InputError("An outcome has a blank id, so it can't be matched to a verdict.")
        if number:
            if by_decision.setdefault(number, (each, label)) != (each, label):
                both = "two outcomes" if by_decision[number][0] == each else "two ids"
                raise InputError(f"Decision {number} is given with {both}. Keep the right one.")
        elif label != (by_date.setdefault((each, date), label) if date else by_id.setdefault(each, label)):
            raise InputError(
                f'The id "{each}" is given with two outcomes{date and f" as of {date}"}. If they belong to '
                "different decisions, give those decisions' numbers with --decision COL. If not, keep the right one."
            )
    return OutcomeReport(by_id, by_decision, recurring, by_date)


@dataclass(frozen=True)
class Scores:
    rows: int
    undecided: int  # rows with no verdict, which are scored as the base rate
    base_rate: float  # the share of these rows that is positive
    accuracy: float
    majority_accuracy: float  # of always giving the commoner label
    balanced_accuracy: float
    precision: float
    recall: float
    log_loss: float
    roc_auc: float | None = None  # needs both labels
    roc_auc_low: float | None = None  # its 95% interval, which needs two cases of each label
    roc_auc_high: float | None = None


@dataclass(frozen=True)
class Contribution:
    party: str
    rows: int  # of the training rows, that it had an opinion on
    adds: float  # to the ROC AUC or, for other tasks than binary, to the D²
    adds_low: float | None = None  # its 95% interval, which needs two cases of each label
    adds_high: float | None = None
    outcomes: int = 0  # the stored ones on which it was measured, beside the held-out rows


@dataclass(frozen=True)
class TrainingReport:
    rows: int
    trained: tuple[str, ...]  # the agents that it trained
    scores: Scores | None = None  # on rows that no stage of training saw; only for the task binary
    parties: tuple[Contribution, ...] = ()  # what each party that it trained adds
    notes: tuple[str, ...] = ()
    release: int = 0  # that it made
    live: bool = False  # whether that release went live
    scored_on: str = ""  # which rows the scores are of, in words, unless they were drawn at random
    threshold: float = 0.5  # the release's
    measures: Measures | None = None  # the task's own scores, on those same rows
    epsilon: float | None = None  # that it cost the worst-off person; None if no party learned from sums
    label_budget: LabelBudget | None = None  # the privacy that all trainings have spent
    question: str = ""
    bits: tuple[BitsSent, ...] = ()  # how much each party was told of the labels
    left_out: int = 0  # the people whom the ceiling kept out of the sums
