"""Dates as people write them, and the order of day and month."""

from dataclasses import replace
from datetime import date

import pandas as pd
import pytest

from tests.data.columns.read_cells import DATE, parsed, plain, trained_and_parsed
from wocbots.data.columns.column import Column
from wocbots.data.columns.parsing import parse
from wocbots.errors import InputError

LAST_OF_JANUARY = (date(2024, 1, 31) - date(1970, 1, 1)).days


@pytest.mark.parametrize("day_first", [None, True, False])
def test_a_column_with_both_date_orders_is_sent_to_neither_option(csv, day_first):
    with pytest.raises(InputError, match=r"but it also holds .* in the same order"):
        trained_and_parsed(csv("x,y\n31/01/2024,a\n01/30/2024,b\n29/01/2024,c\n", day_first=day_first))


def test_a_file_shows_the_order_of_its_dates_if_training_did_not(csv):
    assert parsed(DATE, "01/02/2024", "31/01/2024") == [LAST_OF_JANUARY + 1, LAST_OF_JANUARY]
    assert parsed(DATE, "02/01/2024", "01/31/2024") == [LAST_OF_JANUARY + 1, LAST_OF_JANUARY]
    both = parse(csv("x,y\n01/02/2024,31/01/2024\n"), [DATE, Column("y", "date")])
    assert plain(both["x"]) == [LAST_OF_JANUARY + 1]


@pytest.mark.parametrize("text", ["13/02/55", "13/02/30", "13/02/69", "13-Feb-55", "13/02/55 10:00"])
def test_a_year_that_may_be_in_either_century_is_refused(text):
    with pytest.raises(InputError, match=r"row 2 .* Write the year with four digits"):
        trained_and_parsed(pd.DataFrame({"x": ["13/02/85", text]}))


def test_other_two_digit_years_are_from_1970_to_2029():
    short = parsed(DATE, "13/02/70", "13/02/29", "13/02/1955", "13 Feb 2055")
    assert short == parsed(DATE, "1970-02-13", "2029-02-13", "1955-02-13", "2055-02-13")


@pytest.mark.parametrize(
    "cell",
    [
        *["2024-01-31", "2024-01-31T01:00:00+01:00", "20240131", "2024/1/31", "31.01.2024", "1/31/24"],
        *["31 Jan 2024", "31-JAN-24", "January 31st, 2024", "Wed, 31 Jan 2024", "1/31/2024 12:00 AM"],
        *["2024-01-31 00:00:00 UTC", "Wed, 31 Jan 2024 00:00:00 GMT"],
        *["45322", 45322, 45322.0, "45322,00", 20240131, 1706659200, "1706659200000", "31JAN2024:00:00:00"],
        *[
            "2024年1月31日",
            "2024년 1월 31일",
            "\uff12\uff10\uff12\uff14/\uff11/\uff13\uff11",
            "2024-01-31 12:00AM",
        ],
        *["Wed, 31 Jan 2024 01:00:00 +0100", "30/Jan/2024:19:00:00 -0500", "Tue Jan 30 16:00:00 PST 2024"],
        *[
            "January 31, 2024 at 12 a.m.",
            "31.01.2024, 0:0:0",
            "30.01.2024/23:59:60",
            "1/31/24 5:30 AM GMT+05:30",
        ],
        *[date(2024, 1, 31), pd.Timestamp("2024-01-30 19:00", tz="America/New_York")],
    ],
)
def test_dates_are_read_in_any_clear_spelling(cell):
    assert parsed(DATE, cell) == [LAST_OF_JANUARY]


def test_the_stored_order_settles_a_date_and_iso_is_always_read():
    day_first = parsed(replace(DATE, day_first=True), "01/02/2024 12:00", "2024-02-01")
    assert day_first == [LAST_OF_JANUARY + 1.5, LAST_OF_JANUARY + 1]
    assert parsed(replace(DATE, day_first=False), "01/02/2024") == [LAST_OF_JANUARY - 29]


@pytest.mark.parametrize(
    ("day_first", "text", "message"),
    [
        (None, "01/02/2024", "Pass --day-first or --month-first"),
        (False, "31/01/2024", "pass --day-first for this file"),
        (None, "2024-02-30", "not a date"),
        (None, "today", "not a date"),
        (None, "2024", "not a date"),
        (None, "31 Jan 2024 13:00 PM", "not a date"),
        (None, "31 Jan 2024 10:00 IST", "not a date"),
    ],
)
def test_a_doubtful_date_is_refused(day_first, text, message):
    with pytest.raises(InputError, match=message):
        parsed(replace(DATE, day_first=day_first), text)


def test_the_date_option_overrules_the_stored_order(csv):
    table = csv("x,y\n01/02/2024,a\n", day_first=True)
    assert plain(parse(table, [replace(DATE, day_first=False)])["x"]) == [LAST_OF_JANUARY + 1]


@pytest.mark.parametrize(
    "text", ["2024Q1", "Q1 2024", "Jan 2024", "2024-01", "2024-W01", "2024-01-01/2024-01-07"]
)
def test_a_period_is_its_first_day(text):
    assert parsed(DATE, text) == [LAST_OF_JANUARY - 30]


def test_a_far_date_is_read_beside_one_with_nanoseconds():
    assert parsed(DATE, "9999-12-31", "2024-01-31T00:00:00.000000001") == [2_932_896, LAST_OF_JANUARY]
