import resource
import shutil
import sqlite3
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.released.questions import FILES
from tests.samples import trained
from tests.store.on_disk import names_in, query
from wocbots.client.local import LocalCrowd
from wocbots.errors import StateError, StorageError
from wocbots.store.backups import back_up
from wocbots.store.sqlite_access.backups import new_backup

KILLED_WRITER = """
import os, sqlite3, sys
connection = sqlite3.connect(sys.argv[1])
connection.executescript("PRAGMA journal_mode = WAL; DELETE FROM models; INSERT INTO shut_out VALUES ('later')")
os._exit(0)
"""


@pytest.fixture
def path(tmp_path):
    trained().save(path := tmp_path / "loans.crowd")
    return path


@pytest.mark.parametrize("name", ["default.crowd", "served/bureau/bureau.models"])
def test_a_backup_is_one_private_file_in_the_format_of_its_source(name, tmp_path, wocbots):
    source, out = shutil.copy(FILES / name, tmp_path / "source"), tmp_path / "copy"
    assert "checked" in wocbots("backup", source, "--out", out).out
    assert names_in(tmp_path) == ["copy", "source"] and out.stat().st_mode & 0o777 == 0o600
    for sql in ("PRAGMA user_version", "PRAGMA application_id", "SELECT * FROM models ORDER BY rowid"):
        assert query(out, sql) == query(source, sql) != []


@pytest.mark.parametrize(
    "out",
    [
        *("loans.crowd", "soft", "hard", "folder/../loans.crowd", "folder", "nowhere/copy", "-"),
        *("loans.crowd-wal", "loans.crowd-shm", "loans.crowd-journal", "loans.crowd.lock", "to-wal"),
    ],
)
def test_a_backup_takes_the_place_of_nothing(path, out, wocbots, monkeypatch):
    monkeypatch.chdir(path.parent)
    Path("soft").symlink_to(path)
    Path("to-wal").symlink_to(f"{path}-wal")
    Path("hard").hardlink_to(path)
    Path("folder").mkdir()
    before = names_in(path.parent), path.read_bytes()
    assert wocbots("backup", path, "--out", out).error.startswith("Error: ")
    assert (names_in(path.parent), path.read_bytes()) == before


def test_another_kind_of_file_is_refused(tmp_path, wocbots):
    (tmp_path / "loans.csv").write_text("id\n1\n")
    assert (
        "neither a crowd file" in wocbots("backup", tmp_path / "loans.csv", "--out", tmp_path / "copy").error
    )


def test_a_copy_that_runs_out_of_room_leaves_nothing(path):
    command = [sys.executable, "-m", "wocbots_cli", "backup", path, "--out", path.with_name("copy")]
    ended = subprocess.run(
        command,
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)),
    )
    assert ended.returncode == 1 and b"No backup was made" in ended.stderr
    assert names_in(path.parent) == [path.name]


@pytest.mark.parametrize("size", [0, 50_000])
def test_a_copy_that_was_cut_short_does_not_appear(path, size):
    with pytest.raises(StorageError, match="damaged"), new_backup(path.with_name("copy")) as draft:
        draft.write_bytes(path.read_bytes()[:size])
    assert names_in(path.parent) == [path.name]


def test_a_restored_file_is_safe_from_the_log_of_a_killed_writer(path, tmp_path):
    back_up(path, copy := tmp_path / "copy")
    subprocess.run([sys.executable, "-c", KILLED_WRITER, path], check=True)
    shutil.copy(copy, path)
    shutil.copy(copy, tmp_path / "unguarded"), shutil.copy(f"{path}-wal", tmp_path / "unguarded-wal")
    with suppress(sqlite3.DatabaseError):  # SQLite alone plays the log into it, which empties or corrupts it
        assert query(tmp_path / "unguarded", "SELECT * FROM models") == []

    assert LocalCrowd(path).status().members
    assert path.read_bytes() == copy.read_bytes() and query(path, "SELECT * FROM shut_out") == []
    with pytest.raises(StateError, match=r"loans.crowd-wal.stale-\w+ is the log of an earlier"):
        LocalCrowd(path).forget("anyone")


def test_a_killed_writers_own_file_keeps_its_log(path, tmp_path):
    subprocess.run([sys.executable, "-c", KILLED_WRITER, path], check=True)
    back_up(path, tmp_path / "copy")
    assert query(tmp_path / "copy", "SELECT * FROM shut_out") == [("later",)]
