"""A few rows of plain Python values, read with no data frame, which would cost more than all the rest of a round.

Text is still read by `parse`, whose results are cached, so the two ways of reading can't disagree.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pandas as pd

from wocbots.data.cells import Categories, Cells
from wocbots.data.columns.column import Column
from wocbots.data.columns.parsing import parse
from wocbots.data.ids.canonical import EXACT_INTEGERS, has_lost_digits, read_id
from wocbots.errors import InputError

FEW = 8
LONGEST_REMEMBERED = 200


def parse_few(cells: Sequence[object], column: Column) -> Cells:
    """Parse a few cells. A wrong or unusual one raises InputError, so that the caller falls back on `parse`."""
    values = [_value(cell, column) for cell in cells]
    if column.kind != "category":
        return np.array([np.nan if each is None else each for each in values], np.float64)
    names = sorted({str(each) for each in values if each is not None})
    codes = [-1 if each is None else names.index(str(each)) for each in values]
    return Categories(tuple(names), np.array(codes))


def read_few_ids(cells: Sequence[object]) -> list[str]:
    if any(map(has_lost_digits, cells)):
        raise InputError("These ids need the whole parser.")
    return [read_id(_text(cell)) for cell in cells]


def _value(cell: object, column: Column) -> float | str | None:
    if cell is None or cell is pd.NA or (type(cell) is float and np.isnan(cell)):
        return None
    if (
        column.kind == "number"
        and isinstance(cell, int | float)
        and type(cell) is not bool
        and abs(cell) < 1e300
    ):
        return cell
    return _parsed(_text(cell), column)


def _text(cell: object) -> str:
    if isinstance(cell, str) and len(cell) <= LONGEST_REMEMBERED:
        return cell
    if type(cell) is int or (type(cell) is float and cell.is_integer() and abs(cell) < EXACT_INTEGERS):
        return str(int(cell))
    raise InputError("This cell needs the whole parser.")


@lru_cache(100_000)
def _parsed(text: str, column: Column) -> float | str | None:
    cells = parse(pd.DataFrame({column.name: [text]}, dtype=object), [column])[column.name]
    if isinstance(cells, Categories):
        return cells.names[0] if cells.names else None
    return float(cells[0])
