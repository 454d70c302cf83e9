"""A number for each row, by which a training row can be known again without keeping its cells."""

from collections.abc import Sequence

import numpy as np
from pandas.util import hash_array

from wocbots.arrays import Ints
from wocbots.tables.cells import Categories, Cells, Table


def fingerprints(table: Table, ids: Sequence[str], rows: int) -> Ints:
    """From the cells or, where parties hold those, from the ids."""
    prints = np.zeros(rows, np.uint64) if table else hash_array(np.array(ids, object))
    for cells in table.values():
        prints = hash_array(prints ^ _hashes(cells))
    return prints


def _hashes(cells: Cells) -> Ints:
    if isinstance(cells, Categories):
        return hash_array(np.array([*cells.names, ""], object))[cells.codes]
    # Rounded, since libraries can differ in the last bit of a number that they read.
    return hash_array(np.nan_to_num(cells.astype(np.float32), nan=np.pi))
