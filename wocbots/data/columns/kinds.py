"""Telling, at training, whether a column holds numbers, dates, times or categories."""

import re
from collections.abc import Callable
from datetime import time, timedelta
from typing import Any

import numpy as np
import pandas as pd

from wocbots.data.arrays import Bools, Ints
from wocbots.data.columns.column import Kind
from wocbots.data.columns.notation.dates import SERIAL, UNIX_TIME, are_counts, read_dates
from wocbots.data.columns.notation.numerals import read_numbers
from wocbots.data.columns.notation.times import read_times
from wocbots.data.distinct import Distinct, holds_numbers
from wocbots.data.limits import MAX_CATEGORIES
from wocbots.data.spelling import words

# With this share of its distinct values readable, a column is numbers or dates and the rest are mistakes.
_MOSTLY = 0.9
_SAMPLE = 2000
_FEW = 10  # distinct numbers, which may be grades or counts beside a word such as "other"
_RARE = 0.02  # a word in at most this share of the rows is a mistake
_ENOUGH_ROWS = 5  # with fewer rows of numbers, a lone word is not taken for a mistake
_CODE = r"[A-Za-z].*\d|\d.*[A-Za-z]"
_DATE_LIKE = r"\d\D+\d|\d{8}|[A-Za-z]\W+\d{4}"
_TIME_LIKE = r"\d:\d\d|\d ?[A-Za-z]"
_ONE_LETTER = r"[-\d.,]+ ?[wdmsA-Z]"
_MANY_TIMES = 100
_DATE_NAME = re.compile(
    r"\b(date|datetime|dob|fecha)\b|(datum|birthdate| at| on)$|^(joined|born|hired|created|updated)$|日期|日付"
)
_MOMENT_NAME = re.compile(rf"{_DATE_NAME.pattern}|\b(time|timestamp|ts|epoch)\b")
_SPAN_NAME = re.compile(r"\b(since|to|until|elapsed|duration|total)\b")

ENTITY = "(account|customer|client|member|patient|employee|user|order|invoice|case|loan|policy|record|serial)"
_ROWS_A_CODE = 3  # with fewer, little is learned of each code, and their order may tell more
_CODE_NAME = re.compile(
    r"(.+ )?(zip|zipcode|postcode|postalcode|postal|plz|cep|pincode|fips|mcc|sic|naics|nace|sku|code|cd|id) ?\d?"
    r"|(store|shop|branch|region|district|county|state|country|city|department|dept|merchant|product|occupation)"
    r"( ?(id|code|no|nr|num|number))?|邮编|邮政编码|郵便番号"
)
# Lines of code and income by ZIP are quantities. A crowd that learned each customer's id would know no new one.
_OTHER_NAME = re.compile(rf"\b(of|per|by|in|to|time|hhmm)\b|^id\b|{ENTITY} ?(id|code)$")


def kind_of(cells: "pd.Series[Any]", figures: Callable[[], Distinct]) -> Kind:
    """Return the kind of the cells. `figures` gives their distinct values, which take long to find."""
    if isinstance(cells.dtype, pd.StringDtype):
        return _kind_of_texts(figures())
    if isinstance(cells.dtype, pd.CategoricalDtype) or not cells.notna().any():
        return "category"
    if holds_numbers(cells):
        return _kind_of_numbers(figures()) if _may_be_codes_or_dates(cells) else "number"
    if cells.dtype.kind == "M" or isinstance(cells.dtype, pd.PeriodDtype):
        return "date"
    if cells.dtype.kind == "m" or isinstance(cells.dropna().iloc[0], time | timedelta):
        return "time"
    return _kind_of_texts(figures())


