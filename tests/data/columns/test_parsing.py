from dataclasses import replace
from datetime import date, time, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wocbots.data.cells import Categories
from wocbots.data.columns.column import Column
from wocbots.data.columns.inference import choose_columns
from wocbots.data.columns.parsing import parse
from wocbots.data.headers import find_column, match_column
from wocbots.data.read.options import ReadOptions
from wocbots.data.read.reading import read_table
from wocbots.errors import InputError

NUMBER, DATE, CATEGORY = Column("x", "number"), Column("x", "date"), Column("x", "category")
LAST_OF_JANUARY = (date(2024, 1, 31) - date(1970, 1, 1)).days


def plain(cells):
    if isinstance(cells, Categories):
        return [cells.names[code] if code >= 0 else None for code in cells.codes]
    return [None if np.isnan(number) else number for number in cells]


def parsed(column, *cells):
    return plain(parse(pd.DataFrame({"x": pd.Series(cells, dtype=object)}), [column])["x"])


def trained_and_parsed(frame):
    columns, _ = choose_columns(frame, list(frame.columns), keep_all=True)
    return columns, {name: plain(cells) for name, cells in parse(frame, columns).items()}


@pytest.fixture
def csv(tmp_path):
    def read(text, **options):
        (tmp_path / "loans.csv").write_text(text)
        return read_table(tmp_path / "loans.csv", ReadOptions(**options))

    return read


@pytest.mark.parametrize(
    ("text", "number"),
    [
        (" 12.5 ", 12.5),
        ("+.5", 0.5),
        ("1.5E-3", 0.0015),
        ("1,234,567.5", 1234567.5),
        ("12,34,567", 1234567),
        ("1\u00a0234.5", 1234.5),
        ("1'234.5", 1234.5),
        ("-$1,200", -1200),
        ("$-3", -3),
        ("($3.50)", -3.5),
        ("12.5 €", 12.5),
        ("CHF 7", 7),
        ("12.5%", 0.125),
        ("-1.1 %", -0.011),
        ("\u22124", -4),
        ("4-", -4),
    ],
)
def test_numbers_are_read_as_people_write_them(text, number):
    assert parsed(NUMBER, text) == [number]
    assert parsed(replace(NUMBER, decimal=","), text.translate(str.maketrans(".,", ",."))) == [number]


@pytest.mark.parametrize("column", [NUMBER, DATE, CATEGORY])
def test_the_usual_marks_for_missing_are_blanks(column):
    assert parsed(column, "", " ", "NA", "n/a", "?", "NULL", "NaN", None, np.nan, pd.NA) == [None] * 10


@pytest.mark.parametrize("text", ["about 5", "#DIV/0!", "1,2,3", "5$5", "-", "$", "1_000", "0x1F", True])
def test_text_in_a_number_column_is_never_a_blank(text):
    with pytest.raises(InputError, match=r'the table, row 2 of column "x" holds .* not a number\. Correct'):
        parsed(NUMBER, "1", text)


@pytest.mark.parametrize("cell", [np.inf, "-inf", "1e999"])
def test_infinity_is_refused(cell):
    with pytest.raises(InputError, match=r"row 2 .* not a finite number"):
        parsed(NUMBER, 1.5, cell)


def test_an_error_counts_rows_from_the_start_of_the_file(csv):
    with pytest.raises(InputError, match=r'In loans\.csv, row 4 of column "X" holds "four"'):
        parse(csv("X,y\n1,a\n2,b\n3,c\nfour,d\n").iloc[2:], [NUMBER])


@pytest.mark.parametrize("dtype", ["float64", "float32", "Float64", "Int64", "double[pyarrow]", object])
def test_a_blank_among_typed_numbers_is_nan(dtype):
    cells = pd.Series([3, pd.NA], dtype="Int64").astype(dtype)
    (numbers,) = parse(pd.DataFrame({NUMBER.name: cells}), [NUMBER]).values()
    assert numbers.dtype == np.float64 and np.array_equal(numbers, [3, np.nan], equal_nan=True)


def test_typed_numbers_ignore_the_decimal_mark():
    assert parsed(replace(NUMBER, decimal=","), 1.234, "1.234", "1,5") == [1.234, 1234, 1.5]


