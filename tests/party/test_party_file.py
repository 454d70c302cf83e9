"""A party's table as it changes, and across restarts."""

import json
import os
import sqlite3
import stat
import time
from contextlib import closing

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from prometheus_client import REGISTRY

from wocbots.data.columns.column import Column
from wocbots.data.columns.parsing import parse
from wocbots.errors import InputError
from wocbots.party.data.file import PartyFile
from wocbots.party.data.last_good_copy import LastGoodCopy, Origin
from wocbots.party.data.refresh_checks import reference_of
from wocbots.party.data.snapshot import Snapshot
from wocbots.party.data.sources import FileSource, PartyData
from wocbots.party.data.training_drift import TRAININGS_KEPT

RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {
        "id": [f"{number:04}" for number in range(300)],
        "income": RANDOM.lognormal(10, 0.5, 300).round(2),
        "tier": RANDOM.choice(["gold", "basic"], 300),
        "private": "a secret",
    }
)
SPOILT = ROWS.assign(income=ROWS.income / 1000)


class Node:
    """What a node does with its table."""

    def __init__(self, path):
        self.path, self.kept, self.trained = path, path.with_suffix(".last-good"), []

    def write(self, rows, **options):
        rows.to_csv(draft := self.path.with_suffix(".new"), index=False, **options)
        draft.replace(self.path)
        return self

    def start(self, ignore=("private",), **data):
        if hasattr(self, "file"):
            self.file.newest()  # so that nothing is still being written
        data = PartyData(FileSource(self.path), "id", **data)
        self.file = PartyFile(data, LastGoodCopy(self.kept), lambda header: header not in ignore)
        self.file.snapshot.prepare([name for name in ("income", "tier") if name not in ignore], self.trained)
        self.file.guard.watch([each for each in self.trained if each.name not in ignore])
        return self

    def restart_on(self, rows, **options):
        """The file changes while no node runs."""
        self.file.newest()
        del self.file
        return self.write(rows).start(**options)

    def train(self, version="first"):
        self.trained = list(self.file.newest().columns.values())
        self.file.guard.note_training(reference_of(self.file.snapshot, self.trained), version)
        return self

    def drifted_for(self, *versions):
        return ["drifted" in self.file.note_on(self.file.current(), each, None) for each in versions]

    def income(self):
        snapshot = self.file.current()
        return snapshot.look_up(["0007"], [snapshot.columns["income"]])[0]["income"][0]


@pytest.fixture
def node(tmp_path):
    return Node(tmp_path / "bank.csv").write(ROWS).start().train()


def test_a_bad_refresh_is_refused_until_the_file_is_mended(node, caplog):
    assert node.write(SPOILT).income() == ROWS.income[7]
    assert "last good copy" in node.file.trouble and "income" not in node.file.trouble
    assert '"income" is about 1,000 times smaller' in caplog.records[-1].reason
    assert REGISTRY.get_sample_value("wocbots_data_stale") == 1
    assert node.write(ROWS.assign(income=ROWS.income + 1)).income() == pytest.approx(ROWS.income[7] + 1)
    assert not node.file.trouble and REGISTRY.get_sample_value("wocbots_data_stale") == 0


def test_a_refusal_holds_across_restarts_until_the_change_is_accepted(node):
    good = node.write(ROWS.assign(income=ROWS.income + 1)).income()
    node.write(SPOILT)
    for _ in range(2):
        assert node.start().income() == good and "--accept-change" in node.file.trouble
    assert node.start(accept_change=True).income() == pytest.approx(SPOILT.income[7])
    assert not node.file.stale and "drifted" in node.file.trouble
    assert REGISTRY.get_sample_value("wocbots_column_drifted", {"column": "income"}) == 1
    assert node.write(SPOILT[:70]).income() and node.file.stale  # the flag took one copy, and no later one
    assert node.write(SPOILT[:290]).start().income() and not node.file.stale
    assert not node.train().file.trouble


@pytest.mark.parametrize(
    "rows", [ROWS[:70], ROWS.assign(income=None), ROWS.assign(income="x"), ROWS.assign(id=1)]
)
def test_a_file_that_went_bad_while_the_node_was_down_is_refused(node, rows):
    assert node.restart_on(rows).income() == ROWS.income[7] and node.file.stale
    assert len(node.file.snapshot.ids) == 300


