import pandas as pd
import pytest

from wocbots.errors import InputError
from wocbots.tables.ids import read_ids, require_unique


@pytest.mark.parametrize(
    ("cells", "ids"),
    [
        ([" 007 ", "NA", "aB", "1.0", " ", None], ["007", "NA", "aB", "1.0", "", ""]),
        ([7.0, None, 1.5], ["7", "", "1.5"]),
        ([1234567890123456789, -5], ["1234567890123456789", "-5"]),
    ],
)
def test_ids_come_back_as_given(cells, ids):
    assert read_ids(pd.DataFrame({"ID": cells}), "id") == ids


def test_repeated_ids_are_counted_and_a_few_shown():
    require_unique(["7", "007", "a", "A"], "loans.csv")
    with pytest.raises(InputError, match=r'loans\.csv repeats 4 ids: "a", "b", "c" and more\.'):
        require_unique(list("abcdeabcd"), "loans.csv")


def test_a_blank_id_is_refused():
    with pytest.raises(InputError, match=r"has 1 blank id, in row 2\."):
        require_unique(["a", ""], "loans.csv")
