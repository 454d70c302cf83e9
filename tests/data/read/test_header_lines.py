"""Tables with more than one line of names above their rows."""

import pandas as pd
import pytest

from wocbots.data.read.options import ReadOptions
from wocbots.data.read.reading import read_table
from wocbots.errors import InputError

HEADER = ["id", "limit", "job", "default"]
ROWS = [[1, 2000, "clerk", "no"], [2, 500, "cook", "yes"], [3, 1200, "cook", "no"]]


@pytest.fixture(params=["csv", "xlsx"])
def saved(request, tmp_path):
    def save(*lines):
        frame, path = pd.DataFrame(lines, dtype=object), tmp_path / f"loans.{request.param}"
        (frame.to_csv if request.param == "csv" else frame.to_excel)(path, header=False, index=False)
        return path

    return save


@pytest.mark.parametrize(
    "codes",
    [
        [None, "X1", "X2", "Y"],
        ["Unnamed: 0", "X1", "X2", "Y"],
        ["Column1", "Column2", "Column3", "Column4"],
        ["A", "B", "C", "D"],
        [0, 1, 2, 3],
    ],
)
def test_a_row_of_codes_above_the_header_is_skipped(saved, codes):
    table = read_table(saved(["Loans", None, None, None], codes, HEADER, *ROWS))
    assert list(table) == HEADER
    assert table["limit"].astype(int).tolist() == [2000, 500, 1200]


@pytest.mark.parametrize(
    "lines",
    [
        [["customer", None, "work", "result"], HEADER],
        [HEADER, ["number", "EUR", None, None]],
        [["X1", "X2", "X3", "Y"], ["kg", "kg", "text", "text"]],
    ],
    ids=["groups above", "units below", "units below codes"],
)
def test_other_second_headers_are_refused_by_their_lines(saved, lines):
    path = saved(*lines, *ROWS)
    with pytest.raises(InputError, match="two header rows, in lines 1 and 2"):
        read_table(path)
    assert len(read_table(path, ReadOptions(header=True))) == 4


@pytest.mark.parametrize(
    "first",
    [
        [0, "unknown", "nurse", "maybe"],
        ["A7", "unknown", "nurse", "no"],
        ["NA", "?", "nurse", "maybe"],
        ["1e3", "2e3", "nurse", "maybe"],
    ],
)
def test_an_odd_first_row_under_codes_is_still_a_row(saved, first):
    table = read_table(saved(["X1", "X2", "X3", "Y"], first, *ROWS))
    assert (list(table), len(table)) == (["X1", "X2", "X3", "Y"], 4)
