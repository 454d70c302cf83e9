"""By how much one set of probabilities outscores another on the same rows, with 95% intervals.

Each interval is paired: it rests on the rows' differences, so rows that are hard for both don't widen it.
Arrays have a value for each row, and `new` and `old` hold no NaN. Rows that share a number in `groups` are one
piece of evidence.
"""

import numpy as np

from wocbots.data.arrays import Bools, Floats, Ints, probability_loss
from wocbots.reports.evaluation.intervals import mean_of
from wocbots.training.roc_auc import Difference


def log_loss_difference(
    new: Floats, old: Floats, labels: Bools, groups: Ints | None = None
) -> Difference | None:
    """The paired t interval. It needs two groups."""
    found = mean_of(probability_loss(new, labels) - probability_loss(old, labels), groups)
    return None if found is None else Difference(found.value, found.low, found.high)


def accuracy_difference(new: Bools, old: Bools, groups: Ints | None = None) -> Difference:
    """From which rows each got right. As Bonett and Price did, it adds a row won and a row lost.

    That keeps the interval sound when few verdicts differ.
    """
    gains = new.astype(np.float64) - old
    found = mean_of(np.append(gains, [1, -1]), None if groups is None else np.append(groups, [-1, -2]))
    assert found is not None
    return Difference(float(gains.mean()), max(found.low, -1), min(found.high, 1))
