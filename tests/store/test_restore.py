"""Restoring a backup, and a file that is replaced while it is served."""

import asyncio
import hashlib
import os
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest

from aggregator_service.live_view.decisions import DecisionForm, decision_page
from aggregator_service.live_view.releases import ReleaseForm, release_page
from tests.released.questions import FILES
from tests.samples import loans, round_of, trained
from tests.store.on_disk import holders_of, names_in, query
from wocbots.client.local import LocalCrowd
from wocbots.crowd.link import run_now
from wocbots.errors import InputError, NotFoundError, StateError, StorageError
from wocbots.privacy.budget import epsilon_of
from wocbots.privacy.ledger import Cohort, Entry
from wocbots.store import at_rest
from wocbots.store.backups import back_up
from wocbots.store.crowd.decisions import Origin
from wocbots.store.restoring import restore
from wocbots.store.store import Store

FIRST, SECOND, THIRD = (loans(30, seed) for seed in (1, 2, 3))
GONE = FIRST["id"][7]
KILLED_WRITER = """
import os, sqlite3, sys
connection = sqlite3.connect(sys.argv[1])
connection.executescript("PRAGMA journal_mode = WAL; INSERT INTO shut_out VALUES ('only in the log')")
os._exit(0)
"""


def change(path, work):
    with at_rest.writing(path) as file, file.transaction():
        return work(file)


def decide(path, rows, request=""):
    transcript, tallied = round_of(trained()._runner, rows)
    given = rows["id"].tolist(), transcript, tallied.verdicts.probability, Origin("web", request=request)
    return change(path, lambda file: file.decisions.add(1, *given))


def reweight(path):
    return change(path, lambda file: file.releases.add_reweighted(file.crowd(), "test", "").version)


def spend(path, key):
    one = np.ones(1, np.int64)
    entry = Entry(key, time.time(), "bank", Cohort(key, one, one, one, one, one > 0), 0.1, one)
    change(path, lambda file: file.label_answers.add([entry]))


@pytest.fixture
def path(tmp_path):
    (tmp_path / "live").mkdir()
    trained().save(path := tmp_path / "live/loans.crowd")
    decide(path, FIRST, "first")
    return path


@pytest.fixture
def crowd(location):
    """The same crowd, in each kind of store."""
    trained().save(location)
    decide(location, FIRST, "first")
    return location


@pytest.fixture
def monday(crowd, tmp_path_factory):
    back_up(crowd, copy := tmp_path_factory.mktemp("backups") / "monday.crowd")
    return copy


@pytest.fixture
def backup(path, tmp_path):
    back_up(path, tmp_path / "monday.crowd")
    return tmp_path / "monday.crowd"


def test_no_number_is_given_again_and_a_lost_decision_takes_no_outcome(path, backup, wocbots):
    before, lost, release = backup.read_bytes(), decide(path, SECOND), reweight(path)
    assert "next decision is number 61" in wocbots("restore", backup, "--to", path).out
    assert (decide(path, THIRD), reweight(path)) == (61, release + 1)
    with pytest.raises(NotFoundError, match="no decision 31"):
        LocalCrowd(path).report_outcomes(SECOND[["default"]][:1].assign(n=lost), decision_column="n")
    assert not LocalCrowd(path).status().notes and backup.read_bytes() == before
    assert names_in(path.parent) == ["loans.crowd", "loans.crowd.replaced-1"]
    assert LocalCrowd(path.with_name("loans.crowd.replaced-1")).explain(decision=lost).id == SECOND["id"][0]


def test_revocations_are_as_the_replaced_file_had_them_even_after_a_kill(path, tmp_path):
    change(path, lambda file: file.shut_out.put("let back in", True))
    back_up(path, backup := tmp_path / "backup")
    change(path, lambda file: (file.shut_out.put("let back in", False), file.shut_out.put("serial:3F", True)))
    subprocess.run([sys.executable, "-c", KILLED_WRITER, path], check=True)
    restore(backup, path)
    assert change(path, lambda file: file.shut_out.names()) == {"serial:3F", "only in the log"}


def test_the_total_epsilon_stays(crowd, tmp_path):
    spend(crowd, "before")
    back_up(crowd, backup := tmp_path / "backup")
    spend(crowd, "after")
    spent = LocalCrowd(crowd).status().label_budget
    restore(backup, crowd)
    assert LocalCrowd(crowd).status().label_budget == spent
    assert spent.epsilon == pytest.approx(epsilon_of(0.2))


def test_what_each_file_spent_counts(crowd, monday):
    spend(crowd, "one"), spend(monday, "other")
    restore(monday, crowd)
    assert LocalCrowd(crowd).status().label_budget.parties[0].sums == 2


def test_forgotten_ids_stay_forgotten_through_two_restores_and_leave_no_readable_trace(crowd, monday):
    gone = GONE, FIRST["id"][8]
    assert all(holders_of(crowd, each) for each in gone)
    LocalCrowd(crowd).forget(*gone)
    assert [restore(monday, crowd).forgotten for _ in range(2)] == [2, 2]
    for each in (*gone, *(hashlib.sha256(each.encode()).digest() for each in gone)):
        assert not holders_of(crowd, each)
    assert LocalCrowd(crowd).count_decisions() == 28
    with pytest.raises(StateError, match="since been forgotten"):
        change(crowd, lambda file: file.decisions.made_for(Origin("web", request="first")))


