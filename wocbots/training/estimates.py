"""Means, shares and differences between two sets of probabilities, with 95% intervals.

Arrays have a value for each row. Rows that share a number in `groups` are one piece of evidence.
Only the ratios of `weights` matter, so a heavy row is still one case.
The interval of a difference is paired, so rows that are hard for both `new` and `old` don't widen it.
Neither of those arrays may hold NaN.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from wocbots.data.arrays import Bools, Floats, Ints, probability_loss
from wocbots.targets.measures import Figures, Truth
from wocbots.training.roc_auc import QUANTILE, Difference, roc_auc_difference, wilson_interval


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


def mean_of(
    values: Floats, groups: Ints | None = None, quantile: float = QUANTILE, weights: Floats | None = None
) -> Estimate | None:
    """Return the mean with Student's interval, or None with fewer than two groups."""
    variance, count = _variance_of_mean(values, groups, weights)
    if count < 2:
        return None
    mean = float(np.average(values, weights=weights))
    margin = float(stdtrit(count - 1, quantile) * np.sqrt(variance))
    return Estimate(mean, mean - margin, mean + margin)


def ratio_of(
    above: Floats, below: Floats, groups: Ints | None, quantile: float = QUANTILE
) -> Estimate | None:
    """Return one sum over another, with the delta method's interval. None if the sum below is 0."""
    if not below.any():
        return None
    ratio = above.sum() / below.sum()
    return mean_of(ratio + (above - ratio * below) / below.mean(), groups, quantile)


def share_of(
    hits: Bools, groups: Ints | None = None, quantile: float = QUANTILE, weights: Floats | None = None
) -> Estimate | None:
    """Return the share with Wilson's interval, for as many independent rows as these are worth. None with no rows."""
    if not len(hits):
        return None
    share = float(np.average(hits, weights=weights))
    variance, count = _variance_of_mean(hits.astype(np.float64), groups, weights)
    least = count if weights is None else count * weights.mean() ** 2 / np.square(weights).mean()
    trials = np.clip(share * (1 - share) / variance, least, len(hits)) if variance > 1e-15 else least
    return Estimate(share, *wilson_interval(share, trials, ndtri(quantile)))


def ratio_between(one: Estimate | None, other: Estimate | None) -> Estimate | None:
    """Return one rate over another from different rows, or None if the other can't be told from zero.

    The interval is made from the two rates' own (Donner and Zou's MOVER), so it is sound for a rate of zero too.
    """
    if not (one and other and other.low > 0):
        return None

    def squares(found: Estimate, end: float) -> float:
        return end * (2 * found.value - end)

    def reach(above: float, below: float) -> float:
        return product + float(np.sqrt(max(product**2 - above * below, 0)))

    product, least, floor = one.value * other.value, squares(one, max(one.low, 0)), squares(other, other.low)
    low = least and least / reach(least, squares(other, other.high))
    return Estimate(one.value / other.value, low, reach(squares(one, one.high), floor) / floor)


def _variance_of_mean(values: Floats, groups: Ints | None, weights: Floats | None) -> tuple[float, int]:
    """Return the variance of the mean, and the number of groups."""
    shares = 1 / len(values) if weights is None else weights / weights.sum()
    sums = shares * (values - np.average(values, weights=weights))
    if groups is not None:
        sums = np.bincount(np.unique(groups, return_inverse=True)[1], sums)
    count = len(sums)
    return float(np.square(sums).sum() * count / max(count - 1, 1)), count


def difference_of(new: Floats, old: Floats, groups: Ints | None, weights: Floats | None) -> Difference | None:
    """Return the paired t interval of the difference in means, or None with fewer than two groups."""
    found = mean_of(new - old, groups, weights=weights)
    return None if found is None else Difference(found.value, found.low, found.high)


def log_loss_difference(
    new: Floats, old: Floats, labels: Bools, groups: Ints | None = None, weights: Floats | None = None
) -> Difference | None:
    return difference_of(probability_loss(new, labels), probability_loss(old, labels), groups, weights)


def main_score_difference(new: Figures, old: Figures, truth: Truth, groups: Ints | None) -> Difference | None:
    """Return the paired difference in the ROC AUC or, for other tasks than yes or no, in the D²."""
    if not truth.target.has_threshold:
        return d2_difference(new, old, truth, groups)
    return roc_auc_difference(truth.filled(new)[0], truth.filled(old)[0], truth.values, truth.weights, groups)


def d2_difference(new: Figures, old: Figures, truth: Truth, groups: Ints | None = None) -> Difference | None:
    """Return the paired difference in the share of deviance explained. A group's rows are one piece of evidence."""
    ours, theirs = truth.unexplained(new), truth.unexplained(old)
    if ours is None or theirs is None:
        return None
    places = np.arange(len(ours)) if groups is None else np.unique(groups, return_inverse=True)[1]
    gains = np.bincount(places, theirs - ours)
    total = mean_of(len(gains) * gains.astype(float)) if len(gains) else None
    return None if total is None else Difference(total.value, total.low, total.high)


def accuracy_difference(
    new: Bools, old: Bools, groups: Ints | None = None, weights: Floats | None = None
) -> Difference:
    """Return the difference in accuracy, given which rows each side got right.

    As Bonett and Price did, it adds a row won and a row lost, so the interval is sound when few verdicts differ.
    """
    gains = new.astype(np.float64) - old
    found = mean_of(
        np.append(gains, [1, -1]),
        None if groups is None else np.append(groups, [-1, -2]),
        weights=None if weights is None else np.append(weights, [weights.mean()] * 2),
    )
    assert found is not None
    return Difference(float(np.average(gains, weights=weights)), max(found.low, -1), min(found.high, 1))


def shared_quantile(tests: int) -> float:
    """Return the quantile at which chance puts the truth outside any of several intervals only 1 time in 20."""
    return 1 - (1 - QUANTILE) / tests