def test_a_restart_still_checks_a_file_whose_id_column_has_a_full_width_name(tmp_path):
    header = {"id": "\uff29\uff24"}
    node = Node(tmp_path / "bank.csv").write(ROWS.rename(columns=header)).start().train()
    assert node.restart_on(SPOILT.rename(columns=header)).income() == ROWS.income[7] and node.file.stale


def test_drift_is_noted_for_the_model_that_answers_and_not_just_the_newest(node):
    node.restart_on(SPOILT, accept_change=True).train("second")
    assert node.file.may_block("first") and not node.file.may_block("second")
    assert node.drifted_for("first", "second") == node.start().drifted_for("first", "second") == [True, False]
    assert not node.file.may_block("first")
    assert node.restart_on(ROWS, accept_change=True).drifted_for("first", "second") == [False, True]


def test_a_model_older_than_the_trainings_kept_is_judged_as_the_oldest_of_them(node):
    for number in range(TRAININGS_KEPT):
        node.train(str(number))
    node.restart_on(SPOILT, accept_change=True).train("newest")
    assert node.drifted_for("first", "newest") == [True, False]
    assert len(LastGoodCopy(node.kept).read_origin()[2]) == TRAININGS_KEPT


def test_the_age_is_that_of_the_copy_that_answers(node):
    os.utime(node.path, (time.time() - 3 * 86_400,) * 2)
    assert node.start().file.age == pytest.approx(3 * 86_400, abs=600)
    assert node.restart_on(SPOILT).file.age == pytest.approx(3 * 86_400, abs=600)
    assert node.write(ROWS).income() and node.file.age < 600


def test_a_bad_column_that_is_left_out_refuses_nothing(node):
    assert not node.restart_on(SPOILT, ignore=("private", "income")).file.stale
    assert pq.read_table(node.kept)["income"].null_count == 300


def test_before_any_training_every_copy_is_taken_and_none_is_kept(tmp_path):
    node = Node(tmp_path / "bank.csv").write(ROWS).start()
    assert node.write(SPOILT).income() == pytest.approx(SPOILT.income[7]) and not node.kept.exists()


def test_the_kept_copy_is_private_and_holds_no_withheld_cell(node):
    assert stat.S_IMODE(node.kept.stat().st_mode) == 0o600
    assert pq.read_table(node.kept)["private"].null_count == 300


def test_the_kept_copy_reads_as_the_file_did(tmp_path):
    node = Node(tmp_path / "bank.csv").write(ROWS, sep=";", decimal=",").start().train()
    node.path.unlink()
    assert node.start().income() == ROWS.income[7] and "can't be read" in node.file.trouble


def test_the_kept_copy_of_mixed_cells_reads_as_they_did_under_a_decimal_comma(tmp_path):
    frame = pd.DataFrame({"id": ["a", "b"], "income": [1.5, "2,5"], "tier": [1.5, "gold"]})
    frame.attrs["decimal"] = ","
    snapshot, kept = Snapshot(frame, "id"), LastGoodCopy(tmp_path / "bank.last-good")
    snapshot.read_as(columns := [Column("income", "number", ","), Column("tier", "category")])
    kept.write(frame, Origin("", "", 0, ["id"], ["income", "tier"]), reference_of(snapshot, columns), {})
    cells = parse(kept.read_frame(), columns)
    assert cells["income"].tolist() == [1.5, 2.5] and cells["tier"].names == ("1.5", "gold")


def test_a_slip_in_the_path_or_a_damaged_copy_stops_the_node(node):
    node.path, right = node.path.with_name("bnak.csv"), node.path
    with pytest.raises(InputError, match="There is no file"):
        node.start()
    node.path = right
    node.kept.write_bytes(node.kept.read_bytes()[:-20])
    with pytest.raises(InputError, match="delete the copy"):
        node.start()


def test_the_same_rows_written_again_are_the_same_copy(node):
    before = node.file.current().copy_id
    assert node.write(ROWS).file.current().copy_id == before != node.write(ROWS[1:]).file.current().copy_id


