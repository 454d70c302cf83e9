"""Where a moment or a duration falls within its day, week, month and year."""

from typing import Literal

import numpy as np

from wocbots.data.arrays import Floats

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
