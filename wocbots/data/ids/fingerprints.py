"""Hashes of rows, to recognise a row without its cells and to order rows without revealing the caller's order."""

from collections.abc import Sequence

import numpy as np
from pandas import factorize
from pandas.util import hash_array

from wocbots.data.arrays import Bools, Floats, Ints
from wocbots.data.cells import Categories, Cells, Table

FEWEST_KINDS = 30
FEWEST_KINDS_OF_A_LABEL = 3
MOST_DISAGREEMENT = 0.1  # among copies' labels, as a share of that among any rows'
_LOW_BYTES = np.array([256**count - 1 for count in range(9)], np.uint64)


def fingerprints(table: Table, ids: Sequence[str], rows: int) -> Ints:
    """Return a hash of each row's cells, and of its id if there are ids."""
    prints = hash_array(np.array(ids, object)) if ids else np.zeros(rows, np.uint64)
    for cells in table.values():
        prints = hash_array(prints ^ _hashes(cells))
    return prints


def kinds_of_rows(table: Table) -> Ints:
    """Number the distinct rows from 0, in order of first appearance. Rows with the same cells share a number."""
    return factorize(fingerprints(table, (), len(next(iter(table.values())))))[0]


def are_copies(kinds: Ints, labels: Bools, counts: Floats) -> bool:
    """Return whether the rows of one kind are copies of one case, as in a table that was oversampled.

    Rows may also be alike by chance, where columns have few values. Their labels then often disagree, or
    there are few kinds. `counts` says how many cases each row stands for.
    """
    totals, yes = np.bincount(kinds, counts), np.bincount(kinds, counts * labels)
    rate, several = (yes / totals).mean(), totals >= 2
    if len(totals) < FEWEST_KINDS or min((yes > 0).sum(), (yes < totals).sum()) < FEWEST_KINDS_OF_A_LABEL:
        return False
    yes, totals = yes[several], totals[several]
    disagreement = (yes * (totals - yes) / (totals * (totals - 1))).sum()
    return bool(disagreement <= MOST_DISAGREEMENT * rate * (1 - rate) * len(totals))


def _hashes(cells: Cells) -> Ints:
    if isinstance(cells, Categories):
        return hash_array(np.array([*cells.names, ""], object))[cells.codes]
    # The last bits are dropped, since libraries can differ in them when they read a number.
    return hash_array((np.where(np.isnan(cells), np.pi, cells + 0.0).view(np.uint64) + 2**19) >> 20)


def hashed_order(ids: Sequence[str], columns: Sequence[Cells] = ()) -> Ints:
    """Return the rows in the order of their ids' hashes, and an id's rows in that of their cells' hashes.

    Rows that agree in both keep their order. The order is not random, so that a retry gets the same one.
    """
    order = (hashes := _text_hashes(ids)).argsort()
    if np.diff(hashes[order]).all():
        return order
    mixed = hashes
    for cells in columns:
        values = _text_hashes((*cells.names, ""))[cells.codes] if isinstance(cells, Categories) else cells
        mixed = hash_array(mixed ^ hash_array(values))
    return np.lexsort((mixed, hashes))


def _text_hashes(texts: Sequence[str]) -> Ints:
    """Hash the texts' UTF-8 eight bytes at a time, in a third of the time that a call for each text would take."""
    data = "\0".join(texts).encode() + bytes(8)
    if len(ends := np.flatnonzero(np.frombuffer(data, np.uint8) == 0)[:-7]) > len(texts) > 0:
        return _text_hashes([each.replace("\0", "\uffff") for each in texts])
    words: Ints = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))  # one starts at each byte
    starts, hashes = np.append(0, ends[:-1] + 1), np.zeros(len(ends), np.uint64)
    while (left := ends - starts).any():
        mixed = hash_array(hashes ^ (words[starts] & _LOW_BYTES.take(left, mode="clip")))
        hashes, starts = np.where(left, mixed, hashes), np.minimum(starts + 8, ends)
    return hashes[: len(texts)]
