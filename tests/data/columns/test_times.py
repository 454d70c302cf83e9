"""Times of day and durations, as people write them."""

from datetime import time, timedelta

import pandas as pd
import pytest

from tests.data.columns.read_cells import NUMBER, parsed, trained_and_parsed
from wocbots.data.columns.column import Column
from wocbots.errors import InputError


def test_durations_are_days_whether_typed_or_saved(csv):
    frame = pd.DataFrame({"x": pd.to_timedelta([36, None, -6], unit="h"), "y": "a"})
    for table in (frame, csv(frame.to_csv(index=False))):
        assert trained_and_parsed(table)[1]["x"] == [1.5, None, -0.25]
    assert parsed(NUMBER, timedelta(hours=12)) == [0.5]


@pytest.mark.parametrize(
    ("hours", "cells"),
    [
        (
            14.5,
            [
                "14:30",
                "2:30 PM",
                "2:30pm",
                "14:30:00.000",
                "15:30+01:00",
                time(14, 30),
                "0,60416666666666663",
            ],
        ),
        (0, ["12 AM", "00:00", "P0D"]),
        (
            36,
            ["36:00:00", "1 days 12:00:00", "1 day, 12:00:00", "1.12:00:00", "P1DT12H", "1d 12h", "1.5 days"],
        ),
        (1.5, ["90 min", "PT90M", "1 hour, 30 minutes", "1h30m", timedelta(minutes=90)]),
        (-6, ["-1 days +18:00:00", "-1 day, 18:00:00", "-06:00:00", "-6h"]),
    ],
)
def test_times_and_durations_are_days_in_any_spelling(hours, cells):
    assert parsed(Column("x", "time"), *cells) == pytest.approx([hours / 24] * len(cells))


@pytest.mark.parametrize("text", ["noon", "P1M", "3 months", "10:75", "P", "1,2,3"])
def test_what_is_no_time_is_refused(text):
    with pytest.raises(InputError, match=r"row 2 .* not a time or a duration"):
        parsed(Column("x", "time"), "1:00", text)
