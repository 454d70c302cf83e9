"""What holds for cells of every kind."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.data.columns.read_cells import CATEGORY, DATE, NUMBER, parsed, trained_and_parsed
from wocbots.data.columns.parsing import parse
from wocbots.errors import InputError


@pytest.mark.parametrize("column", [NUMBER, DATE, CATEGORY])
def test_the_usual_marks_for_missing_are_blanks(column):
    assert parsed(column, "", " ", "NA", "n/a", "?", "NULL", "NaN", None, np.nan, pd.NA) == [None] * 10


def test_an_error_counts_rows_from_the_start_of_the_file(csv):
    with pytest.raises(InputError, match=r'In loans\.csv, row 4 of column "X" holds "four"'):
        parse(csv("X,y\n1,a\n2,b\n3,c\nfour,d\n").iloc[2:], [NUMBER])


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
