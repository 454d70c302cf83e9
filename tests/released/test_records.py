"""The verdicts and outcomes in the first release's files become decisions, each with its own outcome."""

import json
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from tests.released.questions import FILES, FIRST
from wocbots.client.local import LocalCrowd
from wocbots.crowd.link import run_now
from wocbots.errors import StateError
from wocbots.store import at_rest
from wocbots.store.store import Store

DECIDE_THE_FIRST_ROWS_AGAIN = """INSERT INTO rounds
    SELECT NULL, '2030-01-01 00:00:00', occasion, (SELECT sum(rows) FROM rounds), rows, ids, probability,
    opinions, unheld, beliefs FROM rounds ORDER BY id LIMIT 1"""


def verdicts_in(old):
    """Each row of each round of format 1, with the outcome that was given to it."""
    labels = {
        (each, number): label
        for each, number, label in old.execute("SELECT id, round, positive FROM outcomes")
    }
    query = """SELECT rounds.id, held_at, trust, ids, probability
        FROM rounds JOIN occasions ON occasions.id = rounds.occasion ORDER BY rounds.id"""
    return [
        [each, held_at, trust, probability, {0: "no", 1: "yes", None: ""}[labels.get((each, number))]]
        for number, held_at, trust, ids, given in old.execute(query)
        for each, probability in zip(json.loads(ids), np.frombuffer(given), strict=True)
    ]


@pytest.mark.parametrize("name", [*FIRST.names("crowd"), "served/served"])
def test_every_verdict_becomes_a_decision_and_keeps_its_own_outcome(tmp_path, name):
    path = shutil.copyfile(FILES / f"{name}.crowd", tmp_path / "old.crowd")
    with closing(sqlite3.connect(path)) as old, old:
        old.execute(DECIDE_THE_FIRST_ROWS_AGAIN)
        expected, (outcomes,) = verdicts_in(old), old.execute("SELECT count(*) FROM outcomes").fetchone()
    with at_rest.writing(path):
        pass
    found = (crowd := LocalCrowd(path)).decisions()
    assert found[["id", "decided_at", "release", "probability", "outcome"]].to_numpy().tolist() == expected
    assert found["decision"].tolist() == list(range(1, len(expected) + 1))
    assert (found["outcome"] != "").sum() == outcomes == crowd.status().outcomes > 0
    latest = crowd.explain(expected[0][0])
    assert (latest.decided_at, latest.other_decisions) == ("2030-01-01 00:00:00", 1)


@pytest.mark.parametrize("files", [FILES, FILES.with_name("23750db")], ids=["first", "second"])
def test_old_decisions_are_packed_for_monitoring(tmp_path, monkeypatch, files):
    monkeypatch.setattr("wocbots.store.crowd.decision_columns.DECISIONS_A_BLOCK", 1)
    path = shutil.copyfile(files / "served/served.crowd", tmp_path / "old.crowd")
    with Store.held(path) as store:
        assert run_now(store.upkeep.pack_decisions())
    found, periods = LocalCrowd(path).decisions(), LocalCrowd(path).monitor().periods
    assert sum(each.decisions for each in periods) == len(found)
    assert sum(each.absent for each in periods) == (found["absent"] != "").sum()
    assert sum(each.outcomes for each in periods) == (found["outcome"] != "").sum() > 0


def test_a_release_whose_models_were_replaced_replays_but_is_neither_asked_nor_promoted(tmp_path):
    crowd = LocalCrowd(shutil.copyfile(FILES / "default.crowd", tmp_path / "old.crowd"))
    assert crowd.explain(decision=1).trust_version == 1
    for use in (lambda: crowd.promote(1), lambda: crowd.describe((), 1), lambda: crowd.correlations(1)):
        with pytest.raises(StateError, match="only for replays"):
            use()


def test_ids_that_a_packed_batch_left_with_spaces_can_be_forgotten(tmp_path):
    path = shutil.copyfile(FILES / "default.crowd", tmp_path / "old.crowd")
    with closing(sqlite3.connect(path)) as old, old:
        (row,) = old.execute("SELECT id FROM outcomes").fetchone()
        old.execute("UPDATE rounds SET ids = replace(ids, ?, ?)", [f'"{row}"', f'"{row}  "'])
        old.execute("UPDATE outcomes SET id = id || '  ' WHERE id = ?", [row])
    forgotten = LocalCrowd(path).forget(row)
    assert (forgotten.decisions, forgotten.outcomes) == (1, 1)


def test_ids_that_were_stored_as_floats_are_found_and_forgotten_in_any_spelling(tmp_path):
    path = shutil.copyfile(FILES / "default.crowd", tmp_path / "old.crowd")
    with closing(sqlite3.connect(path)) as old, old:
        (row,) = old.execute("SELECT id FROM outcomes").fetchone()
        old.execute("UPDATE rounds SET ids = replace(ids, ?, ?)", [f'"{row}"', '"987654.0"'])
        old.execute("UPDATE outcomes SET id = '987654.0' WHERE id = ?", [row])
    assert LocalCrowd(path).decisions(row=987654)["id"].tolist() == ["987654"]
    forgotten = LocalCrowd(path).forget("987654.0")
    assert (forgotten.decisions, forgotten.outcomes) == (1, 1)
    assert b"987654" not in path.read_bytes()
