"""Times of day and durations as people write them, read as days: 14:30, 2:30 PM, 1 day 02:00:00, PT90M, 1h 30m."""

import re

import numpy as np
import pandas as pd

from wocbots.data.arrays import Floats
from wocbots.data.columns.days import SECONDS_A_DAY

CLOCK = r"\d{1,5}:[0-5]?\d(?::(?:60|[0-5]?\d))?(?:[.,]\d+)?(?: ?[ap]\.?m\.?)?|\d\d? ?[ap]\.?m\.?"
ZONE = r"[-+]\d\d(?::?\d\d)?|z|utc|gmt"

_FIGURE = r"\d{1,12}(?:[.,]\d+)?"
_UNITS = {
    "w|wks?|weeks?": 7 * SECONDS_A_DAY,
    "d|days?": SECONDS_A_DAY,
    "h|hrs?|hours?": 3600,
    "m|mins?|minutes?": 60,
    "s|secs?|seconds?": 1,
}
_IN_UNITS = re.compile("".join(rf"(?:({_FIGURE}) ?(?:{unit}),? ?)?" for unit in _UNITS), re.ASCII)
_ISO = re.compile(r"p((?:[\d.,]+[wd])*)(?:t([\d.,hms]+))?", re.ASCII)  # an M before the T is months
# Days may come first, as .NET writes them, or with their own sign, as pandas, Python and PostgreSQL do.
_ON_A_CLOCK = re.compile(rf"(?:(-?\d{{1,6}}) days?,? |(\d{{1,6}})\.)?([-+]?)({CLOCK}) ?({ZONE})?", re.ASCII)


def read_times(texts: "pd.Index[str]") -> Floats:
    return np.array([read_time(text) for text in texts.tolist()], np.float64)


def read_time(text: str) -> float:
    """Return a time or a duration in days, or NaN if the text is neither. 1:30 is hours and minutes."""
    text = " ".join(text.lower().split())
    if parts := _ON_A_CLOCK.fullmatch(text):
        days, dotted_days, sign, clock, zone = parts.groups("")
        on_clock = -clock_seconds(clock) if sign == "-" else clock_seconds(clock)
        seconds = int(days or dotted_days or 0) * SECONDS_A_DAY + on_clock
        return (seconds - zone_seconds(zone)) / SECONDS_A_DAY % 1 if zone else seconds / SECONDS_A_DAY
    length = _seconds_in_units(text.removeprefix("-")) / SECONDS_A_DAY
    return -length if text.startswith("-") else length


def clock_seconds(clock: str) -> float:
    """Return the seconds in a match of `CLOCK`, or NaN for one such as 13:00 PM."""
    figures, half = clock.rstrip(" apm."), clock.replace(".", "")[-2:]
    hours, minutes, seconds, *_ = *map(float, figures.replace(",", ".").split(":")), 0, 0
    if figures.count(":") == 1 and minutes % 1:  # a stopwatch's 1:30.5
        hours, minutes, seconds = 0, hours, minutes
    if half in ("am", "pm"):
        hours = hours % 12 + (12 if half == "pm" else 0) if hours <= 12 else np.nan
    return 3600 * hours + 60 * minutes + seconds


def zone_seconds(zone: str) -> int:
    """Return how many seconds a match of `ZONE` is ahead of UTC."""
    digits = zone[1:].replace(":", "")
    seconds = 3600 * int(digits[:2]) + 60 * int(digits[2:] or 0) if digits.isdigit() else 0
    return -seconds if zone.startswith("-") else seconds


def _seconds_in_units(text: str) -> float:
    if iso := _ISO.fullmatch(text):
        text = "".join(iso.groups(""))
    if not (text and (parts := _IN_UNITS.fullmatch(text))):
        return np.nan
    pairs = zip(parts.groups("0"), _UNITS.values(), strict=True)
    return sum(float(figure.replace(",", ".")) * seconds for figure, seconds in pairs)
