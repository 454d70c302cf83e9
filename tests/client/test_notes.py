"""The notes on a batch's verdicts, which reach Python callers as they do the command's user."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from tests.samples import loans, trained
from wocbots import CrowdClassifier
from wocbots.client.frames import FrameRequest, Options
from wocbots.client.local import LocalCrowd
from wocbots.crowd.tally import Verdicts
from wocbots.data.cells import Categories
from wocbots.errors import VerdictWarning
from wocbots_cli.main import app

NEW = loans(300, 1)
SPOILT = NEW.assign(income=NEW["income"] / 1000)
SMALLER = 'Column "income" is unlike the training rows: it is about .* times smaller'


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    trained().save(path := tmp_path_factory.mktemp("notes") / "a.crowd")
    return path


def test_a_batch_in_other_units_gets_a_note_from_a_file_and_from_the_classifier(path):
    for predict in (LocalCrowd(path).predict, trained().predict, CrowdClassifier.load(path).predict):
        with pytest.warns(VerdictWarning, match=SMALLER):
            predict(SPOILT)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            predict(NEW), predict(SPOILT[:1])
        assert not any("unlike" in str(each.message) for each in caught)


def test_python_is_warned_of_every_note_that_the_command_prints(path, tmp_path):
    rows = SPOILT.assign(job="astronaut", score=None)
    rows.to_csv(table := tmp_path / "rows.csv", index=False)
    printed = CliRunner().invoke(app, ["predict", str(path), str(table)]).stderr
    with pytest.warns(VerdictWarning) as caught:
        notes = LocalCrowd(path).predict(rows).attrs["notes"]
    assert [str(each.message) for each in caught] == notes == printed.splitlines() and len(notes) >= 4
    assert {each.filename for each in caught} == {__file__}


def test_the_notes_on_a_table_in_parts_add_up(path):
    rows = NEW.assign(job="astronaut")
    *_, last = LocalCrowd(path).predict_batches([rows[:100], rows[100:]])
    unseen = '300 cells of "job" held a category that training never met, or met too seldom to keep.'
    assert unseen in last.attrs["notes"]


def test_the_group_is_not_noted_as_unused_since_no_agent_may_read_it(path):
    parties = replace(
        LocalCrowd(path).describe(), id_column="id", needs_ids=True, columns=(), group_column="job"
    )
    request = FrameRequest(NEW[:1][["id", "job", "age"]], parties, Options(threshold=0.5))
    with pytest.warns(VerdictWarning, match='No agent reads "age" from'):
        request.answer(Verdicts(np.ones(1), np.zeros(1, int), Categories((), np.array([-1])), {}))
