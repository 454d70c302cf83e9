"""Working out, at training, how each column is read and which are of no use."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from wocbots.data.columns.categories import category_column
from wocbots.data.columns.column import Column, Kind
from wocbots.data.columns.kinds import kind_of, sample
from wocbots.data.columns.notation.dates import needs_order, read_dates
from wocbots.data.columns.notation.numerals import MARKS, WHICH_MARK, read_numbers, read_two_ways
from wocbots.data.columns.screening import why_useless
from wocbots.data.distinct import Distinct, distinct, figures, holds_numbers
from wocbots.data.headers import find_column, source_of
from wocbots.data.limits import check_columns
from wocbots.data.spelling import truth
from wocbots.logs import with_progress

Finding = TypeVar("Finding")

THOUSANDS = r"^-?[1-9]\d{0,2}\.\d{3}$"


def choose_columns(
    frame: pd.DataFrame, names: Sequence[str], *, keep_all: bool = False, dates: Iterable[str] = ()
) -> tuple[list[Column], dict[str, str]]:
    """Return the usable columns among `names`, and why each other one is left out. `keep_all` leaves out none.

    A kind that the user stated is in the frame's `attrs["kinds"]`, by the column's name.
    Any other of `dates` is a date.
    """
    check_columns(len(names), source_of(frame))
    table = {str(header): frame[header] for header in (find_column(frame, name) for name in names)}
    given: dict[str, Kind] = {**dict.fromkeys(dates, "date"), **frame.attrs.get("kinds", {})}
    stated = {find_column(frame, name): kind for name, kind in given.items()}
    values = {name: cache(partial(figures, cells)) for name, cells in table.items()}
    kinds = {
        name: stated.get(name) or kind_of(table[name], values[name])
        for name in with_progress("finding columns' kinds", table)
    }
    screened = [] if keep_all else [name for name in table if name not in stated]
    left_out = {
        name: reason for name in screened if (reason := why_useless(table[name], kinds[name], values[name]))
    }
    kept = [name for name in table if name not in left_out]
    numbers, categories, dates, times = (
        {name: table[name] for name in kept if kinds[name] == kind}
        for kind in ("number", "category", "date", "time")
    )
    columns = {name: category_column(name, cells) for name, cells in categories.items()}
    columns |= {name: Column(name, "time") for name in times}
    columns |= _number_columns(numbers, values, frame.attrs.get("decimal"))
    columns |= _date_columns(dates, frame.attrs.get("day_first"))
    return [columns[name] for name in kept], left_out


def _number_columns(
    table: dict[str, "pd.Series[Any]"], found: Mapping[str, Callable[[], Distinct]], given: str | None
) -> dict[str, Column]:
    written = {
        name: found[name]() if isinstance(cells.dtype, pd.StringDtype) else _text_cells(cells)
        for name, cells in table.items()
        if not holds_numbers(cells)
    }
    shown = {name: _decimal_shown(values) for name, values in written.items()}
    shared = _agreed(shown.values())
    marks = {name: given or shown[name] or shared for name in written}
    typed = {name: Column(name, "number") for name in table}
    columns = typed | {name: _number_column(name, values, marks[name]) for name, values in written.items()}
    flags = [name for name, cells in table.items() if _are_flags(cells, written.get(name))]
    return columns | {name: replace(columns[name], matching="yes/no") for name in flags}


def _are_flags(cells: "pd.Series[Any]", written: Distinct | None) -> bool:
    """Return whether the numbers are all 0 or 1, so that a later False or True means the same."""
    if written is None:
        return bool(np.isin(cells.dropna().to_numpy(np.float64), (0, 1)).all())
    texts = (written if written.filled else distinct(cells)).texts
    return all(truth(texts[place]) is not None for place in range(len(texts)))


def _number_column(name: str, values: Distinct, known: str | None) -> Column:
    decimal = known or _default_decimal(values)
    if (delimiter := values.cells.attrs.get("delimiter")) is None:
        return Column(name, "number", decimal, ";" if decimal == "," else ",")
    return Column(name, "number", decimal, delimiter, not known and not values.holding("[.,]").any())


def _decimal_shown(values: Distinct) -> str | None:
    """Return the decimal mark under which more of the texts are numbers, or None for a tie."""
    taken = sample(len(values.texts))
    if values.are_plain:  # then only a point before three digits can also be read as thousands
        return "." if (values.holding(r"\.") & ~values.holding(THOUSANDS))[taken].any() else None
    texts = values.texts[taken]
    point, comma = (np.sum(~np.isnan(read_numbers(texts, mark))) for mark in MARKS)
    return None if point == comma else "." if point > comma else ","


def _default_decimal(values: Distinct) -> str:
    """Return the point, but refuse a doubtful number. Countries with a decimal comma save CSV with semicolons."""
    doubtful = values.holding("[.,]" if values.cells.attrs.get("delimiter") == ";" else ",")
    if doubtful.any():
        values.refuse(doubtful & read_two_ways(values.texts)[1], lambda _: WHICH_MARK)
    return "."


def orders_shown(table: Mapping[str, "pd.Series[Any]"]) -> dict[str, bool | None]:
    """Return whether each column of dates has the day first, by its own values or else by the others'."""
    shown = {name: _order_shown(_text_cells(cells).texts) for name, cells in table.items()}
    shared = _agreed(shown.values())
    return {name: shared if own is None else own for name, own in shown.items()}


def _date_columns(table: dict[str, "pd.Series[Any]"], given: bool | None) -> dict[str, Column]:
    """Return the date columns. If no value shows their order, parsing refuses the first date that needs one."""
    orders = orders_shown(table)
    return {name: Column(name, "date", day_first=orders[name] if given is None else given) for name in table}


def _order_shown(texts: "pd.Index[str]") -> bool | None:
    """Return whether more of the texts are dates with the day first than with the month first, or None for a tie."""
    ordered = texts[needs_order(texts)]
    ordered = ordered[sample(len(ordered))]
    day_first, month_first = (np.sum(~np.isnan(read_dates(ordered, order))) for order in (True, False))
    return None if day_first == month_first else bool(day_first > month_first)


def _text_cells(cells: "pd.Series[Any]") -> Distinct:
    """Return the cells that are text. Typed cells say nothing about how the others are spelled."""
    if holds_numbers(cells) or cells.dtype.kind in "mM":
        return distinct(cells.iloc[:0])
    if isinstance(cells.dtype, pd.StringDtype):
        return figures(cells)
    return figures(cells[np.array([isinstance(cell, str) for cell in cells], bool)])


def _agreed(findings: Iterable[Finding | None]) -> Finding | None:
    """Return the finding that all columns with a finding agree on, or else None."""
    found = set(findings) - {None}
    return found.pop() if len(found) == 1 else None
