"""Means, shares and differences between two sets of probabilities, with 95% intervals.

Arrays have a value for each row. Rows that share a number in `groups` are one piece of evidence.
The interval of a difference is paired, so rows that are hard for both `new` and `old` don't widen it.
Neither of those arrays may hold NaN.
"""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from wocbots.data.arrays import Bools, Floats, Ints, probability_loss
from wocbots.training.roc_auc import QUANTILE, Difference


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


def mean_of(values: Floats, groups: Ints | None = None, quantile: float = QUANTILE) -> Estimate | None:
    """Return the mean with Student's interval, or None with fewer than two groups."""
    variance, count = _variance_of_mean(values, groups)
    if count < 2:
        return None
    mean, margin = float(values.mean()), float(stats.t.ppf(quantile, count - 1) * np.sqrt(variance))
    return Estimate(mean, mean - margin, mean + margin)


def share_of(hits: Bools, groups: Ints | None = None, quantile: float = QUANTILE) -> Estimate | None:
    """Return the share with Wilson's interval, for as many independent rows as these are worth. None with no rows."""
    if not len(hits):
        return None
    share, (variance, count) = float(hits.mean()), _variance_of_mean(hits.astype(np.float64), groups)
    trials = np.clip(share * (1 - share) / variance, count, len(hits)) if variance > 1e-15 else count
    pull = stats.norm.ppf(quantile) ** 2 / trials
    margin = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = np.clip((share + pull / 2 + np.array([-margin, margin])) / (1 + pull), 0, 1).tolist()
    return Estimate(share, low, high)


def _variance_of_mean(values: Floats, groups: Ints | None) -> tuple[float, int]:
    """Return the variance of the mean, and the number of groups."""
    places = np.arange(len(values)) if groups is None else np.unique(groups, return_inverse=True)[1]
    sums = np.bincount(places, values - values.mean())
    count = len(sums)
    return float(np.square(sums).sum() / len(values) ** 2 * count / max(count - 1, 1)), count


def log_loss_difference(
    new: Floats, old: Floats, labels: Bools, groups: Ints | None = None
) -> Difference | None:
    """Return the paired t interval of the difference in log loss, or None with fewer than two groups."""
    found = mean_of(probability_loss(new, labels) - probability_loss(old, labels), groups)
    return None if found is None else Difference(found.value, found.low, found.high)


def accuracy_difference(new: Bools, old: Bools, groups: Ints | None = None) -> Difference:
    """Return the difference in accuracy, given which rows each side got right.

    As Bonett and Price did, it adds a row won and a row lost, so the interval is sound when few verdicts differ.
    """
    gains = new.astype(np.float64) - old
    found = mean_of(np.append(gains, [1, -1]), None if groups is None else np.append(groups, [-1, -2]))
    assert found is not None
    return Difference(float(gains.mean()), max(found.low, -1), min(found.high, 1))
