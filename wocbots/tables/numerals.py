"""Numbers as people write them: 1,234.5 and 1.234,5, $12, 12 €, (12) and 12%."""

import re

import numpy as np
import pandas as pd

from wocbots.arrays import Bools, Floats

MARKS = (".", ",")
WHICH_MARK = 'which may be thousands or a fraction. Pass --decimal "." or --decimal ",".'

_CURRENCY = r"(?:US|CA|AU|NZ|HK|[ACRS])?\$|[¢-¥\u20a0-\u20c0]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|kr\.?|zł"
_UNIT = re.compile(rf"\s*(?:{_CURRENCY}|%)\s*")
_NEGATIVE = re.compile(r"\((.+)\)|[-\u2212](.+)|(.+)-")  # accountants write brackets or a trailing minus
_NOT_DIGITS = re.compile(r"\D")


def _unsigned(decimal: str, thousands: str) -> re.Pattern[str]:
    gap = rf"[{thousands} '\u2019\u00a0\u202f\u2009]"
    grouped = rf"[1-9]\d{{0,2}}(?:{gap}\d{{3}})+|[1-9]\d?(?:{gap}\d\d)+{gap}\d{{3}}"  # 1,234,567 or 12,34,567
    return re.compile(rf"\+?(?=[{decimal}]?\d)({grouped}|\d*)(?:[{decimal}](\d*))?([eE][-+]?\d+)?", re.ASCII)


_UNSIGNED = {".": _unsigned(".", ","), ",": _unsigned(",", ".")}


def read_numbers(texts: "pd.Index[str]", decimal: str) -> Floats:
    """Each text's value under this decimal mark, or NaN where it is no number."""
    plain = np.asarray(texts.str.fullmatch(rf"-?[0-9]+(?:[{decimal}][0-9]+)?"), bool)
    numbers = np.empty(len(texts))
    numbers[plain] = texts[plain].str.replace(",", ".").astype("float64[pyarrow]")
    numbers[~plain] = [_read_number(text, decimal) for text in texts[~plain].tolist()]
    return numbers


def read_two_ways(texts: "pd.Index[str]") -> tuple[Floats, Bools]:
    """Each text's value under whichever mark fits, and the texts, such as 1.234, that have two values."""
    point, comma = read_numbers(texts, "."), read_numbers(texts, ",")
    return np.fmax(point, comma), (point < comma) | (point > comma)


def _read_number(text: str, decimal: str) -> float:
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
