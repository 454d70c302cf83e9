"""Dates as people write them, read as days since 1970."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from wocbots.tables.arrays import Bools, Floats

_ISO = r"\d{4}-\d\d|\d{8}"
_DAY_AND_MONTH = r"\d\d?(?:[/-]\d\d?[/-]\d\d|\. ?\d\d?\. ?\d{4})|\d\d\.\d\d\.\d\d"  # not the version 1.2.10
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*"
_UTC = r"(?i)\s*(?:UTC|GMT)$"
_FULL_YEAR = r"[^:]*\d{4}"
_START_OF_2030 = 21_915
_THREE_PARTS = r"(?:\d+|[a-z]+) (?:\d+|[a-z]+) \d+"

_CLEAR_LAYOUTS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y", "%Y %b %d")
_ORDERED_LAYOUTS = {True: ("%d %m %Y", "%d %m %y"), False: ("%m %d %Y", "%m %d %y")}
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S %f", " %I:%M %p", " %I:%M:%S %p")


def days_since_1970(moments: "pd.Series[Any] | pd.DatetimeIndex") -> Floats:
    """A moment with no time zone is taken to be in UTC."""
    naive = pd.DatetimeIndex(pd.to_datetime(moments, utc=True)).tz_localize(None).as_unit("us")
    return (naive.to_numpy() - np.datetime64(0, "us")) / np.timedelta64(1, "D")


def needs_order(texts: "pd.Index[str]") -> Bools:
    """Which texts start with the day and month as numbers, as 01/02/2024 does."""
    return np.asarray(texts.str.match(_DAY_AND_MONTH), bool)


def unclear_century(texts: "pd.Index[str]", days: Floats) -> Bools:
    """Which dates have a two-digit year from 30 to 69, which may as well be a birth as a date to come."""
    return ~np.asarray(texts.str.match(_FULL_YEAR), bool) & ((days < 0) | (days >= _START_OF_2030))


def read_dates(texts: "pd.Index[str]", day_first: bool | None) -> Floats:
    """Each text's date, or NaN where it is none. With no order given, 01/02/2024 is none."""
    texts = texts.str.replace(_UTC, "", regex=True)
    days = np.full(len(texts), np.nan)
    iso = np.asarray(texts.str.match(_ISO), bool)
    days[iso] = _read_as(texts[iso], "ISO8601")
    ordered = needs_order(texts)
    clear = np.isnan(days) & ~ordered
    days[clear] = _read_as_any(texts[clear], _CLEAR_LAYOUTS)
    days[ordered] = _read_in_order(texts[ordered], day_first)
    return days


def _read_in_order(texts: "pd.Index[str]", day_first: bool | None) -> Floats:
    if day_first is not None:
        return _read_as_any(texts, _ORDERED_LAYOUTS[day_first])
    one_way, other_way = _read_in_order(texts, True), _read_in_order(texts, False)
    return np.where(np.abs(one_way - other_way) > 0, np.nan, np.fmax(one_way, other_way))


def _read_as_any(texts: "pd.Index[str]", layouts: tuple[str, ...]) -> Floats:
    if texts.empty:
        return np.empty(0)
    words = _as_words(texts)
    days = np.full(len(texts), np.nan)
    unread = np.array(words.str.match(_THREE_PARTS), bool)
    for clock, layout in product(_CLOCKS, layouts):
        if not unread.any():
            break
        days[unread] = _read_as(words[unread], layout + clock)
        unread &= np.isnan(days)
    return days


def _as_words(texts: "pd.Index[str]") -> "pd.Index[str]":
    """Turns "Mon, 1st Jan. 2024" into "1 jan 2024", so that a few layouts cover every punctuation."""
    words = texts.str.lower().str.replace(_WEEKDAY, "", regex=True)
    words = words.str.replace(r"(\d)(?:st|nd|rd|th)\b", r"\1", regex=True)
    words = words.str.replace(r"\bsept\b", "sep", regex=True)
    return words.str.replace("[ ,./\u00a0\u202f-]+", " ", regex=True).str.strip()


def _read_as(texts: "pd.Index[str]", layout: str) -> Floats:
    return days_since_1970(pd.to_datetime(texts, format=layout, errors="coerce", utc=True))