def test_the_other_decimal_mark_is_refused_until_the_option_allows_it(csv):
    text = 'x,y\n"1,5",a\n"1,250",b\n'
    with pytest.raises(InputError, match='--decimal ","'):
        parse(csv(text), [NUMBER])
    assert plain(parse(csv(text, decimal=","), [NUMBER])["x"]) == [1.5, 1.25]


@pytest.mark.parametrize("decimal", [None, ".", ","])
def test_a_column_with_both_decimal_marks_is_sent_to_neither_option(csv, decimal):
    with pytest.raises(InputError, match=r'"\d[.,]5", but it also holds "\d[.,]5"\. Write all') as refused:
        trained_and_parsed(csv("x;y\n1,5;a\n2.5;b\n3,5;c\n", decimal=decimal))
    assert "--decimal" not in str(refused.value)


@pytest.mark.parametrize("day_first", [None, True, False])
def test_a_column_with_both_date_orders_is_sent_to_neither_option(csv, day_first):
    with pytest.raises(InputError, match=r"but it also holds .* in the same order"):
        trained_and_parsed(csv("x,y\n31/01/2024,a\n01/30/2024,b\n29/01/2024,c\n", day_first=day_first))


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-31", "2024-02-01 10:00", ""],
        ["31/01/2024", "01/02/2024", "NULL"],
        ["14:30", "09:15", "?"],
        ["1,5", "2,25", ""],
    ],
)
def test_dates_times_and_numbers_in_single_quotes_are_read_as_without_them(cells):
    quoted = pd.DataFrame({"x": [f"'{cell}'" for cell in cells]})
    assert trained_and_parsed(quoted) == trained_and_parsed(pd.DataFrame({"x": cells}))


def test_a_category_keeps_its_single_quotes_as_stored_models_do():
    assert parsed(CATEGORY, "'a'", "'4'") == ["'a'", "'4'"]


def test_a_file_shows_the_order_of_its_dates_if_training_did_not(csv):
    assert parsed(DATE, "01/02/2024", "31/01/2024") == [LAST_OF_JANUARY + 1, LAST_OF_JANUARY]
    assert parsed(DATE, "02/01/2024", "01/31/2024") == [LAST_OF_JANUARY + 1, LAST_OF_JANUARY]
    both = parse(csv("x,y\n01/02/2024,31/01/2024\n"), [DATE, Column("y", "date")])
    assert plain(both["x"]) == [LAST_OF_JANUARY + 1]


def test_a_file_resaved_with_semicolons_is_read_unless_a_value_is_ambiguous(csv):
    assert plain(parse(csv("x;y\n1,5;a\n1.200,25;b\n"), [NUMBER])["x"]) == [1.5, 1200.25]
    with pytest.raises(InputError, match=r'"1\.200", which may be thousands or a fraction'):
        parse(csv("x;y\n1.200;a\n"), [NUMBER])


@pytest.mark.parametrize(("training", "number"), [("1.200,5", 1200), ("1200.5", 1.2)])
def test_the_mark_seen_in_training_settles_a_later_file_of_the_same_kind(csv, training, number):
    columns, _ = choose_columns(csv(f"x;y\n{training};a\n"), ["x"])
    assert plain(parse(csv("x;y\n1.200;a\n"), columns)["x"]) == [number]


@pytest.mark.parametrize(
    ("training", "later", "decimal", "number"),
    [
        ("x;y\n950;a\n12;b\n700;c\n", "x;y\n1.250;a\n", ",", 1250),
        ("x,y\n950,a\n12,b\n700,c\n", 'x,y\n"1,250",a\n', ".", 1250),
        ("x,y\n1.5,a\n", "x\ty\n1,125\ta\n", ",", 1.125),
        ("x\ty\n1,5\ta\n", "x,y\n1.125,a\n", ".", 1.125),
    ],
)
def test_a_value_that_training_does_not_settle_needs_the_option(csv, training, later, decimal, number):
    columns, _ = choose_columns(csv(training), ["x"])
    with pytest.raises(InputError, match=r"thousands or a fraction\. Pass --decimal"):
        parse(csv(later), columns)
    assert plain(parse(csv(later, decimal=decimal), columns)["x"]) == [number]


