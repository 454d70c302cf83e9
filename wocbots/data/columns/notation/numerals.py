"""Numbers as people write them: 1,234.5 and 1.234,5, $12, 12 €, (12), 12% and 2 days 12:00:00."""

import re
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from wocbots.data.arrays import Bools, Floats
from wocbots.data.columns.notation.times import read_time

MARKS = (".", ",")
OTHER_MARK = {".": ",", ",": "."}
WHICH_MARK = 'which may be thousands or a fraction. Pass --decimal "." or --decimal ",".'

_CURRENCY = r"(?:US|CA|AU|NZ|HK|[ACRS])?\$|[¢-¥\u20a0-\u20c0]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|kr\.?|zł"
_UNIT = re.compile(rf"\s*(?:{_CURRENCY}|%)\s*")
_NEGATIVE = re.compile(r"\((.+)\)|[-\u2212](.+)|(.+)-")  # accountants write brackets or a trailing minus
_NOT_DIGITS = re.compile(r"\D")
_DURATION = re.compile(r"-?\d{1,5} days(?: \+?\d\d:\d\d:\d\d(?:\.\d{1,9})?)?", re.ASCII)  # as pandas writes


def _unsigned(decimal: str, thousands: str) -> re.Pattern[str]:
    gap = rf"[{thousands} '\u2019\u00a0\u202f\u2009]"
    grouped = rf"[1-9]\d{{0,2}}(?:{gap}\d{{3}})+|[1-9]\d?(?:{gap}\d\d)+{gap}\d{{3}}"  # 1,234,567 or 12,34,567
    return re.compile(rf"\+?(?=[{decimal}]?\d)({grouped}|\d*)(?:[{decimal}](\d*))?([eE][-+]?\d+)?", re.ASCII)


_UNSIGNED = {".": _unsigned(".", ","), ",": _unsigned(",", ".")}


def read_numbers(texts: "pd.Index[str]", decimal: str) -> Floats:
    """Return each text's figure under this decimal mark, or NaN for no number. See also `scale_percentages`."""
    cells = pa.array(texts.array, pa.large_string())
    plain = pc.match_substring_regex(cells, rf"^-?[0-9]+(?:[{decimal}][0-9]+)?$")
    pointed = pc.replace_substring(pc.if_else(plain, cells, None), ",", ".")
    numbers = np.array(pointed.cast(pa.float64()), np.float64)
    if (unread := np.isnan(numbers)).any():
        # Fractions under the other mark are common, and no number, so they are spared the slow path.
        other_marks = rf"^-?[0-9]+[{OTHER_MARK[decimal]}](?:[0-9]{{1,2}}|[0-9]{{4,}})$"
        unread &= ~np.asarray(pc.match_substring_regex(cells, other_marks), bool)
        numbers[unread] = [read_number(text, decimal) for text in cells.filter(unread).to_pylist()]
    return numbers


def read_two_ways(texts: "pd.Index[str]") -> tuple[Floats, Bools]:
    """Return each text's figure under whichever mark fits, and which texts, such as 1.234, have two readings."""
    point, comma = read_numbers(texts, "."), read_numbers(texts, ",")
    return np.fmax(point, comma), (point < comma) | (point > comma)


def scale_percentages(figures: Floats, texts: "pd.Index[str]") -> Floats:
    """Turn 12% into 0.12, exactly as a spreadsheet stores it. Dividing by 100 can be off by one bit."""
    percent = np.asarray(pc.match_substring(pa.array(texts.array, pa.large_string()), "%"), bool)
    numbers = figures.copy()
    numbers[percent] = [float(Decimal(str(figure)).scaleb(-2)) for figure in figures[percent]]
    return numbers


def read_number(text: str, decimal: str) -> float:
    """Read one text as `read_numbers` does."""
    if _DURATION.fullmatch(text):
        return read_time(text)
    text, sign = _without_unit(text), 1
    if negative := _NEGATIVE.fullmatch(text):
        text, sign = "".join(negative.groups("")), -1
    if text.lower() in ("inf", "infinity"):
        return sign * np.inf
    if not (parts := _UNSIGNED[decimal].fullmatch(text)):
        return np.nan
    whole, fraction, exponent = parts.groups("")
    return sign * float(f"{_NOT_DIGITS.sub('', whole)}.{fraction}{exponent}")


def _without_unit(text: str) -> str:
    before, *after = _UNIT.split(text, maxsplit=1)
    splits_digits = after and any(map(str.isdigit, before)) and any(map(str.isdigit, after[0]))
    return text if splits_digits else "".join([before, *after])
