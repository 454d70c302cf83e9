"""Spotting columns that tell rows apart and nothing more, from which a crowd would learn only noise."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from wocbots.data.columns.column import Kind
from wocbots.data.columns.kinds import ENTITY, numbers_among
from wocbots.data.distinct import Distinct, distinct, holds_numbers
from wocbots.data.headers import row_number
from wocbots.data.limits import MAX_CATEGORIES
from wocbots.data.spelling import words

_ENOUGH_ROWS = 20  # in fewer, values are often all different by chance
_NEARLY_ALL = 0.9
_LONG_TEXT = 4  # words
_FIGURE = r"^[-+]?\d[\d.,]*\s*"
_UNITS = 3  # in one column, as in g, kg and t

_ROW_NUMBER_NAME = re.compile(r"unnamed \d+|index level \d+|index|row( ?(no|num|number|names))?")
_ID_NAME = re.compile(rf"id( .+)?|(.+ )?(id|uuid|guid|identifier)|{ENTITY} ?(id|no|nr|num|number|key)")


def why_useless(cells: "pd.Series[Any]", kind: Kind, figures: Callable[[], Distinct]) -> str | None:
    """Return the reason to leave this column out, if there is one. `figures` gives its distinct values."""
    if cells.isna().all():
        return "all blank"
    if kind in ("date", "time"):
        return None
    if kind == "number" and holds_numbers(cells) and np.modf(cells.dropna().to_numpy(float))[0].any():
        return None
    values = figures() if kind == "number" else distinct(cells, narrowed=True)
    if not values.filled:
        return "all blank"
    return _why_useless_numbers(values) if kind == "number" else _why_useless_texts(values)


def _why_useless_numbers(values: Distinct) -> str | None:
    """Return why the numbers are useless, if their name or shape shows it. Incomes are often unique or sorted too."""
    if not _nearly_unique(values):
        return None
    if _ID_NAME.fullmatch(words(values.cells.name)) and values.texts.str.fullmatch(r"[^.,]+(\.0)?").all():
        return "ids"
    if not values.holding(r"^\d+(\.0)?$").all():
        return None
    if _ROW_NUMBER_NAME.fullmatch(words(values.cells.name)) or _counts_rows(values):
        return "row numbers"
    padded = values.texts.str.match(r"0\d").any() and values.texts.str.len().nunique() == 1
    too_long_to_measure = values.texts.str.match(r"\d{16}").all()
    return "ids" if values.filled >= _ENOUGH_ROWS and (padded or too_long_to_measure) else None


def _why_useless_texts(values: Distinct) -> str | None:
    if _nearly_unique(values) and _ID_NAME.fullmatch(words(values.cells.name)):
        return "ids"
    if values.filled < _ENOUGH_ROWS or len(values.texts) <= values.filled / 2:
        return f"over {MAX_CATEGORIES:,} categories" if len(values.texts) > MAX_CATEGORIES else None
    length = np.mean(values.texts.str.count(r"\s+")) + 1
    if _nearly_unique(values) or length >= _LONG_TEXT or len(values.texts) > MAX_CATEGORIES:
        return _why_not_numbers(values) or ("free text" if length >= 1.5 else "ids")
    return None


def _why_not_numbers(values: Distinct) -> str | None:
    """Return what keeps a column that is nearly all numbers from being read as numbers, if anything does."""
    numeric = values.holding(_FIGURE)
    if values.rows[numeric].sum() <= values.filled / 2 or (readable := numbers_among(values.texts)).all():
        return None
    position, text = values.first(~readable)
    row = row_number(values.cells, position)
    if values.rows[readable].sum() > values.filled / 2:
        return f'mostly numbers, but row {row} holds "{text[:60]}"'
    units = values.texts[numeric].str.replace(_FIGURE, "", regex=True)
    if numeric.mean() >= _NEARLY_ALL and units.nunique() <= _UNITS:
        return f'numbers with a unit, such as "{text[:60]}" in row {row}'
    return None


def _counts_rows(values: Distinct) -> bool:
    if not _ENOUGH_ROWS <= len(values.texts) == len(values.codes):
        return False
    numbers = values.texts.to_numpy(np.float64)
    return bool(numbers[0] <= 1 and (np.diff(numbers) == 1).all())


def _nearly_unique(values: Distinct) -> bool:
    return len(values.texts) >= _NEARLY_ALL * values.filled
