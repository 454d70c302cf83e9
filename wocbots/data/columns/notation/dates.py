"""Dates as people write them, read as days since 1970."""

import re
from typing import Any

import numpy as np
import pandas as pd

from wocbots.data.arrays import Bools, Floats
from wocbots.data.columns.days import SECONDS_A_DAY
from wocbots.data.columns.notation.times import CLOCK, ZONE, clock_seconds, zone_seconds

# Excel's count of days, from 1927 to 2119. An earlier one has four digits, and could be a year.
SERIAL = r"[1-7]\d{4}(?:[.,]\d+)?"
# Seconds since 1970, or thousandths of them and so on, from 1995 to 2065.
UNIX_TIME = r"(?:[89]|[12]\d)\d{8}(?:\d{3}){0,3}(?:[.,]\d+)?"
SERIAL_OF_1970 = 25_569
_MICROSECONDS_A_DAY = SECONDS_A_DAY * 10**6

_ISO = r"\d{4}-\d\d|\d{8}(?:[T ]|$)"
_DAY_AND_MONTH = r"\d\d?(?:[/-]\d\d?[/-]\d\d|\. ?\d\d?\. ?\d{4})|\d\d\.\d\d\.\d\d"  # not the version 1.2.10
_UTC = r"(?i)\s*(?:UTC|GMT)$"
_START_OF_2030 = 21_915
_PARTS = r"(?:(?:\d+|[a-z]+) ){1,3}\d+$"

