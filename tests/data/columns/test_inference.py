from datetime import time

import numpy as np
import pandas as pd
import pytest

from wocbots import logs
from wocbots.data import limits
from wocbots.data.columns.inference import choose_columns
from wocbots.data.columns.parsing import parse
from wocbots.data.distinct import Distinct
from wocbots.data.read.options import ReadOptions
from wocbots.data.read.reading import read_table
from wocbots.errors import InputError, LimitError

ROWS = range(40)


def readings(attrs=None, **cells):
    frame = pd.DataFrame(cells)
    frame.attrs = attrs or {}
    columns, _ = choose_columns(frame, list(cells))
    return [column.reading for column in columns]


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("n", [row + 1 for row in ROWS], "row numbers"),
        ("Unnamed: 0", [row * 7 % 41 for row in ROWS], "row numbers"),
        ("customerID", [row * 7 % 41 for row in ROWS], "ids"),
        ("account_number", [9000 + row * 3 for row in ROWS], "ids"),
        ("ref", [f"{row * 37:05}" for row in ROWS], "ids"),
        ("ref", [10**18 + row * 37 for row in ROWS], "ids"),
        ("ref", [f"C-{row}" for row in ROWS], "ids"),
        ("note", [f"called about bill number {row % 25}" for row in ROWS], "free text"),
        ("id", [str(row) if row % 8 else f"x{row}" for row in ROWS], "ids"),
        ("weight", [f"{row}.3 kg" for row in ROWS], 'numbers with a unit, such as "0.3 kg" in row 1'),
        (
            "ticket",
            [str(row) if row % 4 else f"PC {row}" for row in ROWS],
            'mostly numbers, but row 1 holds "PC 0"',
        ),
        ("note", ["NA", " "] * 20, "all blank"),
        ("note", [np.nan] * 40, "all blank"),
    ],
)
def test_useless_columns_are_left_out_with_a_reason_unless_named(name, cells, reason):
    frame = pd.DataFrame({name: cells})
    assert choose_columns(frame, [name]) == ([], {name: reason})
    columns, left_out = choose_columns(frame, [name], keep_all=True)
    assert ([column.name for column in columns], left_out) == ([name], {})


def test_columns_that_only_resemble_ids_are_kept():
    assert readings(
        income=[20_000 + row**2 for row in ROWS],
        year=[1980 + row for row in ROWS],
        paid=[row * 7 % 41 for row in ROWS],
        score=pd.array([row / 7 for row in ROWS], "float64[pyarrow]"),
        stores=[row % 4 for row in ROWS],
        joined=pd.date_range("2024-01-01", periods=40).astype(str),
        plan=["pay as you go plan", "pay by the month plan"] * 20,
    ) == [*["number"] * 5, "date", "category"]


def test_a_stray_word_among_numbers_is_reported_not_made_a_category():
    frame = pd.DataFrame({"age": [*(str(20 + row) for row in ROWS), "forty"]})
    columns, _ = choose_columns(frame, ["age"])
    with pytest.raises(InputError, match='row 41 of column "age" holds "forty"'):
        parse(frame, columns)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([f"{row}.37" if row % 8 != 2 else f"<{row}" for row in ROWS], 'row 3 of column "a" holds "<2"'),
        ([*(str(row % 8) for row in ROWS), "oops"], 'row 41 of column "a" holds "oops"'),
    ],
)
def test_the_first_bad_cell_is_named_where_most_rows_are_numbers(cells, message):
    frame = pd.DataFrame({"a": cells})
    with pytest.raises(InputError, match=message):
        parse(frame, choose_columns(frame, ["a"])[0])


def test_a_rare_band_or_a_common_word_among_few_numbers_is_a_category():
    assert readings(a=["0", "1", "2"] * 33 + ["3+"], b=["1", "2", "3", "other"] * 25) == ["category"] * 2


def test_a_categorical_of_digits_is_a_category():
    assert readings(zip=pd.Categorical(["10001", "94110"]), grade=pd.Categorical([1, 2])) == ["category"] * 2


def test_durations_and_times_in_utc_are_kept():
    waits = pd.to_timedelta(list(ROWS), unit="h")
    times = [f"2024-01-01 10:{row:02}:00 UTC" for row in ROWS]
    assert readings(typed=waits, saved=waits.astype(str), at=times) == ["time", "time", "date"]


def test_a_few_values_with_text_among_them_are_categories():
    assert readings(children=["0", "1", "2", "3+"], version=["1.2.10", "1.3.11"] * 2) == ["category"] * 2


def test_a_column_with_no_sign_of_its_own_follows_the_others():
    assert readings(a=["1,5", "2"], b=["1.234", "900"]) == ["number, decimal comma"] * 2
    assert readings(a=["1.5", "2"], b=["1,234", "900"]) == ["number"] * 2
    assert readings(a=["31/01/2024"], b=["01/02/2024"]) == ["date, day first"] * 2
    assert readings(a=["01/31/2024"], b=["13/02/2024"]) == ["date, month first", "date, day first"]


def test_an_ambiguous_number_needs_the_option():
    with pytest.raises(InputError, match=r'row 2 of column "a" holds "1,234", .* Pass --decimal'):
        readings(a=["900", "1,234"])
    assert readings({"decimal": ","}, a=["900", "1,234"]) == ["number, decimal comma"]
    assert readings(a=["900", "1.234"]) == ["number"]


