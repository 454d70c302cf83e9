"""Moments as days since 1970 in UTC, and where they fall within a day, week, month and year."""

from time import time
from typing import Literal

import numpy as np

from wocbots.data.arrays import Floats

Cycle = Literal["day", "week", "month", "year"]

DAYS_OF: dict[Cycle, int] = {"day": 1, "week": 7, "month": 31, "year": 366}
SECONDS_A_DAY = 86_400
FURTHEST_DAY = 10**9  # a day further from 1970 is spelled as this one
_FURTHEST_IN_A_CYCLE = 10**7  # beyond which no year has four digits


def now() -> float:
    return time() / SECONDS_A_DAY


def spell_date(days: float) -> str:
    """Write a moment to the second, with no time of day if it is midnight."""
    seconds = round(min(max(float(days), -FURTHEST_DAY), FURTHEST_DAY) * SECONDS_A_DAY)
    return str(np.datetime64(seconds, "s")).removesuffix("T00:00:00").replace("T", " ")


def phase(days: Floats, cycle: Cycle) -> Floats:
    """Return the part of the cycle that has passed, in whole days, or in seconds for a day. A blank stays NaN."""
    near = np.nan_to_num(days).clip(-_FURTHEST_IN_A_CYCLE, _FURTHEST_IN_A_CYCLE)
    whole_days, rest = np.divmod(np.round(near * SECONDS_A_DAY).astype(np.int64), SECONDS_A_DAY)
    match cycle:
        case "day":
            passed = rest / SECONDS_A_DAY
        case "week":
            passed = (whole_days + 3) % 7  # 1970 began on a Thursday
        case _:
            dates = whole_days.astype("datetime64[D]")
            starts = dates.astype("datetime64[M]" if cycle == "month" else "datetime64[Y]")
            passed = (dates - starts).astype(int)
    return np.where(np.isnan(days), np.nan, passed / DAYS_OF[cycle])
