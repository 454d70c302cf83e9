"""An order for rows that says nothing of the caller's own order, which may follow the labels."""

from collections.abc import Iterable, Sequence
from zlib import crc32

import numpy as np
from pandas.util import hash_array

from wocbots.data.arrays import Ints
from wocbots.data.cells import Categories, Cells


def hashed_order(ids: Sequence[str], columns: Iterable[Cells] = ()) -> Ints:
    """Return the rows in the order of their ids' hashes, and an id's rows in that of their cells' hashes.

    Rows that agree in both keep their order. The order is not random, so that a retry gets the same one.
    """
    hashes, rows = _crcs(ids), np.arange(len(ids))
    order = (hashes * len(ids) + rows).argsort()
    if np.diff(hashes[order]).all():
        return order
    mixed = hash_array(hashes)
    for cells in columns:
        values = _crcs((*cells.names, ""))[cells.codes] if isinstance(cells, Categories) else cells
        mixed = hash_array(mixed ^ hash_array(values))
    return np.lexsort((mixed, hashes))


def _crcs(texts: Sequence[str]) -> Ints:
    return np.fromiter(map(crc32, map(str.encode, texts)), np.int64, len(texts))
