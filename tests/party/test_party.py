"""A party that starts again, with models from an earlier training."""

import shutil
from contextlib import closing

import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from tests.party.parties import party_of
from tests.released.questions import FILES
from wocbots.casting import CrowdSpec, Role
from wocbots.learners.external.models import SklearnModel, pack_external
from wocbots.party.data.sources import FileSource
from wocbots.store.schema import MODEL_FILE


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FILES / "served/bank", tmp_path / "bank")


def offered(folder, spec=None, **data):
    with closing(party_of(FileSource(folder / "bank.csv"), folder, spec, **data)) as party:
        return party.versions("bank")


def test_no_release_reads_a_column_that_its_party_has_withdrawn(folder, caplog):
    rows = pd.read_csv(folder / "bank.csv")
    *kept, last = rows.columns.drop("id")
    assert offered(folder) and not offered(folder, CrowdSpec(ignore=[last]), withdraw_columns=True)
    assert not offered(folder, CrowdSpec([Role(kept)]))
    rows.drop(columns=last).to_csv(folder / "bank.csv", index=False)
    assert not offered(folder)
    assert [f'reads "{last}"' in each.reason for each in caplog.records if "not offered" in each.message] == [
        True
    ] * 3


def test_a_column_is_withdrawn_however_wide_the_letters_that_name_it(folder):
    last = pd.read_csv(folder / "bank.csv").columns[-1]
    full_width = "".join(chr(ord(letter) + 0xFEE0) for letter in last)
    assert offered(folder) and not offered(folder, CrowdSpec(ignore=[full_width]), withdraw_columns=True)


def test_a_column_that_has_only_become_useless_withdraws_no_model(folder):
    rows = pd.read_csv(folder / "bank.csv")
    rows.assign(**{rows.columns[-1]: None}).to_csv(folder / "bank.csv", index=False)
    assert offered(folder)


@pytest.mark.parametrize("still_runs", [True, False])
def test_a_model_from_another_scikit_learn_is_offered_only_if_it_runs(
    folder, caplog, monkeypatch, still_runs
):
    fitted = LogisticRegression().fit([[0], [1]], [0, 1])
    if not still_runs:
        del fitted.intercept_  # as when a later version needs an attribute that an earlier never saved
    with monkeypatch.context() as then:
        then.setattr("sklearn.base.__version__", "0.24.2")
        packed = pack_external(SklearnModel([fitted]))
    with closing(MODEL_FILE.open_to_write(folder / "bank.models")) as connection, connection:
        connection.execute("UPDATE models SET outsider = ?", [packed])
    assert bool(offered(folder)) == still_runs
    (entry,) = (each for each in caplog.records if each.levelname == "WARNING")
    assert (
        entry.saved_by == "0.24.2" if still_runs else "Install scikit-learn 0.24.2, or train" in entry.reason
    )


def test_a_start_without_the_models_neither_takes_a_refused_file_nor_loses_the_last_good_copy(folder):
    rows, models = pd.read_csv(folder / "bank.csv"), folder / "bank.models"

    def start():
        with closing(party_of(FileSource(folder / "bank.csv"), folder)) as party:
            return len(party.file.snapshot.ids), bool(party.file.stale), bool(party.versions("bank"))

    assert start() == (len(rows), False, True)
    rows[: len(rows) // 4].to_csv(folder / "bank.csv", index=False)
    away = models.rename(folder / "away")
    assert start() == (len(rows), True, False)
    away.replace(models)
    assert start() == (len(rows), True, True)


def test_forget_says_which_ids_the_last_good_copy_still_holds(folder, wocbots):
    rows, forget = pd.read_csv(folder / "bank.csv", dtype=str), ("forget", folder / "bank.models")
    offered(folder)
    asked = *forget, (first := rows["id"][0]), "nobody"
    assert f'bank.last-good still holds the cells of "{first}".' in wocbots(*asked).notes
    rows[1:].to_csv(folder / "bank.csv", index=False)
    offered(folder)
    assert "still holds" not in wocbots(*asked).notes
