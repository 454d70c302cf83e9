"""By how much one set of probabilities outscores another on the same rows, with 95% intervals.

Each interval is paired: it rests on the rows' differences, so rows that are hard for both don't widen it.
Arrays have a value for each row, and `new` and `old` hold no NaN.
"""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from wocbots.tables.arrays import Bools, Floats, log_loss, logit

QUANTILE = 0.975


@dataclass(frozen=True)
class Difference:
    """The new score less the old."""

    difference: float
    low: float
    high: float

    @property
    def sign(self) -> int:
        """0, unless the whole interval is on one side of zero."""
        return (self.low > 0) - (self.high < 0)


def roc_auc_difference(new: Floats, old: Floats, labels: Bools) -> Difference | None:
    """DeLong's interval, with Student's t for the rarer label. It needs two rows of each label."""
    if (rarer := min(labels.sum(), (~labels).sum())) < 2:
        return None
    gains = _placements(new, labels) - _placements(old, labels)
    variance = sum(gains[side].var(ddof=1) / side.sum() for side in (labels, ~labels))
    return _around(gains[labels].mean(), stats.t.ppf(QUANTILE, rarer - 1) * np.sqrt(variance))


def log_loss_difference(new: Floats, old: Floats, labels: Bools) -> Difference | None:
    """The paired t interval. It needs two rows."""
    if len(labels) < 2:
        return None
    rises = log_loss(logit(new), labels) - log_loss(logit(old), labels)
    return _around(rises.mean(), stats.t.ppf(QUANTILE, len(rises) - 1) * stats.sem(rises))


def accuracy_difference(new: Floats, old: Floats, labels: Bools, threshold: float) -> Difference:
    """Bonett and Price's interval. Adding a row won and a row lost keeps it sound when few verdicts differ."""
    gains = ((new >= threshold) == labels).astype(int) - ((old >= threshold) == labels)
    padded = np.append(gains, [1, -1])
    interval = _around(padded.mean(), stats.norm.ppf(QUANTILE) * stats.sem(padded, ddof=0))
    return Difference(float(gains.mean()), max(interval.low, -1), min(interval.high, 1))


def _placements(probability: Floats, labels: Bools) -> Floats:
    """The share of the other label's rows against which each row is ranked rightly. A tie counts half."""
    below = stats.rankdata(probability)
    for side in (labels, ~labels):
        below[side] = (below[side] - stats.rankdata(probability[side])) / (~side).sum()
    return np.where(labels, below, 1 - below)


def _around(centre: float, margin: float) -> Difference:
    return Difference(float(centre), float(centre - margin), float(centre + margin))
