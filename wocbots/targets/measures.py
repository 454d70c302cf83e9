"""How well verdicts of any task match their labels, beside giving every row the mean label.

The fields of `Measures` are described in protos/wocbots/v1/aggregator.proto.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from wocbots.data.arrays import Bools, Floats
from wocbots.targets.target import Details, Target, Values

# Some verdicts: their chief figure, with NaN for no verdict, and their details.
Figures = tuple[Floats, Details]


@dataclass(frozen=True)
class Measures:
    """The scores that suit a task, by name. `d2` is the share of deviance explained."""

    rows: int
    undecided: int
    crowd: Mapping[str, float]
    baseline: Mapping[str, float]


@dataclass(frozen=True)
class Truth:
    """The labels of some rows, against which verdicts are scored."""

    target: Target
    values: Values  # as they were given, for each row's own exposure
    weights: Floats
    exposures: Floats | None = None

    def take(self, rows: Bools | slice) -> "Truth":
        exposures = None if self.exposures is None else self.exposures[rows]
        return Truth(self.target, self.values[rows], self.weights[rows], exposures)

    def measures(self, figures: Figures) -> Measures:
        found = (self._measures(each) for each in (figures, self.baseline()))
        return Measures(len(self.values), int(np.isnan(figures[0]).sum()), *found)

    def unexplained(self, figures: Figures) -> Floats | None:
        """Return each row's part of 1 - D², or None if all rows have one label, so that there is nothing to explain."""
        if (self.values == self.values[0]).all():
            return None
        ours = self.target.deviance(*self.filled(figures), self.values)
        baseline = self.target.deviance(*self.baseline(), self.values)
        return self.weights * ours / (self.weights @ baseline)

    def _measures(self, figures: Figures) -> dict[str, float]:
        found = self.target.measures(*self.filled(figures), self.values, self.weights)
        parts = self.unexplained(figures)
        return found if parts is None else {"d2": 1 - float(parts.sum()), **found}

    def filled(self, figures: Figures) -> Figures:
        """Return the figures as they are scored: a row with no verdict has the baseline's."""
        (figure, details), (mean, of_mean) = figures, self.baseline()
        pairs = zip((figure, *details), (mean, *of_mean), strict=True)
        figure, *rest = (np.where(np.isnan(figure), otherwise, given) for given, otherwise in pairs)
        return figure, tuple(rest)

    def baseline(self) -> Figures:
        """Return the figures of giving every row the mean label."""
        exposures = np.ones(len(self.values)) if self.exposures is None else self.exposures
        labels = self.values if self.exposures is None else self.values / exposures
        target = self.target.fitted(labels, weights := self.weights * exposures)
        score = target.base(target.average(target.encode(labels), weights))
        figure, details = target.figures(target.mean(np.full((*target.shape, len(labels)), score)))
        return figure * exposures, tuple(each * exposures for each in details)
