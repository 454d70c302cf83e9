import asyncio
import re
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from tests.released.questions import FILES
from tests.samples import loans, round_of, trained
from tests.store.on_disk import files_holding, holders_of, query
from wocbots.client.local import LocalCrowd
from wocbots.errors import InputError, NotFoundError, StateError
from wocbots.store import at_rest
from wocbots.store.crowd.decisions import Origin
from wocbots.store.operations.history_export import export_history
from wocbots.store.sqlite_access import old_bytes
from wocbots.store.store import Store

NEW = loans(1300, 1)
GONE = "c1-000007"


def decide(path, frame, request="", rules="deliberate"):
    transcript, tallied = round_of(trained(rules)._runner, frame)
    origin = Origin("web", request=request, checksum=123)
    with at_rest.writing(path) as file, file.transaction():
        file.decisions.add(1, frame["id"].tolist(), transcript, tallied.verdicts.probability, origin)
    return transcript


@pytest.fixture
def path(location):
    trained().save(location)
    return location


@pytest.fixture
def file_path(tmp_path):
    trained().save(path := tmp_path / "loans.crowd")
    return path


@pytest.mark.parametrize("rules", ["deliberate", "paper"])
def test_an_id_leaves_no_trace_and_the_others_stay_as_they_were(location, tmp_path, rules):
    trained(rules).save(path := location)
    alone = decide(path, NEW[7:8], "order-of-ann", rules)
    decide(path, NEW[:20], "batch-with-ann", rules)
    decide(path, NEW[10:12], "another", rules)
    decide(path, NEW, rules=rules)  # which joins the backlog
    (crowd := LocalCrowd(path)).report_outcomes(NEW[["id", "default"]][:20], id_column="id")
    before, story = crowd.decisions(), crowd.explain(decision=10)
    traces = GONE, "order-of-ann", "batch-with-ann", alone.opinions[0, :, 0].tobytes()
    assert all(holders_of(path, each) for each in traces)

    forgotten = crowd.forget(f" {GONE} ", "nobody", GONE)

    assert (forgotten.decisions, forgotten.outcomes, forgotten.unknown) == (3, 1, ("nobody",))
    assert [each for each in traces if holders_of(path, each)] == []
    assert crowd.decisions().equals(rest := before[before["id"] != GONE].reset_index(drop=True))
    assert list(crowd.find_decisions(page=7)) == list(crowd.find_decisions())
    assert crowd.explain(decision=10) == story
    assert crowd.status().verdicts == crowd.count_decisions(since="2000-01-01") == len(rest)
    assert query(path, "SELECT request, checksum FROM rounds ORDER BY id") == [
        (None, 0),
        ("another", 123),
        (None, 123),
    ]
    for subject in ({"row": GONE}, {"decision": 1}, {"decision": 9}):
        with pytest.raises(NotFoundError):
            crowd.explain(**subject)
    export_history(path, tmp_path / "history.db", [], 10**6 if rules == "deliberate" else 5)
    while asyncio.run(Store.at_rest(path).upkeep.index_round()):
        pass
    assert not (files_holding(tmp_path, GONE) or holders_of(path, GONE))


def ids_with_stray_copies(path):
    shuffled = loans(6000, 2).sample(frac=1, random_state=0)
    for start in range(0, len(shuffled), 200):
        decide(path, shuffled[start : start + 200])
    copies = Counter(re.findall(rb"c2-\d{6}", path.read_bytes()))
    moved = [each.decode() for each, count in copies.items() if count > 2][:3]  # a round's, and the index's
    assert moved
    return moved


@pytest.mark.parametrize("auto_vacuum", ["NONE", "INCREMENTAL"])
def test_copies_that_a_growing_index_left_in_its_pages_are_cleared(file_path, auto_vacuum):
    with closing(sqlite3.connect(path := file_path)) as shell:
        shell.executescript(f"PRAGMA auto_vacuum = {auto_vacuum}; VACUUM")
    moved = ids_with_stray_copies(path)
    assert LocalCrowd(path).forget(*moved).decisions == len(moved)
    assert not [each for each in moved if files_holding(path.parent, each)]
    assert query(path, "PRAGMA integrity_check") == [("ok",)]


