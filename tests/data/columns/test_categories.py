"""Which spellings of a category are one name, and which are blanks."""

import numpy as np
import pandas as pd
import pytest

from tests.data.columns.read_cells import CATEGORY, NUMBER, parsed, trained_and_parsed
from wocbots.data.columns.inference import choose_columns
from wocbots.data.headers import find_column


def test_a_category_keeps_its_single_quotes_as_stored_models_do():
    assert parsed(CATEGORY, "'a'", "'4'") == ["'a'", "'4'"]


def test_categories_that_mean_the_same_share_a_name():
    assert (
        parsed(CATEGORY, " New  York", "new york", "Zu\u0308rich", "ZÜRICH")
        == ["new york"] * 2 + ["zürich"] * 2
    )
    assert parsed(CATEGORY, 1, 1.0, "1", "1.0", True, "TRUE", "01") == ["1"] * 4 + ["true"] * 2 + ["01"]
    assert parsed(CATEGORY, "None", "1.50", 1.5, "100") == ["none", "1.5", "1.5", "100"]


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
