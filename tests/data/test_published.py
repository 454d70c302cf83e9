import numpy as np
import pytest

from wocbots.data.cells import blanks
from wocbots.data.columns.inference import choose_columns
from wocbots.data.columns.parsing import parse
from wocbots.data.labels.values import find_labels, parse_labels
from wocbots.data.read.options import ReadOptions
from wocbots.data.read.reading import read_table
from wocbots.errors import InputError

TELCO = "WA_Fn-UseC_-Telco-Customer-Churn.csv"
NO_HEADER = ("adult.test", "german.data")


@pytest.mark.parametrize(
    ("name", "rows", "positive", "positives", "numbers", "blank", "left_out"),
    [
        ("bank.csv", 4521, "yes", 521, 7, 0, {}),
        (TELCO, 7043, "Yes", 1869, 4, 11, {"customerID": "ids"}),
        (
            "airline-train.csv.gz",
            103_904,
            "satisfied",
            45_025,
            18,
            310,
            {"unnamed_1": "row numbers", "id": "ids"},
        ),
        ("adult.test", 16_281, ">50K.", 3846, 6, 2203, {}),
        ("german.data", 1000, "2", 300, 7, 0, {}),
    ],
)
def test_published_files_are_read_as_downloaded(
    data, name, rows, positive, positives, numbers, blank, left_out
):
    table = read_table(data / "as-published" / name, ReadOptions(header=False if name in NO_HEADER else None))
    *features, target = table.columns
    labels = find_labels(table, target)
    columns, reasons = choose_columns(table, features)
    assert (len(table), labels.positive, parse_labels(table, labels).sum()) == (rows, positive, positives)
    assert (sum(column.kind == "number" for column in columns), reasons) == (numbers, left_out)
    assert np.sum([blanks(cells) for cells in parse(table, columns).values()]) == blank


@pytest.mark.parametrize("name", NO_HEADER)
def test_published_files_with_no_header_name_the_option(data, name):
    with pytest.raises(InputError, match="--no-header"):
        read_table(data / "as-published" / name)
