"""Telling a date that is filled in after its row's time, such as valid_to, from one that is known ahead."""

import re

import numpy as np
import pandas as pd

from wocbots.data.arrays import Floats, Ints
from wocbots.data.cells import Categories, Cells
from wocbots.data.columns.column import Column
from wocbots.data.columns.days import SECONDS_A_DAY, now
from wocbots.data.columns.notation.dates import SERIAL_OF_1970
from wocbots.data.spelling import words

SLIPS = 0.01  # the share of a column's cells that may be mistakes, and so shows nothing
# Placeholders for "not yet", such as 1900-01-01 and 9999-12-31, are this early or this far ahead.
_START_OF_1900, _TEN_YEARS = -25_567, 3653
_PLANNED = re.compile(r"\b(due|deadline|maturity|scheduled|planned|expected|next|expir\w+|renewal)\b")


def tells_the_future(
    column: Column, cells: Cells, row_times: Floats, rows: Ints, asked: Floats | float
) -> bool:
    """Return whether these rows hold dates that nobody knew at the times when they were asked about.

    `cells` and `row_times` are those of the whole table. A later date is taken to be unknown, unless something
    shows that the column is written with its row.
    """
    if isinstance(cells, Categories) or column.kind == "time":
        return False
    if (dates := cells if column.kind == "date" else _as_dates(cells, row_times)) is None:
        return False
    is_set = (dates > _START_OF_1900) & (dates < now() + _TEN_YEARS)
    is_later = is_set[rows] & (dates[rows] > asked)
    if is_later.sum() <= SLIPS * is_set[rows].sum() or _PLANNED.search(words(column.name)):
        return False
    # A valid_to may be a later row's time, but nothing that has happened is later than every row and than now.
    to_come = is_set & (dates > max(now(), row_times.max()))
    return bool(to_come.sum() <= SLIPS * is_set.sum())


def _as_dates(numbers: Floats, row_times: Floats) -> Floats | None:
    """Return a column of numbers as dates, if nearly all are 20240131, Excel's serials or Unix times of its period.

    The one commonest value may be a placeholder, such as 0 or 99991231.
    """
    values, places, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    counts[np.isnan(values)] = 0
    digits = pd.to_datetime(pd.Series(values).map("{:.0f}".format), format="%Y%m%d", errors="coerce")
    spelled = ((digits - pd.Timestamp(0).as_unit("s")) / pd.Timedelta(days=1)).to_numpy(float)
    for days in (spelled, values - SERIAL_OF_1970, values / SECONDS_A_DAY, values / SECONDS_A_DAY / 1000):
        fits = (days >= row_times.min() - 1) & (days <= now() + 365)
        strays = counts[~fits].sum() - counts[~fits].max(initial=0)
        if fits.sum() > 2 and strays <= SLIPS * counts[fits].sum():
            return np.where(fits, days, np.nan)[places]
    return None
