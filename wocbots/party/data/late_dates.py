"""Telling a date that is filled in after its row's time, such as valid_to, from one that is known ahead."""

import re

import numpy as np

from wocbots.data.arrays import Floats, Ints
from wocbots.data.columns.days import now
from wocbots.data.spelling import words

SLIPS = 0.01  # the share of a column's cells that may be mistakes, and so shows nothing
# Placeholders for "not yet", such as 1900-01-01 and 9999-12-31, are this early or this far ahead.
_START_OF_1900, _TEN_YEARS = -25_567, 3653
_PLANNED = re.compile(r"\b(due|deadline|maturity|scheduled|planned|expected|next)\b")
_HAPPENED = re.compile(r"ed\b")


def tells_the_future(name: str, dates: Floats, row_times: Floats, rows: Ints, asked: Floats | float) -> bool:
    """Return whether these rows hold dates that nobody knew at the times when they were asked about.

    `dates` and `row_times` are those of the whole table. A later date is taken to be unknown, unless something
    shows that the column is written with its row.
    """
    is_set = (dates > _START_OF_1900) & (dates < now() + _TEN_YEARS)
    is_later = is_set[rows] & (dates[rows] > asked)
    if is_later.sum() <= SLIPS * is_set[rows].sum() or _PLANNED.search(words(name)):
        return False
    # A valid_to may be a later row's time, but nothing that has happened is later than every row and than now.
    to_come = is_set & (dates > max(now(), row_times.max()))
    never_waits = np.mean(~is_set) <= SLIPS and not _HAPPENED.search(words(name))
    return not (never_waits or to_come.sum() > SLIPS * is_set.sum())