def test_rows_with_no_delimiter_are_read_with_the_stored_mark(csv):
    (column,), _ = choose_columns(csv("x;y\n950;a\n12;b\n"), ["x"])
    assert parsed(column, "1.250", 1.125) == [1.25, 1.125]


def test_a_crowd_trained_on_a_typed_frame_reads_a_plain_csv(csv):
    columns, _ = choose_columns(pd.DataFrame({"x": [950, 12]}), ["x"])
    assert plain(parse(csv("x,y\n1.125,a\n"), columns)["x"]) == [1.125]


def test_a_percentage_is_the_fraction_that_a_spreadsheet_stores(csv):
    assert trained_and_parsed(csv("x,y\n12%,a\n0.7%,b\n"))[1]["x"] == [0.12, 0.007]
    assert parsed(NUMBER, "12%", 0.12) == [0.12, 0.12]


def test_durations_are_days_whether_typed_or_saved(csv):
    frame = pd.DataFrame({"x": pd.to_timedelta([36, None, -6], unit="h"), "y": "a"})
    for table in (frame, csv(frame.to_csv(index=False))):
        assert trained_and_parsed(table)[1]["x"] == [1.5, None, -0.25]
    assert parsed(NUMBER, timedelta(hours=12)) == [0.5]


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


def test_categories_that_mean_the_same_share_a_name():
    assert (
        parsed(CATEGORY, " New  York", "new york", "Zu\u0308rich", "ZÜRICH")
        == ["new york"] * 2 + ["zürich"] * 2
    )
    assert parsed(CATEGORY, 1, 1.0, "1", "1.0", True, "TRUE", "01") == ["1"] * 4 + ["true"] * 2 + ["01"]
    assert parsed(CATEGORY, "None", "1.50", 1.5, "100") == ["none", "1.5", "1.5", "100"]


def test_a_typed_frame_gives_the_same_columns_and_cells_as_its_csv(csv):
    frame = pd.DataFrame(
        {
            "floats": [0.1 + 0.2, np.nan, 1e-9],
            "ints": [3, -1, 2**40],
            "nullable": pd.array([1, None, 7], "Int64"),
            "flags": [True, False, True],
            "nullable_flags": pd.array([True, None, False], "boolean"),
            "categorical": pd.Categorical(["b", None, "A"]),
            "moments": pd.to_datetime(["2024-01-31 06:00", None, "1950-05-01 00:00"]),
            "zoned": pd.to_datetime(["2024-01-31 06:00", None, "1950-05-01 00:00"]).tz_localize("Asia/Tokyo"),
            "days": [date(2024, 1, 31), None, date(2020, 2, 29)],
            "mixed": [1, "two", 3.5],
            "blank": [np.nan] * 3,
        }
    )
    columns, cells = trained_and_parsed(frame)
    assert (columns, cells) == trained_and_parsed(csv(frame.to_csv(index=False)))
    assert "".join(column.kind[0] for column in columns) == "nnncccdddcc"


CELLS = {
    NUMBER: [1, 2.5, "1,234", "3", " ", None, "$4", "(5)"],
    CATEGORY: [1, 1.0, True, False, 0, "1", "a", " A", None, "?"],
    DATE: ["2024-01-31", "31/01/2024", "1/31/2024", "2024-01-31T05:00:00.123456789Z", date(1999, 1, 1), None],
}


@given(st.data())
def test_a_cell_is_the_same_alone_as_in_any_batch(data):
    column = data.draw(st.sampled_from(list(CELLS)))
    cells = data.draw(st.lists(st.sampled_from(CELLS[column]), min_size=2, max_size=5))
    assert parsed(column, *cells) == [parsed(column, cell)[0] for cell in cells]


def test_columns_are_found_in_any_case_and_order_but_an_exact_name_wins():
    frame = pd.DataFrame(columns=[" Default ", "age", "AGE"])
    assert (find_column(frame, "default"), find_column(frame, "AGE")) == (" Default ", "AGE")
    assert match_column(frame, "income") is None
    with pytest.raises(InputError, match='2 columns called "Age"'):
        find_column(frame, "Age")


