"""Drift over rows that come a few at a time, and so are too few for any one request to be checked.

A column is compared with the training rows in blocks of consecutive rows, and has drifted when two blocks in a row
differ. A busy service checks millions of blocks in a year, so chance fails one now and then, but hardly ever two.
"""

from collections import deque
from collections.abc import Mapping, Sequence
from math import nan

import numpy as np

from wocbots.data.cells import Categories, Cells, Table
from wocbots.data.checks.drift import DRIFT, LOG_FACTOR, Profile, difference, log_factor, rescaled

BLOCKS = (25, 75)  # rows; a small block finds a gross change soon, and a large one finds a milder change
SPARSE = 0.3  # a column with a smaller share of nonzero numbers has too few of them in a block
LAST_NONZERO = 8  # so its units are judged by this many of its latest nonzero numbers


class RecentRows:
    """The last rows of one stream of requests, without their ids or any rare category's name."""

    def __init__(self, profiles: Mapping[str, Profile]) -> None:
        self.drifted: Mapping[str, str] = {}  # how, by column. It is replaced, and never changed in place.
        self._columns = {name: _RecentCells(profiles[name], place) for place, name in enumerate(profiles)}
        self._asked: deque[int] = deque(maxlen=max(BLOCKS))

    def add(self, table: Table, ids: Sequence[str], rows: int) -> None:
        """Take a few rows. An id that was just asked about is passed over, as a retry or a health check would be."""
        new = [row for row in range(rows) if not (ids and ids[row]) or self._is_new(ids[row])]
        for name, cells in table.items():
            if (column := self._columns.get(name)) and column.add(cells, new):
                self.drifted = {name: each.how for name, each in self._columns.items() if each.how}

    def _is_new(self, row_id: str) -> bool:
        if is_new := (digest := hash(row_id)) not in self._asked:
            self._asked.append(digest)
        return is_new


class _RecentCells:
    def __init__(self, profile: Profile, place: int) -> None:
        self.how = ""  # the column differs from the training rows, if it does
        self._profile = profile
        self._codes = {name: code for code, name in enumerate(profile.shares)}
        self._values: deque[float] = deque(maxlen=max(BLOCKS))
        # Each column starts at another count, so that no request ends the blocks of them all.
        self._count = place
        self._found = dict.fromkeys(BLOCKS, ("", ""))  # in the last two blocks of each size
        self._nonzero: deque[float] = deque(maxlen=LAST_NONZERO)
        self._rescaled = ""

    def add(self, cells: Cells, rows: Sequence[int]) -> bool:
        """Take the cells of these rows, and return whether `how` has changed."""
        before = self.how
        for row in rows:
            self._values.append(
                value := self._code(cells, row) if isinstance(cells, Categories) else cells[row]
            )
            self._count += 1
            if 0 < self._profile.nonzero < SPARSE and abs(value) > 0:
                self._check_units(value)
            for size in BLOCKS:
                if self._count % size == 0 and len(self._values) >= size:
                    self._check(size, isinstance(cells, Categories))
        return self.how != before

    def _code(self, cells: Categories, row: int) -> float:
        """Return the cell's place among the common categories. All the others share the place after those."""
        code = cells.codes[row]
        return nan if code < 0 else self._codes.get(cells.names[code], len(self._codes))

    def _check(self, size: int, are_categories: bool) -> None:
        values = np.array(self._values, np.float64)[-size:]
        block: Cells = values
        if are_categories:
            block = Categories((*self._codes, ""), np.where(np.isnan(values), -1, values).astype(int))
        self._found[size] = self._found[size][1], difference(self._profile, block, DRIFT)
        self._conclude()

    def _check_units(self, number: float) -> None:
        self._nonzero.append(number)
        factor = log_factor(self._profile, np.array(self._nonzero))
        self._rescaled = rescaled(factor) if abs(factor) >= LOG_FACTOR else ""
        self._conclude()

    def _conclude(self) -> None:
        twice = (last for first, last in reversed(self._found.values()) if first and last)
        self.how = next(twice, self._rescaled)
