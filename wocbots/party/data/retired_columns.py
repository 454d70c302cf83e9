"""Columns that a party has dropped or given another type, while earlier models still read them.

Their cells are carried from copy to copy as they last were. A new id has blanks, and an id that leaves takes its cells.
"""

from collections.abc import Callable, Collection

import numpy as np

from wocbots.data.arrays import Ints
from wocbots.data.columns.column import Column
from wocbots.data.columns.inference import infer_column
from wocbots.data.columns.parsing import parse_column
from wocbots.data.headers import match_column
from wocbots.errors import InputError
from wocbots.party.data.row_index import DatedRowIndex, RowIndex
from wocbots.party.data.snapshot import Snapshot

ROLLBACK_DAYS = 7  # for which a column is kept after the last live release has stopped reading it
IN_USE = 0.0  # in place of the time at which a column is deleted

# When each retired column will be deleted, in seconds since 1970.
Retirements = dict[Column, float]


def is_dropped(column: Column, snapshot: Snapshot, shares: Callable[[str], bool]) -> bool:
    return (header := match_column(snapshot.frame, column.name)) is None or not shares(header)


def is_retyped(column: Column, snapshot: Snapshot) -> bool:
    """Return whether the table has another kind of cells under the column's name. Any cell could be a category."""
    try:
        if column.kind == "category":
            return infer_column(snapshot.frame, column.name).kind != "category"
        parse_column(snapshot.frame, column)
    except InputError:
        return True
    return False


def carry(columns: Collection[Column], last: Snapshot, new: Snapshot) -> None:
    """Retire these columns in a new copy, with the cells that the last copy has for the same rows."""
    if columns:
        rows = np.append(_rows_in(last.index, new.index), -1)
        new.cells |= {column: last.cells[column][rows] for column in columns}
        new.retired = frozenset(columns)


def updated(retirements: Retirements, in_use: Collection[Column], now: float) -> Retirements:
    """Return the retirements, given the columns that live releases read. Any whose time has come is left out."""
    times = {
        column: IN_USE if column in in_use else until or now + ROLLBACK_DAYS * 86_400
        for column, until in retirements.items()
    }
    return {column: until for column, until in times.items() if until == IN_USE or now < until}


def _rows_in(last: RowIndex, new: RowIndex) -> Ints:
    """Return, for each row of the new copy, the row of the last copy that answered for its id and time, or -1."""
    if isinstance(new, DatedRowIndex):
        return last.latest(new.ids_of(np.arange(len(new.times))), new.times)
    return last.latest(list(new.numbers))