def sample(count: int) -> slice:
    """Return a slice that takes enough of `count` texts to judge them by."""
    return slice(None, None, count // _SAMPLE + 1)


def numbers_among(texts: "pd.Index[str]") -> Bools:
    """Return which texts are numbers under either decimal mark."""
    readable = ~np.isnan(read_numbers(texts, "."))
    if not readable.all() and texts.str.contains("[.,]").any():
        readable |= ~np.isnan(read_numbers(texts, ","))
    return readable


def _kind_of_texts(values: Distinct) -> Kind:
    if len(values.texts) and values.are_plain:
        return _kind_of_numbers(values)
    if not values.holding(r"\d").any():
        return "category"
    taken = sample(len(values.texts))
    texts = values.texts[taken]
    if _are_times(texts):
        return "time"
    if not _are_numbers(texts, values.rows[taken]):
        return "date" if _are_dates(texts) else "category"
    # Where a spreadsheet has lost the format of most dates, the rest show what the numbers are.
    return "date" if not numbers_among(texts).all() and _are_dates(texts) else _kind_of_numbers(values)


def _may_be_codes_or_dates(cells: "pd.Series[Any]") -> bool:
    """Return whether typed numbers could be codes or dates. This quick test spares most from being spelled out."""
    named = _named_like_codes(cells.name) or _MOMENT_NAME.search(words(cells.name))
    return bool(named or 19_00_00_00 < cells.dropna().iloc[0] < 21_00_00_00)


def _kind_of_numbers(values: Distinct) -> Kind:
    return "date" if _are_dates_in_digits(values) else "category" if _are_codes(values) else "number"


def _are_dates_in_digits(values: Distinct) -> bool:
    """Return whether the numbers are dates."""
    # 20240131 is seldom a valid date by chance. Any number could be a count of days, so a count needs a date's name.
    name = words(values.cells.name)
    named = bool(_MOMENT_NAME.search(name)) and not _SPAN_NAME.search(name)
    if named and values.holding(f"^(?:{UNIX_TIME})$").all():
        return True
    if named and _DATE_NAME.search(name) and values.holding(f"^{SERIAL}$").all():
        return True
    may_be_compact = (named or len(values.texts) > _FEW) and len(values.texts[0]) == len("20240131")
    compact = may_be_compact and values.holding(r"^(?:19|20)\d{6}$").all()
    return bool(compact and not np.isnan(read_dates(values.texts, None)).any())


def _are_times(texts: "pd.Index[str]") -> bool:
    """Return whether the texts are times of day or durations."""
    # 5m and 3d could be metres and names. One word among a few opening hours makes them all categories.
    time_like = np.asarray(texts.str.contains(_TIME_LIKE), bool)
    if not _mostly(time_like) or texts.str.fullmatch(_ONE_LETTER).all():
        return False
    readable = ~np.isnan(read_times(texts))
    return bool(readable.all()) or (len(texts) > _MANY_TIMES and _mostly(readable))


def _are_numbers(texts: "pd.Index[str]", rows: Ints) -> bool:
    """Return whether the texts are numbers, apart from some mistakes."""
    # Among many numbers, any text but a code is a mistake. Among few, only a rare word is, so "3+" is a category.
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
    """Return whether the texts are dates, ignoring the numbers that could be counts of days or seconds."""
    counted = are_counts(texts)
    if counted.all() or not _mostly(np.asarray(texts[~counted].str.contains(_DATE_LIKE), bool)):
        return False
    texts = texts[~counted]
    day_first = ~np.isnan(read_dates(texts, True))
    return _mostly(day_first) or _mostly(day_first | ~np.isnan(read_dates(texts, False)))


def _mostly(readable: Bools) -> bool:
    return bool(len(readable) and readable.mean() >= _MOSTLY)


def _named_like_codes(header: object) -> bool:
    name = words(header)
    return bool(_CODE_NAME.fullmatch(name)) and not _OTHER_NAME.search(name)


def _are_codes(values: Distinct) -> bool:
    """Return whether a column that could be read as numbers holds codes, such as postcodes."""
    if len(values.texts) > min(values.filled / _ROWS_A_CODE, MAX_CATEGORIES):
        return False
    name = values.cells.name
    return _named_like_codes(name) or (_keep_leading_zeros(values) and not _OTHER_NAME.search(words(name)))


def _keep_leading_zeros(values: Distinct) -> bool:
    """Return whether the values have one width, and up to half of them start with a zero, as codes do."""
    # Amounts in a field of fixed width nearly all start with a zero. Values of two digits are months or hours.
    padded = values.holding(r"^0\d\d")
    if not 0 < padded.sum() <= len(padded) / 2:
        return False
    return bool(values.holding(r"^\d+$").all() and values.texts.str.len().nunique() == 1)
