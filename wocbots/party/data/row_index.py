"""Finding the row of a party's table that answers for an id, at a given time if the rows are dated."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from wocbots.data.arrays import Floats, Ints
from wocbots.data.columns.days import now
from wocbots.data.headers import source_of
from wocbots.data.ids.canonical import read_ids, require_no_blank, require_unique
from wocbots.data.ids.places import IdPlaces
from wocbots.data.labels.sampling import read_times, time_column_of
from wocbots.errors import InputError


@dataclass(frozen=True)
class Dating:
    """The column that says from when a row is known, and for how many days the row then holds."""

    column: str
    max_age: float | None = None

    def __post_init__(self) -> None:
        if self.max_age is not None and not self.max_age >= 0:
            raise InputError(f"--max-age takes a number of days, zero or more, not {self.max_age:g}.")


class RowIndex:
    """One row for each id, which holds at all times."""

    def __init__(self, ids: Sequence[str]) -> None:
        self._places = IdPlaces(ids)
        self.numbers = self._places.by_id

    def places(self, ids: Sequence[str], times: Floats | None = None) -> Ints:
        """Return the row that answers for each id, or -1 for none."""
        return self._places.find(ids)

    def latest(self, ids: Sequence[str], times: Floats | float | None = None) -> Ints:
        """Return each id's latest row, however old it is."""
        return self.places(ids)

    def latest_rows(self, until: float | None = None) -> Ints:
        """Return the latest row of each id that has one by that time."""
        return np.arange(len(self.numbers))

    def counts(self) -> tuple[int, int]:
        """Return the numbers of ids and of rows, up to now."""
        return len(self.numbers), len(self.numbers)

    def past_rows(self) -> Ints:
        """Return the rows that are not dated after now, in the table's order."""
        return np.arange(len(self.numbers))

    def ids_of(self, rows: Ints) -> list[str]:
        ids = list(self.numbers)
        return [ids[row] for row in rows.tolist()]

    def same_rows(self, other: Self, rows: Ints) -> Ints:
        """Return the row with the same id, and any time, as each of these rows of another copy, or -1 for none."""
        return self.places(other.ids_of(rows))

    def has_lapsed(self, times: Floats | None = None) -> bool:
        """Return whether at any of these times there are earlier rows, and all are too old to answer."""
        return False


class DatedRowIndex(RowIndex):
    """Several rows for an id, of which the latest one at or before the time asked answers. No time means now."""

    def __init__(self, ids: Sequence[str], times: Floats, max_age: float | None) -> None:
        self._ids = list(dict.fromkeys(ids))
        super().__init__(self._ids)
        self.times = times
        self._max_age = np.inf if max_age is None else max_age
        self._owners = super().places(ids)
        self._moments, ranks = np.unique(times, return_inverse=True)
        keys = self._owners * len(self._moments) + ranks
        self._order = np.argsort(keys, kind="stable")
        self._keys = keys[self._order]

    def places(self, ids: Sequence[str], times: Floats | None = None) -> Ints:
        rows = self.latest(ids, asked := now() if times is None else times)
        return np.where(asked - self.times[rows] <= self._max_age, rows, -1)

    def latest(self, ids: Sequence[str], times: Floats | float | None = None) -> Ints:
        """Return each id's latest row. No row answers for a time that is NaN."""
        return self._latest_of(super().places(ids), now() if times is None else times)

    def latest_rows(self, until: float | None = None) -> Ints:
        until = now() if until is None else until
        return self._latest_of(pd.unique(self._owners[self.times <= until]), until)

    def ids_of(self, rows: Ints) -> list[str]:
        return [self._ids[each] for each in self._owners[rows].tolist()]

    def counts(self) -> tuple[int, int]:
        return len(pd.unique(past := self._owners[self.past_rows()])), len(past)

    def past_rows(self) -> Ints:
        return np.flatnonzero(self.times <= now())

    def same_rows(self, other: Self, rows: Ints) -> Ints:
        found = self.latest(other.ids_of(rows), times := other.times[rows])
        return np.where(self.times[found] == times, found, -1)

    def has_lapsed(self, times: Floats | None = None) -> bool:
        asked = np.array([now()]) if times is None else times
        newest = self._moments.searchsorted(asked, "right") - 1
        return bool(((newest >= 0) & (asked - self._moments[newest] > self._max_age)).any())

    def repeats(self) -> Ints:
        """Return the pairs of rows that have the same id and time, shaped (pairs, 2)."""
        firsts = np.flatnonzero(np.diff(self._keys) == 0)
        return np.column_stack([self._order[firsts], self._order[firsts + 1]])

    def _latest_of(self, owners: Ints, asked: Floats | float) -> Ints:
        ranks = self._moments.searchsorted(asked, "right") - 1
        rows = self._order[self._keys.searchsorted(owners * len(self._moments) + ranks, "right") - 1]
        return np.where((self._owners[rows] == owners) & (self.times[rows] <= asked), rows, -1)


def index_rows(frame: pd.DataFrame, id_column: str, dating: Dating | None) -> RowIndex:
    ids, source = read_ids(frame, id_column), source_of(frame)
    require_no_blank(ids, source)
    if dating:
        return _index_dated(frame, ids, dating)
    index = RowIndex(ids)
    if len(index.numbers) < len(ids):
        require_unique(ids, source, "If an id has a row for each date, name the dates with --time.")
    return index


def _index_dated(frame: pd.DataFrame, ids: list[str], dating: Dating) -> DatedRowIndex:
    column = time_column_of(frame, dating.column)
    if column.kind != "date":
        raise InputError(
            f'A party\'s --time must name dates, such as 2024-01-31, but "{column.name}" holds numbers.'
        )
    index = DatedRowIndex(ids, read_times(frame, column), dating.max_age)
    for first, second in index.repeats()[:1]:
        raise InputError(
            f'In {source_of(frame)}, rows {first + 1} and {second + 1} are both of id "{ids[first]}" with '
            f'the same "{dating.column}". Keep one, or add the time of day.'
        )
    return index