# The zone names that have one offset. CST, IST and BST each name several.
_ZONE_NAMES = {"est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_ZONE_NAMES |= {"cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9, "kst": 9, "aest": 10, "aedt": 11}
_TIME_OF_DAY = re.compile(  # a year may follow it, as in C's ctime
    rf"(.+?)(?: at |[ ,./t-]|(?<=\d{{4}}):)({CLOCK}) ?(?:(?:utc|gmt)?({ZONE})|({'|'.join(_ZONE_NAMES)}))?( \d{{4}})?",
    re.ASCII,
)
_REWRITES = (
    (r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*", ""),
    (r"(\d)(?:st|nd|rd|th)\b", r"\1"),
    (r"\bsept\b", "sep"),
    (r"^(\d\d?)([a-z]{3})(\d)", r"\1 \2 \3"),  # SAS writes 31JAN2024
    (r"^(\d{4})-?w(\d\d)$", r"\1 week \2 1"),
    (r"^q([1-4])[ /-]?(\d{4})$", r"\2q\1"),
    *((rf"^(\d{{4}})[ -]?q{quarter + 1}$", rf"\1 {3 * quarter + 1} 1") for quarter in range(4)),
)
_ANY_REWRITE = re.compile("|".join(pattern for pattern, _ in _REWRITES), re.ASCII)
_SEPARATORS = "[ ,./年月日년월일-]+"
_CLEAR_LAYOUTS = (
    *("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y", "%Y %b %d"),
    *("%b %Y", "%B %Y", "%G week %V %u"),
)
_ORDERED_LAYOUTS = {True: ("%d %m %Y", "%d %m %y"), False: ("%m %d %Y", "%m %d %y")}


def days_since_1970(moments: "pd.Series[Any] | pd.DatetimeIndex") -> Floats:
    """Convert moments to days. A moment with no time zone is taken to be in UTC, and a period at its start."""
    if isinstance(moments.dtype, pd.PeriodDtype):
        moments = pd.PeriodIndex(moments).to_timestamp()
    naive = pd.DatetimeIndex(pd.to_datetime(moments, utc=True)).tz_localize(None).as_unit("us")
    return (naive.to_numpy() - np.datetime64(0, "us")) / np.timedelta64(1, "D")


def are_counts(texts: "pd.Index[str]") -> Bools:
    """Return which texts could be a `SERIAL` or a `UNIX_TIME`."""
    return np.asarray(texts.str.fullmatch(f"(?:{SERIAL}|{UNIX_TIME})"), bool)


def needs_order(texts: "pd.Index[str]") -> Bools:
    """Return which texts start with the day and month as numbers, as 01/02/2024 does."""
    return np.asarray(texts.str.match(_DAY_AND_MONTH), bool)


def unclear_century(texts: "pd.Index[str]", days: Floats) -> Bools:
    """Return which dates have a two-digit year from 30 to 69, which could be a birth or a date to come."""
    unclear = (days < 0) | (days >= _START_OF_2030)
    unclear[unclear] = [not re.search(r"\d{4}", _split(text)[0]) for text in texts[unclear].tolist()]
    return unclear


def read_dates(texts: "pd.Index[str]", day_first: bool | None) -> Floats:
    """Return each text's date, or NaN where it is none. With no order given, 01/02/2024 is none."""
    days = np.full(len(texts), np.nan)
    iso = np.asarray(texts.str.match(_ISO), bool)
    if iso.any():
        days[iso] = _read_iso(texts[iso])
    if not np.isnan(days).any():
        return days
    counted = are_counts(texts)
    days[counted] = [_read_count(text) for text in texts[counted].tolist()]
    ordered = needs_order(texts)
    clear = np.isnan(days) & ~ordered
    days[clear] = _read_as_any(texts[clear], _CLEAR_LAYOUTS)
    days[ordered] = _read_in_order(texts[ordered], day_first)
    return days


def _read_iso(texts: "pd.Index[str]") -> Floats:
    """Read ISO 8601 dates, and a range as its start. Nanoseconds are dropped, or pandas reads no date after 2262."""
    texts = texts.str.replace(rf"{_UTC}|/\d{{4}}-\d\d-\d\d$", "", regex=True)
    return _read_as(texts.str.replace(r"(\.\d{6})\d+", r"\1", regex=True), "ISO8601")


def _read_count(text: str) -> float:
    """Read a `SERIAL` or a `UNIX_TIME` as days since 1970."""
    figure = text.replace(",", ".")
    digits = len(figure.partition(".")[0])
    if digits == 5:
        return round((float(figure) - SERIAL_OF_1970) * SECONDS_A_DAY) / SECONDS_A_DAY
    return float(figure) / 1000.0 ** ((digits - 9) // 3) / SECONDS_A_DAY


def _read_in_order(texts: "pd.Index[str]", day_first: bool | None) -> Floats:
    if day_first is not None:
        return _read_as_any(texts, _ORDERED_LAYOUTS[day_first])
    one_way, other_way = _read_in_order(texts, True), _read_in_order(texts, False)
    return np.where(np.abs(one_way - other_way) > 0, np.nan, np.fmax(one_way, other_way))


def _read_as_any(texts: "pd.Index[str]", layouts: tuple[str, ...]) -> Floats:
    if texts.empty:
        return np.empty(0)
    dates, seconds = zip(*map(_split, texts.tolist()), strict=True)
    codes, distinct_dates = pd.Index(dates, dtype="str").factorize()
    words = _as_words(distinct_dates)
    days = np.full(len(words), np.nan)
    unread = np.array(words.str.match(_PARTS), bool)
    for layout in layouts:
        if unread.any():
            days[unread] = _read_as(words[unread], layout)
            unread &= np.isnan(days)
    # In whole microseconds, so that a moment is the same float in every spelling.
    moments: Floats = days[codes] * _MICROSECONDS_A_DAY + np.round(np.array(seconds) * 10**6)
    return moments / _MICROSECONDS_A_DAY


def _split(text: str) -> tuple[str, float]:
    """Split a text into its date, in lower case, and the seconds from that date's start in UTC."""
    text = " ".join(text.lower().split())
    if not (parts := _TIME_OF_DAY.fullmatch(text)):
        return text.removesuffix(" utc").removesuffix(" gmt"), 0
    date, clock, zone, zone_name, year = parts.groups("")
    seconds, ahead = clock_seconds(clock), zone_seconds(zone) + 3600 * _ZONE_NAMES.get(zone_name, 0)
    return date + year, seconds - ahead if seconds <= SECONDS_A_DAY else np.nan


def _as_words(dates: "pd.Index[str]") -> "pd.Index[str]":
    """Turn "mon, 1st jan. 2024" into "1 jan 2024", so that a few layouts cover every punctuation."""
    if any(map(_ANY_REWRITE.search, dates)):
        for pattern, replacement in _REWRITES:
            dates = dates.str.replace(pattern, replacement, regex=True)
    return dates.str.replace(_SEPARATORS, " ", regex=True).str.strip(" ")


def _read_as(texts: "pd.Index[str]", layout: str) -> Floats:
    return days_since_1970(pd.to_datetime(texts, format=layout, errors="coerce", utc=True))
