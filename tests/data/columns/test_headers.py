"""Finding a column by its name."""

import pandas as pd
import pytest

from wocbots.data.headers import find_column, match_column
from wocbots.errors import InputError


def test_columns_are_found_in_any_case_and_order_but_an_exact_name_wins():
    frame = pd.DataFrame(columns=[" Default ", "age", "AGE"])
    assert (find_column(frame, "default"), find_column(frame, "AGE")) == (" Default ", "AGE")
    assert match_column(frame, "income") is None
    with pytest.raises(InputError, match='2 columns called "Age"'):
        find_column(frame, "Age")


def test_an_unknown_column_gets_the_nearest_name(csv):
    with pytest.raises(InputError, match=r'^loans\.csv has no column "defualt"\. Did you mean "default"\?$'):
        find_column(csv("age,default\n31,no\n"), "defualt")
