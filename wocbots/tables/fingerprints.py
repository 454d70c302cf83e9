"""A number for each row, by which it can be known again without keeping its cells."""

from collections.abc import Sequence

import numpy as np
from pandas.util import hash_array

from wocbots.tables.arrays import Bools, Ints
from wocbots.tables.cells import Categories, Cells, Table

FEWEST_ORIGINALS = 15  # of each label


def fingerprints(table: Table, ids: Sequence[str], rows: int) -> Ints:
    """From the ids, if there are any, and the cells."""
    prints = hash_array(np.array(ids, object)) if ids else np.zeros(rows, np.uint64)
    for cells in table.values():
        prints = hash_array(prints ^ _hashes(cells))
    return prints


def originals(table: Table, labels: Bools) -> Ints:
    """For each row, the first row that it is a copy of, as in a table that was oversampled.

    Rows may also be alike by chance, where columns have few values. Their labels then disagree, or
    there are few distinct rows, and each row counts as its own original.
    """
    _, first, kinds = np.unique(fingerprints(table, (), len(labels)), return_index=True, return_inverse=True)
    copies, source = len(labels) - len(first), first[kinds]
    enough = min(labels[first].sum(), (~labels[first]).sum()) >= FEWEST_ORIGINALS
    copied = enough and (labels[source] != labels).sum() <= 0.02 * copies
    return np.where(copied & (labels[source] == labels), source, np.arange(len(labels)))


def _hashes(cells: Cells) -> Ints:
    if isinstance(cells, Categories):
        return hash_array(np.array([*cells.names, ""], object))[cells.codes]
    # The last bits are dropped, since libraries can differ in them when they read a number.
    return hash_array((np.where(np.isnan(cells), np.pi, cells + 0.0).view(np.uint64) + 2**19) >> 20)
