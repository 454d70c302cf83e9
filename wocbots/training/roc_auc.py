"""The ROC AUC and the difference between two, with 95% intervals that allow for weights and groups.

Arrays have a value for each row, and probabilities hold no NaN. `groups` are whole numbers from 0: rows that
share one, such as a customer's, are one piece of evidence and not several. The variance is DeLong's, summed by
group as Obuchowski did. Only the ratios of `weights` matter, so a heavy row is still one case.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from wocbots.data.arrays import Bools, Floats, Ints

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


def roc_auc(probability: Floats, chance: Floats, weights: Floats | float = 1) -> float | None:
    """Return the ROC AUC when each row is positive with this chance, which is 0 or 1 for a known label.

    It is None unless both labels can occur.
    """
    ranks = np.unique(probability, return_inverse=True)[1]
    yes, no = np.bincount(ranks, weights * chance), np.bincount(ranks, weights * (1 - chance))
    right, wrong = yes @ (no.cumsum() - no / 2), no @ (yes.cumsum() - yes / 2)  # a tie is half of each
    return float(right / (right + wrong)) if right + wrong else None


def wilson_interval(share: float, trials: float, deviations: float) -> tuple[float, float]:
    """Return the interval of a share of independent trials. It keeps a width near 0 and 1."""
    pull = deviations**2 / trials
    margin = np.sqrt(max(pull * share * (1 - share), 0) + pull**2 / 4)
    low, high = np.clip((share + pull / 2 + np.array([-margin, margin])) / (1 + pull), 0, 1).tolist()
    return low, high


def roc_auc_interval(
    probability: Floats, labels: Bools, weights: Floats | None = None, groups: Ints | None = None
) -> tuple[float, float] | None:
    """Return Wilson's interval, or None. It needs two groups with each label."""
    sample = _Sample.of(labels, weights, groups)
    if sample is None:
        return None
    auc, variance = sample.mean_and_variance(sample.placements(probability))
    trials = auc * (1 - auc) / variance if variance > 1e-15 else sample.rarer
    return wilson_interval(auc, trials, sample.quantile)


def roc_auc_difference(
    new: Floats, old: Floats, labels: Bools, weights: Floats | None = None, groups: Ints | None = None
) -> Difference | None:
    """Return the paired difference, which rows that are hard for both don't widen. Each label needs two groups."""
    sample = _Sample.of(labels, weights, groups)
    if sample is None:
        return None
    gain, variance = sample.mean_and_variance(sample.placements(new) - sample.placements(old))
    margin = sample.quantile * variance**0.5
    return Difference(gain, gain - margin, gain + margin)


@dataclass(frozen=True)
class _Sample:
    labels: Bools
    shares: Floats  # each row's part of its label's weight
    groups: Ints
    rarer: float  # how many groups of equal weight the rarer label is worth

    @classmethod
    def of(cls, labels: Bools, weights: Floats | None, groups: Ints | None) -> "_Sample | None":
        weights = np.ones(len(labels)) if weights is None else weights
        groups = np.arange(len(labels)) if groups is None else groups
        totals = [np.bincount(groups[side], weights[side]) for side in (labels, ~labels)]
        if min(map(np.count_nonzero, totals)) < 2:
            return None
        rarer = min(each.sum() ** 2 / np.square(each).sum() for each in totals)
        shares = weights / np.where(labels, totals[0].sum(), totals[1].sum())
        return cls(labels, shares, groups, max(rarer, 2))

    @property
    def quantile(self) -> float:
        return float(stdtrit(self.rarer - 1, QUANTILE))

    def placements(self, probability: Floats) -> Floats:
        """Return the share of the other label against which each row is ranked rightly. A tie counts half."""
        ranks = np.unique(probability, return_inverse=True)[1]
        yes, no = (np.bincount(ranks, self.shares * side) for side in (self.labels, ~self.labels))
        return np.where(self.labels, (no.cumsum() - no / 2)[ranks], 1 - (yes.cumsum() - yes / 2)[ranks])

    def mean_and_variance(self, placements: Floats) -> tuple[float, float]:
        mean = float(self.shares @ placements / 2)  # each label's shares add up to 1, and give the same mean
        # How far the mean would move without each group, as in a jackknife, since a heavy one draws it near.
        pulls, moves = self.shares * (placements - mean), np.zeros(self.groups.max() + 1)
        for side in (self.labels, ~self.labels):
            others = 1 - np.bincount(self.groups, self.shares * side)
            moves += np.bincount(self.groups, pulls * side) / others
        return mean, float(np.square(moves).sum())