def test_an_ambiguous_date_needs_the_option():
    frame = pd.DataFrame({"a": ["01/02/2024", "03/04/2024"]})
    with pytest.raises(InputError, match="--day-first or --month-first"):
        parse(frame, choose_columns(frame, ["a"])[0])
    assert readings({"day_first": False}, a=frame["a"]) == ["date, month first"]


def test_nested_values_are_categories():
    assert readings(tags=[["a"], ["a", "b"], {"c": 1}]) == ["category"]


def test_a_named_column_with_too_many_categories_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_CATEGORIES", 2)
    with pytest.raises(LimitError, match='"a" has 3 categories, over the limit of 2'):
        choose_columns(pd.DataFrame({"a": list("xyz")}), ["a"], keep_all=True)


ZIPS = [2134, 10001, 60614, 94110] * 10


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("x", [f"{code:05}" for code in ZIPS], "category"),
        *(
            (name, ZIPS, "category")
            for name in ("zip", "Billing ZIP5", "postalCode", "MCC", "store_id", "branch")
        ),
        ("zip", [*map(float, ZIPS), None], "category"),
        ("zip", [*map(str, ZIPS), "02134-1234"], "category"),
        *((name, ZIPS, "number") for name in ("income", "lines_of_code", "sales per store", "customer_id")),
        ("zip", [10_000 + 37 * (row % 30) for row in ROWS], "number"),
        ("amount", [f"{code:09}" for code in ZIPS], "number"),
        ("month", [f"{row % 12 + 1:02}" for row in ROWS], "number"),
        ("dep_time", ["0930", "1215", "1800"] * 10, "number"),
        ("x", [20240101 + row % 28 for row in ROWS], "date"),
        ("x", [20240101 + row for row in ROWS], "number"),
        ("created_at", [1_700_000_000 + row**3 for row in ROWS], "date"),
        ("timestamp", [str(1_700_000_000_000 + row**5) for row in ROWS], "date"),
        ("revenue", [1_700_000_000 + row**3 for row in ROWS], "number"),
        ("StartDate", [45_000 + 2.5 * row for row in ROWS], "date"),
        *(
            (name, [45_000 + 2 * row for row in ROWS], "number")
            for name in ("response_time", "sales to date")
        ),
        ("x", [str(45_000 + row) if row % 8 else "31/01/2024" for row in ROWS], "date, day first"),
        ("x", [str(45_000 + row) if row else "2024-01-31" for row in ROWS], "date"),
        ("x", pd.period_range("2020", periods=40, freq="Q"), "date"),
        ("x", ["Jan 2024", "Feb 2024"], "date"),
        ("x", [f"{row % 24}:{row:02}" for row in ROWS], "time"),
        ("x", [time(row % 24, row) for row in ROWS], "time"),
        ("x", [f"PT{row}M" for row in ROWS], "time"),
        ("x", ["45m", "1h 30m", "2 hours"], "time"),
        *(
            ("x", cells, "category")
            for cells in (["2d", "3d"], ["5m", "8m"], ["1:0", "2:1"], ["9:00", "closed"])
        ),
        ("x", ["\uff11\uff12", "\uff13\uff0e\uff15"], "number"),
    ],
    ids=lambda value: value if isinstance(value, str) else str(value[1]),
)
def test_digits_are_codes_dates_or_times_only_where_something_shows_it(name, cells, kind):
    assert readings(**{name: cells}) == [kind]


def test_a_stated_kind_holds_and_its_column_is_kept():
    cells = {"area": ZIPS, "zip": ZIPS, "day": [45_000 + row for row in ROWS], "id": list(ROWS)}
    kinds = {"AREA": "category", "zip": "number", "day": "date", "id": "number"}
    assert readings({"kinds": kinds}, **cells) == list(kinds.values())
    with pytest.raises(InputError, match=r'no column "aera"\. Did you mean "area"'):
        readings({"kinds": {"aera": "category"}}, **cells)
    with pytest.raises(InputError, match='"zip" can be a number, category, date or time, but not "text"'):
        ReadOptions(kinds={"zip": "text"})


@pytest.mark.parametrize("delimiter", [",", ";"])
def test_plain_numbers_are_read_the_same_by_the_quick_tests_as_by_the_slow(monkeypatch, delimiter):
    forms = ["{}", "-{}.5", "{}.250", "1{}00.250", "0.{:03}", "{:04}", "202401{:02}", "4{:04}", "{}.0"]
    frames = [
        pd.DataFrame({name: [form.format(1 + row % count) for row in ROWS]})
        for form in forms
        for name, count in (("x", 28), ("zip", 5), ("date", 28))
    ]

    def found(frame):
        frame.attrs["delimiter"] = delimiter
        try:
            return choose_columns(frame, list(frame))
        except InputError as error:
            return str(error)

    quickly = [found(each) for each in frames]
    monkeypatch.setattr(Distinct, "are_plain", False)
    assert quickly == [found(each) for each in frames]


def test_only_a_long_reading_logs_its_progress(tmp_path, monkeypatch, caplog):
    def events():
        choose_columns(read_table(path), ["a", "b"])
        return [(each.message, each.done) for each in caplog.records]

    (path := tmp_path / "wide.csv").write_text("a,b\n1,2\n3,4\n5,6\n")
    caplog.set_level("INFO")
    assert events() == []
    monkeypatch.setattr(logs, "PROGRESS_SECONDS", 0)
    assert events() == [("reading rows", 3), ("finding columns' kinds", 0), ("finding columns' kinds", 1)]
