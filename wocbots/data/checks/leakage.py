"""Finding a column that gives the label away, as one recorded after the outcome does."""

import numpy as np

from wocbots.data.arrays import Bools, Floats
from wocbots.data.cells import Categories, Cells, Table, blanks

TOO_GOOD = 0.995  # the ROC AUC of one column alone
FEWEST_OF_A_LABEL = 20  # with fewer, an honest column may be that good by luck


def leaking_columns(table: Table, labels: Bools) -> list[str]:
    if min(labels.sum(), (~labels).sum()) < FEWEST_OF_A_LABEL:
        return []
    return [name for name, cells in table.items() if _best_auc(cells, labels) >= TOO_GOOD]


def _best_auc(cells: Cells, labels: Bools) -> float:
    if isinstance(cells, Categories):
        return _auc(_rate_among_the_others(cells, labels), labels)
    filled = np.where(blanks(cells), np.nanmin(cells, initial=0) - 1, cells)
    return max(0.5 + abs(_auc(each, labels) - 0.5) for each in (filled, blanks(cells).astype(float)))


def _auc(values: Floats, labels: Bools) -> float:
    """Return the ROC AUC. With scikit-learn's function, this check took a fifth of a whole fit."""
    yes, no = np.sort(values[labels]), np.sort(values[~labels])
    return float((np.searchsorted(no, yes, "left") + np.searchsorted(no, yes, "right")).mean() / 2 / len(no))


def _rate_among_the_others(cells: Categories, labels: Bools) -> Floats:
    """Return the share of positives among the other rows of each row's category."""
    codes = cells.codes + 1
    return (np.bincount(codes, labels)[codes] - labels + labels.mean()) / np.bincount(codes)[codes]
