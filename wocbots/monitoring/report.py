"""What `monitor` answers."""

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
    away: int  # it could not be reached, or was suspended
    no_record: int  # it was asked, and did not hold the id or had only blank cells


@dataclass(frozen=True)
class Band:
    """A fifth of a month's outcomes, by the size of their predictions."""

    outcomes: int
    expected: float  # the mean prediction
    observed: float  # the mean outcome
    low: float  # the ends of the 95% interval of `observed`
    high: float


@dataclass(frozen=True)
class Period:
    """One month of decisions. A decision belongs to the month that it was asked as of, or else was made in.

    A prediction is the probability of the positive label, that of the likeliest class, or the predicted number.
    The fields from `expected` on describe only the decisions that have outcomes. Until the month is `complete`,
    those may not be typical of it. A figure that can't be worked out is None, and every interval is of 95%.
    """

    period: str  # as "2030-01", in UTC
    decisions: int
    no_verdict: int
    first_release: int  # the lowest and the highest that decided
    last_release: int
    absent: int  # the decisions that lacked some agent's opinion
    absences: tuple[Absence, ...]  # the commonest first
    outcomes: int = 0
    known: float = (
        0.0  # the share of the cases with a verdict that have an outcome; a case is an id and a date
    )
    complete: bool = False  # whether that share is at least 95%
    mean_prediction: float | None = None
    quantiles: tuple[float, ...] = ()  # of the predictions, at 5%, 25%, 50%, 75% and 95%
    verdicts: Mapping[str, float] = field(default_factory=dict)  # each label's share of the verdicts
    psi: float | None = None  # the population stability index, against the first month with 100 verdicts
    expected_roc_auc: float | None = (
        None  # of the whole month, if its probabilities are right; needs no outcome
    )
    expected: float | None = None  # the mean prediction, for the exposures that the outcomes had
    observed: float | None = (
        None  # the share that is positive, the share of right classes, or the mean number
    )
    observed_low: float | None = None
    observed_high: float | None = None
    least: float | None = (
        None  # for labels: where `observed` would end if every awaited outcome went one way,
    )
    most: float | None = None  # and if every one went the other way
    calibration: tuple[Band, ...] = ()
    roc_auc: float | None = None  # only for yes or no
    roc_auc_low: float | None = None
    roc_auc_high: float | None = None
    d2: float | None = None  # the share of deviance explained, beside giving every row the month's mean label
    d2_low: float | None = None
    d2_high: float | None = None
    measures: Mapping[str, float] = field(default_factory=dict)  # the task's other scores, such as log_loss
    notes: tuple[str, ...] = ()  # on what the outcomes so far can't show
    warnings: tuple[str, ...] = ()  # on what has gone wrong, beyond chance

    def score(self, name: str) -> tuple[float | None, float | None, float | None]:
        """Return the score "roc_auc" or "d2", and the ends of its interval."""
        return getattr(self, name), getattr(self, f"{name}_low"), getattr(self, f"{name}_high")


@dataclass(frozen=True)
class MonitorReport:
    """A question's stored decisions, month by month."""

    periods: tuple[Period, ...]  # oldest first; a month with no decision is left out
    question: str
    target: str
    task: str
    positive: str  # the positive label, for yes or no
    score: str  # the main one: "roc_auc" or "d2"
    quantity: str  # what a prediction is: "probability", "share of the votes" or "prediction"
    notes: tuple[str, ...] = ()


def read_month(text: str) -> str:
    """Return a month or a date as a period is named. A blank stays blank."""
    if found := re.fullmatch(r"(|[0-9]{4}-(?:0[1-9]|1[0-2]))(?:(?<=.)-[0-3][0-9](?:[ T].*)?)?", text.strip()):
        return found[1]
    raise InputError(f'"{text[:40]}" is not a month. Write it as 2030-01.')
