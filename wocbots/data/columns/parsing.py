"""Parsing a frame into cells, the way training read each column.

A cell that can be read alone is read the same beside any other rows.
"""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from wocbots.data.arrays import Floats
from wocbots.data.cells import Categories, Cells
from wocbots.data.columns.categories import parse_categories
from wocbots.data.columns.column import Column
from wocbots.data.columns.days import SECONDS_A_DAY
from wocbots.data.columns.inference import infer_column, orders_shown
from wocbots.data.columns.notation.dates import days_since_1970, read_dates, unclear_century
from wocbots.data.columns.notation.numerals import (
    OTHER_MARK,
    WHICH_MARK,
    read_numbers,
    read_two_ways,
    scale_percentages,
)
from wocbots.data.columns.notation.times import read_times
from wocbots.data.distinct import figures, holds_numbers
from wocbots.data.headers import find_column
from wocbots.data.spelling import truth

_CORRECT_IT = "Correct the cell, or empty it if the value is unknown."
_NO_TIME = (
    "which is not a time or a duration. Write it as 14:30:00 or 1d 2h 30m, or empty it if it is unknown."
)
_WHICH_CENTURY = "which may be in the 1900s or the 2000s. Write the year with four digits."


def parse(frame: pd.DataFrame, columns: Sequence[Column]) -> dict[str, Cells]:
    """Parse the columns. A decimal mark or date order given when the frame was read overrules the stored one."""
    return {column.name: parse_column(frame, column, columns) for column in columns}


def parse_column(frame: pd.DataFrame, column: Column, beside: Collection[Column] = ()) -> Cells:
    """Parse one column. If training saw no order of day and month, the dates `beside` it may show one."""
    cells = frame[find_column(frame, column.name)]
    match column.kind:
        case "number":
            return _parse_numbers(cells, column)
        case "date":
            return _parse_dates(cells, column, lambda: _order_in(frame, column, beside))
        case "time":
            return _parse_times(cells)
        case "category":
            return parse_categories(cells, column)


def parse_floats(frame: pd.DataFrame, column: Column) -> Floats:
    """Parse one column of numbers, dates or times."""
    cells = parse_column(frame, column)
    assert not isinstance(cells, Categories)
    return cells


def infer_numbers(frame: pd.DataFrame, header: str) -> Floats:
    """Parse a column that must hold numbers, with the decimal mark that its own cells show."""
    column = infer_column(frame, header)
    return parse_floats(frame, column if column.kind == "number" else Column(header, "number"))


def _parse_numbers(cells: "pd.Series[Any]", column: Column) -> Floats:
    if holds_numbers(cells):
        typed = _as_floats(cells)
        if not np.isinf(typed).any():
            return typed
    decimal = cells.attrs.get("decimal", column.decimal)
    values = figures(cells, decimal)
    if _mark_is_in_doubt(cells, column):
        numbers, ambiguous = read_two_ways(values.texts)
        values.refuse(ambiguous, lambda _: WHICH_MARK)
    else:
        numbers = read_numbers(values.texts, decimal)
    if column.matching == "yes/no":
        words = np.isnan(numbers)
        numbers[words] = np.array([truth(text) for text in values.texts[words].tolist()], np.float64)
    values.refuse(np.isnan(numbers), lambda text: _why_no_number(text, decimal, values.texts))
    values.refuse(np.isinf(numbers), lambda _: f"which is not a finite number. {_CORRECT_IT}")
    return values.spread(scale_percentages(numbers, values.texts), np.nan)


def _as_floats(cells: "pd.Series[Any]") -> Floats:
    """Convert typed numbers. Numpy's have no blank but NaN, so they skip a search that is slow for one row."""
    if isinstance(cells.dtype, np.dtype) and cells.dtype != object:
        return cells.to_numpy(np.float64)
    return cells.to_numpy(np.float64, na_value=np.nan)


def _mark_is_in_doubt(cells: "pd.Series[Any]", column: Column) -> bool:
    """Return whether the cells come from a CSV file whose decimal mark may differ from the training file's."""
    if "decimal" in cells.attrs or "delimiter" not in cells.attrs:
        return False
    return column.decimal_unseen or cells.attrs["delimiter"] != column.delimiter


def _why_no_number(text: str, decimal: str, texts: "pd.Index[str]") -> str:
    other = OTHER_MARK[decimal]
    if np.isnan(read_numbers(pd.Index([text]), other)[0]):
        return f"which is not a number. {_CORRECT_IT}"
    if rival := _only_as(texts, read_numbers(texts, decimal), read_numbers(texts, other)):
        return f'but it also holds "{rival}". Write all of its numbers with the same decimal mark.'
    return (
        f'but its decimal mark is "{decimal}". Correct the cell, or pass --decimal "{other}" for this file.'
    )


def _only_as(texts: "pd.Index[str]", this_way: Floats, other_way: Floats) -> str:
    """Return a text that can be read this way and not the other, if there is one."""
    return next(iter(texts[~np.isnan(this_way) & np.isnan(other_way)]), "")[:60]


def _order_in(frame: pd.DataFrame, column: Column, beside: Collection[Column]) -> bool | None:
    """Return whether the column has the day first, by its own dates or else by those beside it."""
    for columns in ([column], [column, *beside]):
        dates = {each.name: frame[find_column(frame, each.name)] for each in columns if each.kind == "date"}
        if (day_first := orders_shown(dates)[column.name]) is not None:
            return day_first
    return None


def _parse_dates(cells: "pd.Series[Any]", column: Column, order_shown: Callable[[], bool | None]) -> Floats:
    if cells.dtype.kind == "M" or isinstance(cells.dtype, pd.PeriodDtype):
        return days_since_1970(cells)
    values = figures(cells)
    day_first = cells.attrs.get("day_first", column.day_first)
    days = read_dates(values.texts, day_first)
    if day_first is None and np.isnan(days).any():
        days = read_dates(values.texts, day_first := order_shown())
    values.refuse(np.isnan(days), lambda text: _why_no_date(text, day_first, values.texts))
    values.refuse(unclear_century(values.texts, days), lambda _: _WHICH_CENTURY)
    return values.spread(days, np.nan)


def _why_no_date(text: str, day_first: bool | None, texts: "pd.Index[str]") -> str:
    if all(np.isnan(read_dates(pd.Index([text]), order)[0]) for order in (True, False)):
        return "which is not a date. Write it as 2024-01-31, or empty it if the date is unknown."
    if day_first is None:
        return "which may have the day or the month first. Pass --day-first or --month-first."
    if rival := _only_as(texts, read_dates(texts, day_first), read_dates(texts, not day_first)):
        return f'but it also holds "{rival}". Write all of its dates in the same order, or as 2024-01-31.'
    stored, other = ("day", "month") if day_first else ("month", "day")
    return f"but its dates have the {stored} first. Correct the cell, or pass --{other}-first for this file."


def _parse_times(cells: "pd.Series[Any]") -> Floats:
    """Parse times and durations as days. A plain number is days too, which is how a spreadsheet stores a time."""
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind == "m":
        return np.asarray(cells.to_numpy() / np.timedelta64(1, "s") / SECONDS_A_DAY)
    values = figures(cells)
    days = read_times(values.texts)
    plain = np.isnan(days) & values.holding(r"^-?[\d.,]+(?:[eE]-\d+)?$")
    days[plain] = read_numbers(values.texts[plain].str.replace(",", "."), ".")
    values.refuse(~np.isfinite(days), lambda _: _NO_TIME)
    return values.spread(days, np.nan)
