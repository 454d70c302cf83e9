"""Finding the places of many ids at once."""

from collections.abc import Collection, Sequence
from itertools import repeat

import numpy as np
import pandas as pd

from wocbots.data.arrays import Ints

MANY = 1000  # from this many ids on, they are looked up by their hashes
SHARE_FOR_HASHING = 0.25  # finding this share of the ids one by one takes about as long as hashing them all


class IdPlaces:
    """The place of each id in a list, found through a table of hashes when many ids are asked for.

    A big dict of text misses the processor's cache several times for each id, and a table of hashes once.
    A hash has 64 bits, like a party's tag, so an unknown id is mistaken for a known one just as seldom.
    """

    def __init__(self, ids: Sequence[str] = ()) -> None:
        self.by_id = dict(zip(ids, range(len(ids)), strict=True))
        self._hashes = _hashes_of(())  # of the ids that were known at the last hashing
        self._found_one_by_one = 0

    def find(self, ids: Sequence[str]) -> Ints:
        """Return each id's place, or -1 for an unknown id."""
        if len(ids) < MANY:
            return self._one_by_one(ids)
        if self._found_one_by_one > SHARE_FOR_HASHING * len(self.by_id):
            self._hash_all()
        places: Ints = (hashes := self._hashes).get_indexer(_hashes_of(ids))
        if len(hashes) < len(self.by_id):
            rest = np.flatnonzero(places < 0)
            places[rest] = self._one_by_one([ids[row] for row in rest.tolist()])
            self._found_one_by_one += int((places[rest] >= 0).sum())
        return places

    def find_or_add(self, ids: Sequence[str]) -> Ints:
        """Return each id's place, giving a new id the next free one."""
        places = self.find(ids)
        for row in (places < 0).nonzero()[0].tolist():
            places[row] = self.by_id.setdefault(ids[row], len(self.by_id))
        return places

    def _one_by_one(self, ids: Sequence[str]) -> Ints:
        return np.fromiter(map(self.by_id.get, ids, repeat(-1)), np.int64, len(ids))

    def _hash_all(self) -> None:
        self._found_one_by_one, hashes = 0, _hashes_of(self.by_id)
        if hashes.is_unique:  # asking also builds its table, before another thread can see it
            self._hashes = hashes


def _hashes_of(ids: Collection[str]) -> "pd.Index[int]":
    r"""Hash each id's UTF-8. Python hashes text as it lies in memory, where "10" and "\u3031" are the same bytes."""
    spelled = ids if "".join(ids).isascii() else (each.encode(errors="surrogatepass") for each in ids)
    return pd.Index(np.fromiter(map(hash, spelled), np.int64, len(ids)), dtype="int64", copy=False)
