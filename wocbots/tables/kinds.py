"""Telling, at training, whether a column holds numbers, dates or categories."""

from typing import Any

import numpy as np
import pandas as pd

from wocbots.tables.arrays import Bools, Ints
from wocbots.tables.columns import Kind
from wocbots.tables.dates import read_dates
from wocbots.tables.distinct import distinct, holds_numbers
from wocbots.tables.numerals import read_numbers

# With this share of its distinct values readable, a column is numbers or dates and the rest are mistakes.
_MOSTLY = 0.9
_SAMPLE = 2000
_FEW = 10  # distinct numbers, which may be grades or counts beside a word such as "other"
_RARE = 0.02  # of the rows: such a word is then a slip
_ENOUGH_ROWS = 5  # of numbers, for a lone word to be a slip
_CODE = r"[A-Za-z].*\d|\d.*[A-Za-z]"
_DATE_LIKE = r"\d\D+\d|\d{8}"


def kind_of(cells: "pd.Series[Any]") -> Kind:
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return "category"
    if (holds_numbers(cells) or cells.dtype.kind == "m") and cells.notna().any():
        return "number"
    if cells.dtype.kind == "M" and cells.notna().any():
        return "date"
    values = distinct(cells)
    if not values.holding(r"\d").any():
        return "category"
    taken = sample(len(values.texts))
    if _are_numbers(values.texts[taken], values.rows[taken]):
        return "number"
    return "date" if _are_dates(values.texts[taken]) else "category"


def sample(count: int) -> slice:
    """Enough of so many texts to judge them by."""
    return slice(None, None, count // _SAMPLE + 1)


def numbers_among(texts: "pd.Index[str]") -> Bools:
    """Which texts are numbers under either decimal mark."""
    readable = ~np.isnan(read_numbers(texts, "."))
    if not readable.all() and texts.str.contains("[.,]").any():
        readable |= ~np.isnan(read_numbers(texts, ","))
    return readable


def _are_numbers(texts: "pd.Index[str]", rows: Ints) -> bool:
    """Among many numbers, text is a mistake unless it is codes. Among few, only a rare word is: not 3+."""
    readable = numbers_among(texts)
    if _mostly(readable):
        return True
    good, bad, others = rows[readable].sum(), rows[~readable].sum(), texts[~readable]
    if good <= bad:
        return False
    if readable.sum() > _FEW:
        return bool(np.mean(others.str.contains(_CODE)) < 0.5)
    return bool(good >= _ENOUGH_ROWS and bad <= max(1, _RARE * good) and not others.str.contains(r"\d").any())


def _are_dates(texts: "pd.Index[str]") -> bool:
    if not _mostly(np.asarray(texts.str.contains(_DATE_LIKE), bool)):
        return False
    day_first = ~np.isnan(read_dates(texts, True))
    return _mostly(day_first) or _mostly(day_first | ~np.isnan(read_dates(texts, False)))


def _mostly(readable: Bools) -> bool:
    return bool(len(readable) and readable.mean() >= _MOSTLY)
