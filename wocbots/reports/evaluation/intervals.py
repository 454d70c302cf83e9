"""Means and shares with 95% intervals. Rows that share a number in `groups` are one piece of evidence."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from wocbots.data.arrays import Bools, Floats, Ints
from wocbots.training.roc_auc import QUANTILE


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


def mean_of(values: Floats, groups: Ints | None = None, quantile: float = QUANTILE) -> Estimate | None:
    """Student's interval. It needs two groups."""
    variance, count = _variance_of_mean(values, groups)
    if count < 2:
        return None
    mean, margin = float(values.mean()), float(stats.t.ppf(quantile, count - 1) * np.sqrt(variance))
    return Estimate(mean, mean - margin, mean + margin)


def share_of(hits: Bools, groups: Ints | None = None, quantile: float = QUANTILE) -> Estimate | None:
    """Wilson's interval, for as many independent rows as these are worth. It needs one row."""
    if not len(hits):
        return None
    share, (variance, count) = float(hits.mean()), _variance_of_mean(hits.astype(np.float64), groups)
    trials = np.clip(share * (1 - share) / variance, count, len(hits)) if variance > 1e-15 else count
    pull = stats.norm.ppf(quantile) ** 2 / trials
    margin = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = np.clip((share + pull / 2 + np.array([-margin, margin])) / (1 + pull), 0, 1).tolist()
    return Estimate(share, low, high)


def _variance_of_mean(values: Floats, groups: Ints | None) -> tuple[float, int]:
    """And the number of groups."""
    places = np.arange(len(values)) if groups is None else np.unique(groups, return_inverse=True)[1]
    sums = np.bincount(places, values - values.mean())
    count = len(sums)
    return float(np.square(sums).sum() / len(values) ** 2 * count / max(count - 1, 1)), count
