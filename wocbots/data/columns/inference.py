"""Working out, at training, how each column is read and which are of no use."""

from collections.abc import Iterable, Mapping, Sequence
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

    The columns in `dates` are dates, unless the user has stated another kind.
    """
    check_columns(len(names), source_of(frame))
    table = {str(header): frame[header] for header in (find_column(frame, name) for name in names)}
    stated: dict[str, Kind] = {find_column(frame, name): "date" for name in dates}
    stated |= stated_kinds(frame)
    columns, left_out = {}, {}
    numbers_as_text: dict[str, Distinct] = {}
    dates_as_text: dict[str, Distinct] = {}
    for name, cells in with_progress("finding columns' kinds", table.items()):
        values = cache(partial(figures, cells))
        kind = stated.get(name) or kind_of(cells, values)
        if not keep_all and name not in stated and (reason := why_useless(cells, kind, values)):
            left_out[name] = reason
        elif kind == "category":
            columns[name] = category_column(name, cells)
        elif kind == "number" and holds_numbers(cells):
            is_flag = np.isin(cells.dropna().to_numpy(np.float64), (0, 1)).all()
            columns[name] = Column(name, kind, matching="yes/no" if is_flag else "")
        elif kind == "time":
            columns[name] = Column(name, kind)
        else:
            written = values() if isinstance(cells.dtype, pd.StringDtype) else _text_cells(cells)
            (numbers_as_text if kind == "number" else dates_as_text)[name] = written
    # How these are written may show only in the other columns.
    marks = _own_or_agreed({name: _decimal_shown(each) for name, each in numbers_as_text.items()})
    for name, mark in marks.items():
        columns[name] = _number_column(table[name], numbers_as_text[name], frame.attrs.get("decimal") or mark)
    orders = _own_or_agreed({name: _order_shown(each) for name, each in dates_as_text.items()})
    for name, order in orders.items():  # with none, parsing refuses the first date that needs one
        columns[name] = Column(name, "date", day_first=frame.attrs.get("day_first", order))
    return [columns[name] for name in table if name in columns], left_out


def stated_kinds(frame: pd.DataFrame) -> dict[str, Kind]:
    """Return the kinds that the user has stated, by header."""
    return {find_column(frame, name): kind for name, kind in frame.attrs.get("kinds", {}).items()}


def infer_column(frame: pd.DataFrame, name: str) -> Column:
    """Return how to read one column, however useless it may look."""
    (column,), _ = choose_columns(frame, [name], keep_all=True)
    return column


def orders_shown(table: Mapping[str, "pd.Series[Any]"]) -> dict[str, bool | None]:
    """Return whether each column of dates has the day first, by its own values or else by the others'."""
    return _own_or_agreed({name: _order_shown(_text_cells(cells)) for name, cells in table.items()})


def _number_column(cells: "pd.Series[Any]", written: Distinct, known_mark: str | None) -> Column:
    decimal, delimiter = known_mark or _default_decimal(written), cells.attrs.get("delimiter")
    texts = (written if written.filled else distinct(cells)).texts
    is_flag = all(truth(texts[place]) is not None for place in range(len(texts)))  # stops at the first other
    return Column(
        str(cells.name),
        "number",
        decimal,
        delimiter or (";" if decimal == "," else ","),
        decimal_unseen=bool(delimiter) and not known_mark and not written.holding("[.,]").any(),
        matching="yes/no" if is_flag else "",
    )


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


def _order_shown(values: Distinct) -> bool | None:
    """Return whether more of the texts are dates with the day first than with the month first, or None for a tie."""
    ordered = values.texts[needs_order(values.texts)]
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


def _own_or_agreed(findings: Mapping[str, Finding | None]) -> dict[str, Finding | None]:
    """Give each column with no finding of its own the one that all the others agree on, if they do."""
    found = set(findings.values()) - {None}
    agreed = found.pop() if len(found) == 1 else None
    return {name: agreed if own is None else own for name, own in findings.items()}