def test_an_unknown_column_gets_the_nearest_name(csv):
    with pytest.raises(InputError, match=r'^loans\.csv has no column "defualt"\. Did you mean "default"\?$'):
        find_column(csv("age,default\n31,no\n"), "defualt")


def later(training, *cells):
    """Cells as a column that was trained on `training` reads them, which a second reading doesn't change."""
    (column,), _ = choose_columns(pd.DataFrame({"x": training}), ["x"], keep_all=True)
    read = parsed(column, *cells)
    assert column.kind != "category" or parsed(column, *read) == read
    return read


@pytest.mark.parametrize(
    "training",
    [
        *([True, False], pd.array([True, None, False]), ["Y", "N"], ["t", "f"], ["Yes", "no", "unknown"]),
        *([1, 0], [1.0, None, 0.0], ["1", "0"], [True, "0", 1, "FALSE"], pd.Categorical([0, 1])),
    ],
    ids=str,
)
def test_a_flag_is_the_same_in_any_spelling(training):
    yes, no = later(training, True, 1, "1.0", "TRUE", "yes", "Y"), later(training, False, 0.0, "0", "No", "f")
    assert len(set(yes)) == len(set(no)) == 1
    assert (yes[0], no[0]) in [("true", "false"), (1, 0)]


@pytest.mark.parametrize("names", [["f", "m"], ["f", "n"], ["n", "t", "y"], ["no", "se", "si", "dk"]])
def test_names_that_only_resemble_flags_stay_apart(names):
    assert later(names, *names) == names


def test_a_code_is_the_same_with_its_leading_zeros_lost():
    assert len(set(later(["02134", "10001"] * 3, "02134", 2134, "2134.0"))) == 1
    assert len(set(later(pd.Categorical([2134, 10001]), "02134", 2134))) == 1
    assert later(pd.Categorical(["01", "001"]), "01", "001") == ["01", "001"]


def test_full_width_letters_and_digits_are_the_plain_ones():
    assert later(["A1", "b"], "\uff21\uff11", "A\u200b1", "\uff2e/\uff21", "x²") == ["a1", "a1", None, "x²"]
    assert parsed(NUMBER, "\uff11\uff0c\uff12\uff13\uff14\uff0e\uff15", "\uffe5\uff0d\uff13") == [1234.5, -3]
    assert find_column(pd.DataFrame(columns=["\uff29\uff24"]), "id") == "\uff29\uff24"


def test_a_column_that_was_stored_with_no_matching_keeps_its_names_apart():
    assert parsed(CATEGORY, "\uff41", "a", True, 1, "07", 7) == ["\uff41", "a", "true", "1", "07", "7"]


@pytest.mark.parametrize(
    "training",
    [pd.Categorical(["NA", "Europe"]), pd.array(["NA", "Europe"], "str"), np.array(["NA", "Europe", None])],
)
def test_na_in_a_typed_column_is_a_name(training):
    assert later(training, "NA", None, "", "N/A") == ["na", None, None, None]


@pytest.mark.parametrize(
    ("cells", "is_name"),
    [(["EU", "APAC"], True), (["Europe", ""], True), (["Europe", "Asia"], False), (["YES", "NO"], False)],
)
def test_na_in_a_csv_file_is_a_name_beside_initials_or_empty_cells(csv, cells, is_name):
    table = csv("x,y\nNA,1\n" + "".join(f"{cell},2\n" for cell in cells))
    assert trained_and_parsed(table)[1]["x"][0] == ("na" if is_name else None)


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


@pytest.mark.parametrize(
    "text", ["2024Q1", "Q1 2024", "Jan 2024", "2024-01", "2024-W01", "2024-01-01/2024-01-07"]
)
def test_a_period_is_its_first_day(text):
    assert parsed(DATE, text) == [LAST_OF_JANUARY - 30]


def test_a_far_date_is_read_beside_one_with_nanoseconds():
    assert parsed(DATE, "9999-12-31", "2024-01-31T00:00:00.000000001") == [2_932_896, LAST_OF_JANUARY]
