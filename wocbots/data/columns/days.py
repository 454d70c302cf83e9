"""Moments as days since 1970 in UTC, and where they fall within a day, week, month and year."""

from time import time
from typing import Literal

import numpy as np

from wocbots.data.arrays import Floats

SECONDS_A_DAY = 86_400
FURTHEST_DAY = 10**9  # a day further from 1970 is spelled as this one


def now() -> float:
    return time() / SECONDS_A_DAY


def spell_date(days: float) -> str:
    """Write a moment to the second, with no time of day if it is midnight."""
    seconds = round(min(max(float(days), -FURTHEST_DAY), FURTHEST_DAY) * SECONDS_A_DAY)
    return str(np.datetime64(seconds, "s")).removesuffix("T00:00:00").replace("T", " ")


Cycle = Literal["day", "week", "month", "year"]

DAYS_OF: dict[Cycle, int] = {"day": 1, "week": 7, "month": 31, "year": 366}

_FARTHEST = 10**7  # days from 1970, beyond which no date has four digits


def phase(days: Floats, cycle: Cycle) -> Floats:
    """Return the part of the cycle that has passed, in whole days, or in seconds for a day. A blank stays NaN."""
    seconds = np.round(np.nan_to_num(days).clip(-_FARTHEST, _FARTHEST) * 86_400).astype(np.int64)
    whole_days, rest = np.divmod(seconds, 86_400)
    match cycle:
        case "day":
            passed = rest / 86_400
        case "week":
            passed = (whole_days + 3) % 7  # 1970 began on a Thursday
        case _:
            dates = whole_days.astype("datetime64[D]")
            starts = dates.astype("datetime64[M]" if cycle == "month" else "datetime64[Y]")
            passed = (dates - starts).astype(int)
    return np.where(np.isnan(days), np.nan, passed / DAYS_OF[cycle])
