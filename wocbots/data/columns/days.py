"""Moments as days since 1970, in UTC, which is how every date is held."""

from time import time

import numpy as np

SECONDS_A_DAY = 86_400
FURTHEST_DAY = 10**9  # a day further from 1970 is spelled as this one


def now() -> float:
    return time() / SECONDS_A_DAY


def spell_date(days: float) -> str:
    """Write a moment to the second, with no time of day if it is midnight."""
    seconds = round(min(max(float(days), -FURTHEST_DAY), FURTHEST_DAY) * SECONDS_A_DAY)
    return str(np.datetime64(seconds, "s")).removesuffix("T00:00:00").replace("T", " ")
