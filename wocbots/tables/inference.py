"""Working out, at training, how each column is read and which are of no use."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from wocbots.arrays import Bools
from wocbots.errors import LimitError
from wocbots.tables.columns import Column, Kind
from wocbots.tables.dates import needs_order, read_dates
from wocbots.tables.distinct import Distinct, distinct, holds_numbers
from wocbots.tables.headers import find_column, source_of
from wocbots.tables.limits import MAX_CATEGORIES, MAX_COLUMNS
from wocbots.tables.numerals import MARKS, read_numbers
from wocbots.tables.options import AUTOMATIC, ReadOptions
from wocbots.tables.screening import why_useless

# With this share of its distinct values readable, a column is numbers or dates and the rest are mistakes
# to report. Below it, as in 0, 1, 2, 3+, the values are categories.
_MOSTLY = 0.9
_SAMPLE = 2000


def choose_columns(
    frame: pd.DataFrame, names: Sequence[str], options: ReadOptions = AUTOMATIC, *, keep_all: bool = False
) -> tuple[list[Column], dict[str, str]]:
    """The usable columns among `names`, and why each of the others is left out. `keep_all` leaves out none."""
    if len(names) > MAX_COLUMNS:
        raise LimitError(f"{source_of(frame)} has {len(names):,} columns; the limit is {MAX_COLUMNS:,}.")
    table = {str(header): frame[header] for header in (find_column(frame, name) for name in names)}
    kinds = {name: _kind_of(cells) for name, cells in table.items()}
    reasons = {} if keep_all else {name: why_useless(cells, kinds[name]) for name, cells in table.items()}
    left_out = {name: reason for name, reason in reasons.items() if reason}
    kept = {name: cells for name, cells in table.items() if name not in left_out}
    numbers, dates, categories = (
        {name: _written(cells) for name, cells in kept.items() if kinds[name] == kind}
        for kind in ("number", "date", "category")
    )
    columns = (
        _number_columns(numbers, options.decimal or frame.attrs.get("decimal"))
        | _date_columns(
            dates, frame.attrs.get("day_first") if options.day_first is None else options.day_first
        )
        | {name: _category_column(name, values) for name, values in categories.items()}
    )
    return [columns[name] for name in kept], left_out


def _kind_of(cells: "pd.Series[Any]") -> Kind:
    if holds_numbers(cells) and cells.notna().any():
        return "number"
    if cells.dtype.kind == "M" and cells.notna().any():
        return "date"
    texts = _sample(distinct(cells))
    if _mostly(_numbers(texts, ".") | _numbers(texts, ",")):
        return "number"
    return "date" if _mostly(_dates(texts, True) | _dates(texts, False)) else "category"


def _number_columns(table: dict[str, Distinct], given: str | None) -> dict[str, Column]:
    shown = {name: _decimal_shown(values) for name, values in table.items()}
    shared = _sole(shown.values())
    return {
        name: Column(
            name,
            "number",
            decimal=given or shown[name] or shared or _decimal_unshown(values),
            percent=bool(values.texts.str.contains("%", regex=False).any()),
        )
        for name, values in table.items()
    }


def _decimal_shown(values: Distinct) -> str | None:
    """The mark under which more of the texts are numbers."""
    point, comma = (_numbers(_sample(values), mark).sum() for mark in MARKS)
    return None if point == comma else "." if point > comma else ","


def _decimal_unshown(values: Distinct) -> str:
    """The point, unless a comma may well be meant: semicolons are how decimal-comma countries save CSV."""
    doubtful = "[.,]" if values.cells.attrs.get("delimiter") == ";" else ","
    marked = np.asarray(values.texts.str.contains(doubtful), bool)
    two_ways = np.zeros_like(marked)
    two_ways[marked] = _numbers(values.texts[marked], ".") & _numbers(values.texts[marked], ",")
    values.refuse(
        two_ways, lambda _: 'which may be thousands or a fraction. Pass --decimal "." or --decimal ",".'
    )
    return "."


def _date_columns(table: dict[str, Distinct], given: bool | None) -> dict[str, Column]:
    """An order that nothing shows stays None, and parsing refuses the first date that needs one."""
    shown = {name: _order_shown(values) for name, values in table.items()}
    shared = _sole(shown.values())
    return {
        name: Column(name, "date", day_first=next((o for o in (given, own, shared) if o is not None), None))
        for name, own in shown.items()
    }


def _order_shown(values: Distinct) -> bool | None:
    """The order under which more of the texts are dates."""
    texts = _sample(replace(values, texts=values.texts[needs_order(values.texts)]))
    day_first, month_first = _dates(texts, True).sum(), _dates(texts, False).sum()
    return None if day_first == month_first else bool(day_first > month_first)


def _category_column(name: str, values: Distinct) -> Column:
    if len(values.texts) > MAX_CATEGORIES:
        raise LimitError(
            f'Column "{name}" of {source_of(values.cells)} has {len(values.texts):,} categories; '
            f"the limit is {MAX_CATEGORIES:,}. Group them, or leave the column out."
        )
    return Column(name, "category")


def _written(cells: "pd.Series[Any]") -> Distinct:
    """The cells that are text. Typed ones say nothing about how the others are spelled."""
    if holds_numbers(cells) or cells.dtype.kind == "M":
        return distinct(cells.iloc[:0])
    if isinstance(cells.dtype, pd.StringDtype):
        return distinct(cells)
    return distinct(cells[np.array([isinstance(cell, str) for cell in cells], bool)])


def _sample(values: Distinct) -> "pd.Index[str]":
    return values.texts[:: len(values.texts) // _SAMPLE + 1]


def _numbers(texts: "pd.Index[str]", decimal: str) -> Bools:
    return ~np.isnan(read_numbers(texts, decimal))


def _dates(texts: "pd.Index[str]", day_first: bool) -> Bools:
    return ~np.isnan(read_dates(texts, day_first))


def _mostly(readable: Bools) -> bool:
    return bool(len(readable) and readable.mean() >= _MOSTLY)


def _sole(findings: Iterable[Any]) -> Any:
    """What the columns agree on, among those that show anything."""
    found = set(findings) - {None}
    return found.pop() if len(found) == 1 else None
