"""Numbers as people write them, and their decimal mark."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tests.data.columns.read_cells import NUMBER, parsed, plain, trained_and_parsed
from wocbots.data.columns.inference import choose_columns
from wocbots.data.columns.parsing import parse
from wocbots.errors import InputError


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


@pytest.mark.parametrize("text", ["about 5", "#DIV/0!", "1,2,3", "5$5", "-", "$", "1_000", "0x1F", True])
def test_text_in_a_number_column_is_never_a_blank(text):
    with pytest.raises(InputError, match=r'the table, row 2 of column "x" holds .* not a number\. Correct'):
        parsed(NUMBER, "1", text)


@pytest.mark.parametrize("cell", [np.inf, "-inf", "1e999"])
def test_infinity_is_refused(cell):
    with pytest.raises(InputError, match=r"row 2 .* not a finite number"):
        parsed(NUMBER, 1.5, cell)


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
