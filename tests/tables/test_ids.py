import pandas as pd
import pytest

from wocbots.errors import InputError
from wocbots.tables.ids import read_ids, require_unique
from wocbots.tables.reading import read_table
from wocbots.tables.writing import write_csv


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


def test_ids_that_we_wrote_are_read_back(tmp_path):
    ids = ["-Nx3a", "@bob", "+44 20 7946", "=1", "a;=1", "-5", "'-5", "'t Hooft", "O'Neil"]
    write_csv([pd.DataFrame({"id": ids, "p": 0.5})], tmp_path / "out.csv")
    assert read_ids(read_table(tmp_path / "out.csv"), "id") == ids
