import pytest

from wocbots.data.read.options import ReadOptions
from wocbots.data.read.reading import read_table


@pytest.fixture
def csv(tmp_path):
    def read(text, **options):
        (tmp_path / "loans.csv").write_text(text)
        return read_table(tmp_path / "loans.csv", ReadOptions(**options))

    return read