def test_a_commit_to_sqlite_in_wal_mode_is_served(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "bank.db", isolation_level=None)) as database:
        database.execute("PRAGMA journal_mode = wal")
        ROWS.to_sql("customers", database, index=False)
        database.execute("UPDATE customers SET tier = 3 WHERE id = '0001'")
        node, before = Node(path).start().train(), path.stat().st_mtime_ns
        for income in (5000, 6000.5):
            database.execute("UPDATE customers SET income = ? WHERE id = '0007'", [income])
            assert node.income() == income
        assert path.stat().st_mtime_ns == before
        database.execute("UPDATE customers SET income = income / 1000")
        assert node.start().income() == 6000.5 and node.file.stale


SEEN = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(300) % 90, "D"))


@pytest.mark.parametrize(
    "respelled",
    [(SEEN - pd.Timestamp("1899-12-30")).dt.days, SEEN.dt.strftime("%d/%m/%Y")],
    ids=["serial", "day first"],
)
@pytest.mark.parametrize("trains_again", [False, True])
def test_dates_in_another_spelling_are_taken_and_so_is_the_original_afterwards(
    tmp_path, respelled, trains_again
):
    node = Node(tmp_path / "bank.csv").write(ROWS.assign(tier=SEEN)).start().train()
    seen = node.trained[1]
    days = node.file.snapshot.cells[seen]
    for cells in (respelled, SEEN, respelled):
        snapshot = node.write(ROWS.assign(tier=cells)).file.newest()
        assert not node.file.trouble and snapshot.columns["tier"].kind == "date"
        np.testing.assert_array_equal(snapshot.cells[seen], days)
        if trains_again:
            node.train()


def test_a_reading_that_no_model_uses_binds_no_later_copy(tmp_path):
    node = Node(tmp_path / "bank.csv").write(ROWS.assign(tier=np.arange(300) / 7)).start()
    assert node.write(ROWS).file.newest().columns["tier"].kind == "category" and not node.file.stale


def test_a_node_that_offers_no_model_still_guards_its_latest_training(node):
    node.trained = []
    assert node.start().write(SPOILT).income() == ROWS.income[7] and node.file.stale


def erased(rows, share):
    return rows.sample(frac=1 - share, random_state=0).sort_index()


def takes(node, rows):
    node.write(rows).file.newest()
    return not node.file.stale


@pytest.mark.parametrize("share", [0.9, 0.7, 0.49, 0.34])
def test_an_export_that_stops_early_is_refused(node, share):
    assert not takes(node, ROWS[: int(300 * share)]) and len(node.file.snapshot.ids) == 300


def test_a_loss_is_judged_by_what_the_party_usually_loses_even_after_a_restart(node):
    assert not takes(node, erased(ROWS, 0.3))
    assert takes(node, erased(ROWS, 0.15))
    for count in range(1, 7):
        assert takes(node, ROWS[count:])
    assert not takes(node.start(), erased(ROWS, 0.15))
    assert takes(node, erased(ROWS, 0.08))


def test_a_large_loss_is_usual_once_its_owner_has_accepted_two(node):
    for _ in range(2):
        assert not takes(node, ROWS[:180])
        assert takes(node.start(accept_change=True), ROWS)
    assert takes(node.start(), ROWS[:170])


def test_small_cuts_are_refused_once_they_add_up_to_a_third_of_the_training(node):
    refused = [count for count in range(291, 180, -9) if not takes(node, ROWS[:count])]
    assert refused == [192, 183]
    assert takes(node.start(accept_change=True), ROWS[:175])


def test_a_copy_that_was_stored_with_no_sizes_opens_whole(node):
    table = pq.read_table(node.kept)
    notes = json.loads(table.schema.metadata[b"wocbots"])
    del notes["sizes"]
    pq.write_table(table.replace_schema_metadata({"wocbots": json.dumps(notes)}), node.kept)
    assert node.restart_on(ROWS[:210]).income() == ROWS.income[7] and node.file.stale
    origin, reference, trainings = LastGoodCopy(node.kept).read_origin()
    assert origin.sizes.trained == 300 and list(reference) == node.trained and list(trainings) == ["first"]
