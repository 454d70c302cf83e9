"""What `Client` and a crowd file share: asking with data frames."""

import pandas as pd
import polars as pl
import pytest

from tests.samples import loans, trained
from wocbots.client.local import LocalCrowd
from wocbots.errors import InputError

NEW = loans(20, 1)


@pytest.fixture
def crowd(tmp_path):
    trained().save(tmp_path / "a.crowd")
    return LocalCrowd(tmp_path / "a.crowd")


def test_polars_an_index_of_ids_and_a_lone_name_are_taken_as_meant(crowd):
    expected = crowd.predict(NEW, id_column="id", without=["job"]).to_dict("list")
    for frame in (pl.from_pandas(NEW), NEW.set_index("id")):
        assert crowd.predict(frame, id_column="id", without="JOB").to_dict("list") == expected


@pytest.mark.parametrize("dtype", ["str", "string", "Int64"])
def test_a_row_without_an_id_is_decided_however_its_blank_is_stored(crowd, dtype):
    rows = NEW[:2].assign(id=pd.array([None, 7], "Int64").astype(dtype))
    assert crowd.predict(rows, id_column="id")["id"].tolist() == ["", "7"]


def test_an_id_column_is_never_lost_under_a_column_of_verdicts(crowd):
    with pytest.raises(InputError, match="Rename it"):
        crowd.predict(NEW.rename(columns={"id": "prediction"}), id_column="prediction")


def test_outcomes_that_lack_a_column_or_every_label_say_so(crowd):
    with pytest.raises(InputError, match='no column "job"'):
        crowd.report_outcomes(NEW.drop(columns="job"), id_column="id")
    with pytest.raises(InputError, match="is blank"):
        crowd.report_outcomes(NEW.assign(default=None), id_column="id")