def test_a_served_file_loses_stray_copies_for_good_and_is_not_rewritten(file_path, monkeypatch):
    moved = ids_with_stray_copies(path := file_path)
    monkeypatch.setattr(old_bytes, "_vacuum", None)

    async def forget_and_write_every_page_of_the_index(store):
        await store._write(lambda file: file.sql.rows("SELECT * FROM decision_ids"))
        await store.erasures.forget(moved)
        await store._write(lambda file: file.sql.run("UPDATE decision_ids SET decided = 1 - decided"))

    with Store.open(path) as store:
        asyncio.run(forget_and_write_every_page_of_the_index(store))
    assert not [each for each in moved if files_holding(path.parent, each)]
    assert query(path, "PRAGMA integrity_check") == [("ok",)]
    assert LocalCrowd(path).count_decisions() == 6000 - len(moved)


def test_the_file_is_not_rewritten_when_deleting_is_enough(file_path, monkeypatch):
    path = file_path
    decide(path, NEW[:20])
    monkeypatch.setattr(old_bytes, "_vacuum", None)
    assert LocalCrowd(path).forget(GONE).decisions == 1 and not files_holding(path.parent, GONE)


def test_an_id_that_json_escapes_is_forgotten(path):
    decide(path, NEW[:3].assign(id=['Zoë "Ø" Brontë', "null", "other"]))
    assert LocalCrowd(path).forget('Zoë "Ø" Brontë').decisions == 1
    assert not holders_of(path, "Bront")
    assert LocalCrowd(path).decisions()["id"].tolist() == ["null", "other"]


def test_pages_freed_before_the_upgrade_are_cleared(tmp_path):
    path = shutil.copy(FILES / "served/served.crowd", tmp_path / "served.crowd")
    ((known,),) = query(path, "SELECT id FROM outcomes LIMIT 1")
    with closing(sqlite3.connect(path)) as old:
        old.executescript(
            "PRAGMA secure_delete = OFF; CREATE TABLE pruned AS SELECT"
            " replace(hex(zeroblob(200000)), '00', 'pruned-long-ago '); DROP TABLE pruned"
        )
    forgotten = LocalCrowd(path).forget(known, "pruned-long-ago")
    assert forgotten.outcomes and forgotten.decisions and forgotten.unknown == ("pruned-long-ago",)
    assert not files_holding(tmp_path, known) and not files_holding(tmp_path, "pruned-long-ago")


def test_every_training_forgets_and_a_newcomer_can_still_be_added(tmp_path, wocbots):
    path, rows = tmp_path / "loans.crowd", loans(200)[["id", "score", "income", "age", "default"]]
    rows.to_csv(data := tmp_path / "loans.csv", index=False)
    for seed in (1, 2):
        fit = f"fit {data} --target=default --id=id --agent=score --agent=income --epochs=2 --seed={seed}"
        assert wocbots(*fit.split(), "--out", path).ok
    with at_rest.reading(path) as file:
        prints = [file.training_rows.read(file.crowd(each)).fingerprints[5].tobytes() for each in (1, 2)]
    said = wocbots("forget", path, "c0-000005", "nobody").out
    assert "in 2 trainings" in said and 'Nothing was held on "nobody"' in said
    assert wocbots("add", path, data, "--agent=age").ok
    LocalCrowd(path).promote(1)
    assert files_holding(tmp_path, "c0-000005") == ["loans.csv"]
    assert not any(files_holding(tmp_path, each) for each in prints)
    assert LocalCrowd(path).training_rows_in(rows) == 199


@pytest.mark.parametrize("ids", [(), (" ",), (["a", "b"],), (np.nan,)])
def test_what_is_no_id_is_refused(file_path, ids):
    with pytest.raises(InputError):
        LocalCrowd(file_path).forget(*ids)


def test_a_retry_is_refused_only_to_the_caller_who_asked(path):
    decide(path, NEW[:20], "first")
    LocalCrowd(path).forget(GONE)
    with at_rest.reading(path) as file:
        origin = Origin("web", request="first")
        assert file.decisions.made_for(replace(origin, caller="app")) == []
        with pytest.raises(StateError, match="since been forgotten"):
            file.decisions.made_for(origin)


@pytest.mark.parametrize("odd", ["ann\0x", "ann'; --", '=ann("é")', "ann" + "n" * 197, "null"])
def test_an_id_of_odd_text_takes_its_own_outcome_once_and_is_forgotten_alone(path, odd):
    decide(path, rows := NEW[:2].assign(id=["ann", odd]))
    crowd, outcomes = LocalCrowd(path), rows[["id", "default"]]
    assert [crowd.report_outcomes(outcomes, id_column="id").new for _ in range(2)] == [2, 0]
    assert crowd.forget(odd).outcomes == 1
    assert (
        query(path, "SELECT id FROM outcomes") == [("ann",)]
        and crowd.count_decisions(since="2000-01-01") == 1
    )
