"""What is asked of a crowd and what it answers, whether it is in a file or behind an aggregator."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from wocbots.crowd.crowd import Crowd
from wocbots.crowd.limits import ROWS_A_REQUEST
from wocbots.crowd.rule_sets import rules_of
from wocbots.crowd.trust import Record
from wocbots.errors import InputError
from wocbots.tables.cells import Table, take
from wocbots.tables.columns import Column, Labels


@dataclass(frozen=True)
class Batch:
    """Rows to decide."""

    rows: int = 0
    ids: Sequence[str] = ()  # one for each row, or none
    table: Table = field(default_factory=dict)
    without: Sequence[str] = ()

    def split(self, size: int) -> list["Batch"]:
        if self.rows <= size:
            return [self]
        parts = (slice(start, min(start + size, self.rows)) for start in range(0, self.rows, size))
        return [
            Batch(part.stop - part.start, self.ids[part], take(self.table, part), self.without)
            for part in parts
        ]


@dataclass(frozen=True)
class Description:
    """What a prediction needs and gives."""

    labels: Labels
    id_column: str
    needs_ids: bool
    columns: tuple[Column, ...]
    base_rate: float
    most_rows: int
    fingerprinted: tuple[Column, ...]
    agents_digest: str  # changes whenever the agents do


def describe(crowd: Crowd, without: Iterable[str] = ()) -> Description:
    absent = rules_of(crowd).left_out(crowd, without)
    roster = [agent for agent in crowd.agents if agent.name not in absent]
    return Description(
        crowd.labels,
        crowd.id_column,
        any(agent.party for agent in roster),
        tuple(crowd.columns_for(roster)),
        crowd.base_rate,
        ROWS_A_REQUEST,
        crowd.fingerprinted,
        crowd.agents_digest,
    )


@dataclass(frozen=True)
class Member:
    name: str
    party: str
    columns: tuple[str, ...]
    state: str  # present, awaited, suspended or untrained; stored, in a file
    notes: tuple[str, ...] = ()
    version: str = ""
    record: Record | None = None


@dataclass(frozen=True)
class Status:
    members: tuple[Member, ...]
    rules: str  # empty until the crowd is trained
    trust_version: int
    verdicts: int
    outcomes: int
    training: str = ""  # the step that a training under way has reached


@dataclass(frozen=True)
class Receipt:
    """What was done with some outcomes."""

    new: int
    repeated: int
    corrected: int
    unknown: tuple[str, ...]  # ids with no stored verdict
    suspended: Mapping[str, str]

    def __add__(self, later: "Receipt") -> "Receipt":
        counts = self.new + later.new, self.repeated + later.repeated, self.corrected + later.corrected
        return Receipt(*counts, self.unknown + later.unknown, later.suspended)


def agreed_outcomes(ids: Sequence[str], positive: Sequence[bool]) -> dict[str, bool]:
    if len(ids) != len(positive):
        raise InputError(f"There are {len(ids):,} ids and {len(positive):,} outcomes. Give one for each.")
    labels: dict[str, bool] = {}
    for each, label in zip(ids, positive, strict=True):
        if not each:
            raise InputError("An outcome has a blank id, so it can't be matched to a verdict.")
        if labels.setdefault(each, label) != label:
            raise InputError(f'The id "{each}" is given with both labels. Keep the right one.')
    return labels


@dataclass(frozen=True)
class Scores:
    rows: int
    undecided: int  # rows with no verdict, which are scored as the base rate
    base_rate: float  # the share of these rows that is positive
    accuracy: float
    majority_accuracy: float
    balanced_accuracy: float
    precision: float
    recall: float
    log_loss: float
    roc_auc: float | None = None  # needs both labels


@dataclass(frozen=True)
class Contribution:
    party: str
    rows: int  # of the training rows, that it had an opinion on
    adds: float  # to the ROC AUC


@dataclass(frozen=True)
class TrainingReport:
    rows: int
    trained: tuple[str, ...]
    scores: Scores  # on rows that no stage of training saw
    parties: tuple[Contribution, ...]
    notes: tuple[str, ...] = ()