def test_a_customer_who_came_back_before_the_backup_is_kept_unless_forgotten_again(crowd, monday, tmp_path):
    LocalCrowd(crowd).forget(GONE)
    decide(crowd, FIRST[7:8])
    back_up(crowd, later := tmp_path / "later")
    assert [restore(each, crowd).forgotten for each in (monday, later)] == [1, 0]
    assert LocalCrowd(crowd).forget(GONE).decisions == 1 and restore(later, crowd).forgotten == 1


def made_anew(path):
    path.unlink()
    change(path, lambda file: file.shut_out.put("since", True))


LOSSES = {
    "deleted": lambda path, backup: path.unlink(),
    "cut short": lambda path, backup: os.truncate(path, 20_000),
    "made anew by a restart": lambda path, backup: made_anew(path),
    "overwritten with the backup": lambda path, backup: shutil.copyfile(backup, path),
}


@pytest.mark.parametrize("lose", LOSSES.values(), ids=LOSSES)
def test_after_each_loss_numbers_do_not_repeat_and_status_says_what_may_be_missing(path, backup, lose):
    for minutes in (0, 1):  # the same backup, twice
        last_decision, last_release = decide(path, SECOND) + 29, reweight(path)
        lose(path, backup)
        restored = restore(backup, path, now=2e9 + 60 * minutes)
        assert last_decision < restored.next_decision == decide(path, THIRD) < 10**15
        assert last_release < reweight(path) < 2**32
    note = LocalCrowd(path).status().notes[-1]
    assert all(each in note for each in ("after decision 30", "revocations", "forgotten ids", "spent ε"))
    outcome = THIRD[["id", "default"]][:1].assign(n=float(restored.next_decision))
    assert LocalCrowd(path).report_outcomes(outcome, id_column="id", decision_column="n").new == 1


def test_a_clock_that_was_never_set_makes_no_numbers(path, backup):
    path.unlink()
    with pytest.raises(StateError, match="The clock says 1970"):
        restore(backup, path, now=100)
    assert names_in(path.parent) == []


def test_a_backup_that_is_served_without_a_restore_counts_as_a_loss_once(path, backup):
    for _ in range(2):
        with Store.open(backup):
            pass
    assert decide(backup, SECOND) > 10**12 and len(LocalCrowd(backup).status().notes) == 1


def test_the_live_view_pages_across_the_gap_in_the_numbers(path, backup):
    path.unlink()
    first = restore(backup, path, now=time.time()).next_decision
    decide(path, SECOND)
    release = reweight(path)
    page = run_now(decision_page(store := Store.at_rest(path), DecisionForm(before=31)))
    assert run_now(decision_page(store, DecisionForm(before=page.newer))).rows[-1].decision == first
    assert [each.release for each in run_now(release_page(store, ReleaseForm(all=True))).rows] == [release, 1]


def test_a_backup_of_an_earlier_format_is_migrated_and_left_as_it_is(tmp_path):
    path = shutil.copyfile(FILES / "default.crowd", tmp_path / "old.crowd")
    LocalCrowd(path).forget(gone := LocalCrowd(path).decisions()["id"][0])
    (note,) = restore(FILES / "default.crowd", path).notes
    assert "Forget again" in note and LocalCrowd(path).decisions(row=gone).empty


def test_a_mistake_changes_nothing(path, backup, tmp_path, wocbots):
    (table := path.with_name("loans.csv")).write_text("id\n1\n")
    (cut := tmp_path / "cut").write_bytes(backup.read_bytes()[:-9000])
    before = path.read_bytes(), names_in(path.parent)
    for source, to, message in [
        (backup, table, "won't be replaced"),
        (table, path, "not a crowd file"),
        (path, path, "that it would replace"),
        (cut, path, "malformed"),
        (tmp_path / "none", path, "There is no crowd file"),
    ]:
        assert message in wocbots("restore", source, "--to", to).error
    assert (path.read_bytes(), names_in(path.parent)) == before and table.read_text() == "id\n1\n"


def in_another_process(*command):
    """Closing the file in this one would drop its connections' locks."""
    subprocess.run(command, check=True)


@pytest.mark.parametrize("command", ["mv", "cp"])
def test_a_file_that_takes_the_served_ones_place_is_neither_served_nor_harmed(path, backup, command):
    before = backup.read_bytes()
    with Store.open(path) as store:
        asyncio.run(store.set_shut_out("in the log", True))
        in_another_process(command, backup, path)
        for _ in range(2):
            for use in (store.parties.refusals, store.upkeep.try_writing, store.upkeep.require_usable):
                with pytest.raises(StorageError, match=r"has been replaced.*wocbots restore"):
                    asyncio.run(use())
    assert path.read_bytes() == before and not path.with_name("loans.crowd-wal").exists()


@pytest.mark.parametrize("moved", ["loans.crowd", "loans.crowd-wal"])
def test_a_file_or_log_that_is_moved_away_stops_the_serving_and_loses_nothing(path, tmp_path, moved):
    with Store.open(path) as store:
        asyncio.run(store.set_shut_out("in the log", True))
        path.with_name(moved).rename(tmp_path / moved)
        with pytest.raises(StorageError, match="Stop the aggregator"):
            asyncio.run(store.upkeep.require_usable())
        if not path.exists():
            (tmp_path / moved).rename(path)
        with pytest.raises(StorageError):
            asyncio.run(store.upkeep.try_writing())
    assert query(path, "SELECT * FROM shut_out") == [("in the log",)]


def test_a_backup_of_another_crowd_replaces_nothing(path, tmp_path):
    trained(rows=600).save(other := tmp_path / "other.crowd")
    before = path.read_bytes()
    with pytest.raises(InputError, match="another crowd"):
        restore(other, path)
    assert path.read_bytes() == before
