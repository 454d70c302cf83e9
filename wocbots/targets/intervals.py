"""The interval around a predicted number. It comes from the crowd's errors on rows that it did not learn."""

from bisect import bisect_left
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple

import numpy as np

from wocbots.data.arrays import Floats
from wocbots.targets.target import Target

COVERAGE = 0.9
MOST_BINS = 12
ROWS_A_BIN = 150  # at least, so that each tail rests on several rows
# The shares of errors to leave out at each end, from the narrowest interval to the widest.
TAILS = np.geomspace(0.3, 0.001, 140)
TOO_MANY = 0.93  # for the narrowest intervals to cover. Nearly all labels are then the same, as when claims are rare.


class Forecasts(NamedTuple):
    """Numbers that were predicted for rows whose labels are known. Each array is (rows,)."""

    figure: Floats
    stretch: Floats  # how many times the usual error is expected, since some agents were absent
    values: Floats
    weights: Floats

    def least_covered(self) -> float:
        """Return the weight of these rows that intervals must cover, so that they cover their share of new ones."""
        return min(COVERAGE * (1 + 1 / len(self.values)), 1 - 1e-9) * float(self.weights.sum())


@dataclass(frozen=True)
class Intervals:
    """How far labels fall below and above their predictions, which depends on the size of the prediction."""

    knots: Floats  # predictions, rising
    errors: Floats  # (2, knots): the ends of the interval, less the prediction, in the target's unit of error
    never_negative: bool  # no training label was
    # For each party or agent whose absence was tried in training: the true stretch over the expected one.
    corrections: Mapping[str, float] = field(default_factory=dict)

    def around(self, target: Target, figure: Floats, stretch: Floats) -> tuple[Floats, Floats]:
        """Return the lower and the upper ends. An interval holds its prediction, and absence never narrows it."""
        lower, upper = figure + np.maximum(stretch, 1) * self._reach(target, figure)
        return np.maximum(lower, np.minimum(figure, 0)) if self.never_negative else lower, upper

    def correction(self, present: Container[str]) -> float:
        """Return the factor on the expected stretch, when only these parties and agents are present."""
        return prod(factor for name, factor in self.corrections.items() if name not in present)

    def correction_for(self, target: Target, tried: Forecasts) -> float:
        """Return the factor on the expected stretch at which the intervals cover these rows as they should."""
        errors = tried.values - tried.figure
        below, above = self._reach(target, tried.figure)
        reach = np.where(errors < 0, below, above)
        needed = np.divide(errors, reach, out=np.where(errors == 0, 0, np.inf), where=reach != 0)
        factors = np.where(needed <= 1, 0, needed / tried.stretch)
        order = np.argsort(factors)
        enough = factors[order][np.searchsorted(tried.weights[order].cumsum(), tried.least_covered())]
        return float(max(min(enough, factors[np.isfinite(factors)].max(initial=1)), 1 / tried.stretch.max()))

    def _reach(self, target: Target, figure: Floats) -> Floats:
        """Return how far each interval reaches below and above its prediction, with nobody absent."""
        errors = np.array([np.interp(figure, self.knots, each) for each in self.errors])
        return errors * target.error_unit(figure)


def fit_intervals(target: Target, every_row: Forecasts, held_back: Forecasts) -> Intervals:
    """Return the narrowest intervals that cover their share of the held-back rows.

    Their shape comes from every row, since a few are too few for that. The width can't: a row that was learned has
    its opinions from one copy of each model, and a new row from all of them.
    """
    figure, stretch, values, weights = every_row
    errors = (values - figure) / (target.error_unit(figure) * stretch)
    edges = np.quantile(figure, np.linspace(0, 1, np.clip(len(figure) // ROWS_A_BIN, 1, MOST_BINS) + 1)[1:-1])
    places = np.searchsorted(edges, figure)
    bins = [places == place for place in np.unique(places)]
    knots = np.array([np.median(figure[rows]) for rows in bins])
    shares = np.array([TAILS, 1 - TAILS]).T
    ends = [np.quantile(errors[rows], shares, weights=weights[rows], method="inverted_cdf") for rows in bins]
    tried = [
        Intervals(knots, np.array([below.clip(max=0), above.clip(min=0)]), bool(values.min() >= 0))
        for below, above in np.stack(ends, axis=-1)
    ]

    def covered(intervals: Intervals) -> float:
        lower, upper = intervals.around(target, held_back.figure, held_back.stretch)
        return float(held_back.weights @ ((lower <= held_back.values) & (held_back.values <= upper)))

    # If no width would cover as few rows as it should, each row gets an interval that is right for that row.
    first = int((TAILS > 1 - COVERAGE).sum()) if covered(tried[0]) > TOO_MANY * held_back.weights.sum() else 0
    return tried[bisect_left(tried, held_back.least_covered(), first, len(tried) - 1, key=covered)]
