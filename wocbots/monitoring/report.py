"""What `monitor` answers.

The fields of these records are described in protos/wocbots/v1/monitor.proto.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from wocbots.errors import InputError

COMPLETE = 0.95  # of a month's cases must have outcomes, for its scores to count as those of the month
QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)


@dataclass(frozen=True)
class Absence:
    """How many of a month's decisions lacked an opinion from a party, or from an agent that has no party."""

    name: str
    away: int
    no_record: int


@dataclass(frozen=True)
class Band:
    """A fifth of a month's outcomes, by the size of their predictions."""

    outcomes: int
    expected: float
    observed: float
    low: float
    high: float


@dataclass(frozen=True)
class Period:
    """One month of decisions. A decision belongs to the month that it was asked as of, or else was made in.

    A prediction is the probability of the positive label, that of the likeliest class, or the predicted number.
    The fields from `expected` on describe only the decisions that have outcomes. Until the month is `complete`,
    those may not be typical of it. A figure that can't be worked out is None, and every interval is of 95%.
    """

    period: str
    decisions: int
    no_verdict: int
    first_release: int
    last_release: int
    absent: int
    absences: tuple[Absence, ...]
    outcomes: int = 0
    known: float = 0.0
    complete: bool = False
    mean_prediction: float | None = None
    quantiles: tuple[float, ...] = ()
    verdicts: Mapping[str, float] = field(default_factory=dict)
    psi: float | None = None
    expected_roc_auc: float | None = None
    expected: float | None = None
    observed: float | None = None
    observed_low: float | None = None
    observed_high: float | None = None
    least: float | None = None
    most: float | None = None
    calibration: tuple[Band, ...] = ()
    roc_auc: float | None = None
    roc_auc_low: float | None = None
    roc_auc_high: float | None = None
    d2: float | None = None
    d2_low: float | None = None
    d2_high: float | None = None
    measures: Mapping[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    def score(self, name: str) -> tuple[float | None, float | None, float | None]:
        """Return the figure "roc_auc", "d2" or "observed", and the ends of its interval."""
        return getattr(self, name), getattr(self, f"{name}_low"), getattr(self, f"{name}_high")


@dataclass(frozen=True)
class MonitorReport:
    """A question's stored decisions, month by month."""

    periods: tuple[Period, ...]
    question: str
    target: str
    task: str
    positive: str
    score: str
    quantity: str
    notes: tuple[str, ...] = ()


def read_month(text: str) -> str:
    """Return a month or a date as a period is named. A blank stays blank."""
    if found := re.fullmatch(r"(|[0-9]{4}-(?:0[1-9]|1[0-2]))(?:(?<=.)-[0-3][0-9](?:[ T].*)?)?", text.strip()):
        return found[1]
    raise InputError(f'"{text[:40]}" is not a month. Write it as 2030-01.')
