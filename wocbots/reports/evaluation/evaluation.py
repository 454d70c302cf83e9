"""A crowd's verdicts on labelled rows. Each kind of verdict has a subclass, with its own scores and words."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from wocbots.crowd.answers import Status
from wocbots.data.arrays import Bools, Floats, Ints
from wocbots.data.labels.rows import LabelledRows
from wocbots.reports.training import measures_text
from wocbots.targets.measures import Figures, Measures, Truth
from wocbots.targets.registry import target_for
from wocbots.training.estimates import Estimate, d2_difference, mean_of, ratio_of, share_of
from wocbots.training.roc_auc import Difference

Rows = Bools | slice
EVERY_ROW = slice(None)


class Words(NamedTuple):
    """How a kind of verdict's calibration is spoken of."""

    quantity: str  # what a verdict's figure is
    quantities: str
    seen: str  # the heading of what that figure is compared with
    seen_in_full: str


@dataclass(frozen=True)
class Calibration:
    """How the verdicts' figures compare with what happened, on the rows that got a verdict."""

    said: float  # the mean figure
    seen: Estimate
    is_off: bool  # whether the two differ by more than chance explains

    @property
    def side(self) -> str:
        return "high" if self.said > self.seen.value else "low"


@dataclass(frozen=True)
class Part:
    """The scores of some of the rows."""

    name: str
    rows: int
    undecided: int
    calibration: Calibration | None
    ratios: Mapping[str, Estimate | None]  # its `rates` over the largest part's; None if the rows are too few
    scores: Mapping[str, Any]  # as `Evaluation.part_scores` gives them

    def as_json(self) -> dict[str, object]:
        fields = asdict(self)
        scores = fields.pop("scores")
        return fields | scores


@dataclass(frozen=True)
class Evaluation(ABC):
    """Verdicts and their labels. Unless a subclass has a better score, crowds are judged by D²."""

    rows: LabelledRows
    without: Sequence[str]
    threshold: float | None
    base_rate: float  # of training, which stands in for a missing probability
    groups: Ints  # rows that share a number are one piece of evidence
    verdicts: pd.DataFrame
    status: Status  # of the release that was asked

    template: ClassVar[str]
    chief: ClassVar[str] = "d2"  # the score in which an agent's worth is measured
    guessing: ClassVar[float] = 0  # that score, for a crowd that knows nothing
    compared: ClassVar[tuple[str, ...]]  # the scores by which two crowds are compared
    enough_cases: ClassVar[str]  # how many it takes to judge a crowd, with a place for the number

    @property
    def release(self) -> int:
        return self.status.trust_version

    @property
    def away(self) -> list[str]:
        """Return the agents that could not answer. A crowd file has none of its parties' models, so they count."""
        return [
            each.name
            for each in self.status.members
            if each.state == "awaited" or (each.state == "stored" and each.party)
        ]

    @cached_property
    def weights(self) -> Floats:
        given = self.rows.sampling.weights
        return np.ones(len(self.rows.values), np.int64) if given is None else given  # so counts stay whole

    @property
    def decided(self) -> Bools:
        return ~np.isnan(self.figures[0])

    @cached_property
    def truth(self) -> Truth:
        rows = self.rows
        return Truth(target_for(rows.labels), rows.values, self.weights, rows.sampling.exposures)

    @cached_property
    def measures(self) -> Measures:
        return self.truth.measures(self.figures)

    @property
    def by_name(self) -> Mapping[str, float | None]:
        """Return the scores. One that these rows can't give is None or is missing."""
        return self.measures.crowd

    @property
    def is_guessing(self) -> bool:
        """Say whether the chief score's interval reaches down to what guessing gets."""
        ends = self.intervals[self.chief]
        return bool(self.decided.any()) and ends is not None and ends[0] <= self.guessing

    @property
    @abstractmethod
    def figures(self) -> Figures: ...

    @property
    @abstractmethod
    def intervals(self) -> Mapping[str, tuple[float, float] | None]:
        """Return the 95% interval of each leading score, or None where the rows are too few."""

    @property
    @abstractmethod
    def words(self) -> Words: ...

    def average(self, values: Bools | Floats, among: Rows = EVERY_ROW) -> float:
        return float(np.average(values[among], weights=self.weights[among]))

    def share(self, hits: Bools, among: Rows = EVERY_ROW) -> Estimate | None:
        return share_of(hits[among], self.groups[among], weights=self.weights[among])

    def mean(self, values: Floats, among: Rows = EVERY_ROW) -> Estimate | None:
        return mean_of(values[among], self.groups[among], weights=self.weights[among])

    def d2(self, among: Rows = EVERY_ROW) -> Estimate | None:
        """Return the share of these rows' deviance that is explained, beside their own mean label."""
        truth, (figure, details) = self.truth.take(among), self.figures
        figures = figure[among], tuple(each[among] for each in details)
        ours = truth.unexplained(figures)
        baseline = truth.unexplained((np.full(len(truth.values), np.nan), figures[1]))
        if ours is None or baseline is None:
            return None
        found = ratio_of(baseline - ours, baseline, self.groups[among])
        return found and Estimate(found.value, found.low, min(found.high, 1))

    def gain_over(self, other: Self) -> Difference | None:
        """Return the paired difference in the chief score."""
        return d2_difference(self.figures, other.figures, self.truth, self.groups)

    @abstractmethod
    def differences(self, other: Self) -> dict[str, Difference | None]:
        """Return the paired difference in each compared score, or None where the rows are too few."""

    def deciding(self, other: Self) -> str:
        """Return the one score that says which crowd is better, as the best of several would differ by chance."""
        return self.chief

    @abstractmethod
    def calibration(self, among: Bools, tests: int = 1) -> Calibration | None:
        """Return the calibration of these rows, or None if too few got a verdict.

        Chance flags any one of several `tests` only 1 time in 20.
        """

    @abstractmethod
    def calibration_cells(self, found: Calibration) -> tuple[str, str]:
        """Return what was said, and what was seen with its interval."""

    @abstractmethod
    def part_scores(self, among: Bools) -> dict[str, Estimate | float | None]:
        """Return the scores that a breakdown gives for these rows."""

    @abstractmethod
    def rates(self, among: Bools) -> dict[str, Estimate | None]:
        """Return the figures by which groups are compared: what these rows were given, and how far that was wrong."""

    @abstractmethod
    def findings(self) -> list[str]:
        """Return what the scores mean, in sentences. One that these rows don't bear out is empty."""

    def shortfall(self) -> str:
        """Return why verdicts that beat guessing are still not worth using, if they are not."""
        return ""

    def caveat(self) -> str:
        """Return a fault, other than calibration, that an approval must mention."""
        return ""

    def scores_text(self) -> str:
        return measures_text(self.measures)

    @abstractmethod
    def tables_text(self) -> list[str]:
        """Return what a terminal shows below the scores."""

    def as_json(self) -> dict[str, object]:
        return {"measures": self.measures, "intervals": self.intervals}


def ends(found: Estimate | None, least: float = 0) -> tuple[float, float] | None:
    return None if found is None else (max(found.low, least), found.high)
