"""Stored names, versions and migrations, tried on the files that each release wrote."""

import json
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import dataclass, fields, is_dataclass, replace
from inspect import getsource
from pathlib import Path
from typing import get_args, get_type_hints

import pytest

from tests.released.questions import FILES, RELEASES
from wocbots.crowd.agent import Model
from wocbots.crowd.arena.walk import Walk
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.hearing import Hearing
from wocbots.crowd.transcript import RoundContext
from wocbots.errors import InputError, StateError
from wocbots.games import study_file
from wocbots.games.rules.plan import GamePlan
from wocbots.games.rules.study import Player
from wocbots.games.study_file import STUDY_FILE
from wocbots.store import stored_names
from wocbots.store.codec import stored_converter
from wocbots.store.schema import CROWD_FILE, MODEL_FILE
from wocbots.store.sqlite.locks import locked
from wocbots.store.stored_names import from_stored, to_stored

FORMATS = {".crowd": CROWD_FILE, ".models": MODEL_FILE, ".study": STUDY_FILE}
RELEASED = sorted(
    f"../{path.relative_to(FILES.parent)}"
    for release in RELEASES
    for path in release.folder.rglob("*")
    if path.suffix in FORMATS
)
ONE_OF_EACH = ["default.crowd", "served/bank/bank.models", "weather.study"]


def copy_of(name, folder):
    return Path(shutil.copy(FILES / name, folder))


def with_migrations(path, *more):
    kind = FORMATS[path.suffix]
    return replace(kind, migrations=(*kind.migrations, *more))


def contents(path):
    with closing(sqlite3.connect(path)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        return connection.execute("PRAGMA user_version").fetchone(), list(connection.iterdump())


def add_notes(connection):
    connection.execute("CREATE TABLE notes AS SELECT 'first' AS note")


def extend_notes(connection):
    connection.execute("UPDATE notes SET note = note || ', second'")


def empty_every_table(connection):
    """It writes more than SQLite's cache holds, so that uncommitted pages reach the disk."""
    connection.execute("PRAGMA cache_size = 1")
    for (table,) in connection.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall():
        connection.execute(f"DELETE FROM {table}")
    connection.execute("CREATE TABLE filler AS SELECT randomblob(1000000)")


def dataclasses_in(kind):
    if not is_dataclass(kind):
        return {each for argument in get_args(kind) for each in dataclasses_in(argument)}
    hints = get_type_hints(kind)
    return {kind}.union(*(dataclasses_in(hints[field.name]) for field in fields(kind)))


@pytest.mark.parametrize(
    ("names", "roots"),
    [(stored_names.NAMES, [Crowd, Model, RoundContext]), (study_file.NAMES, [Player, GamePlan])],
)
def test_every_stored_field_has_a_stored_name(names, roots):
    declared = {kind: {name.split("=")[-1] for name in text.split()} for kind, text in names.items()}
    stored = set().union(*map(dataclasses_in, roots))
    assert declared == {kind: {field.name for field in fields(kind)} for kind in stored}


def test_a_renamed_field_keeps_its_stored_name_or_is_not_stored_at_all():
    @dataclass
    class Point:
        across: int

    converter = stored_converter({Point: "x=across"})
    assert converter.unstructure(Point(1)) == {"x": 1}
    assert converter.structure({"x": 1}, Point) == Point(1)
    with pytest.raises(TypeError, match=r"differ in \['across', 'x'\]"):
        stored_converter({Point: "x"}).unstructure(Point(1))


@pytest.mark.parametrize("name", [each for each in RELEASED if each.endswith(".crowd")])
def test_todays_code_writes_the_json_that_a_migrated_file_holds(name, tmp_path):
    """So a stored name can't change, come or go without a migration."""
    kinds = {
        "SELECT crowd FROM crowds": Crowd,
        "SELECT model FROM models": Model,
        "SELECT hearing FROM hearings": Hearing,
        "SELECT walk FROM walks": Walk,
        "SELECT json_set(occasion, '$.walk', json(walks.walk)) FROM occasions JOIN walks "
        "ON walks.id = occasions.walk": RoundContext,
    }
    with closing(CROWD_FILE.open(copy_of(name, tmp_path))) as connection:
        for query, kind in kinds.items():
            for (text,) in connection.execute(query):
                assert json.loads(json.dumps(to_stored(from_stored(json.loads(text), kind)))) == json.loads(
                    text
                )


@pytest.mark.parametrize("name", [each for each in RELEASED if not each.endswith(".study")])
def test_every_migrated_model_has_a_typical_value_for_each_of_its_inputs(name, tmp_path):
    with closing(FORMATS[Path(name).suffix].open(copy_of(name, tmp_path))) as connection:
        for (text,) in connection.execute("SELECT model FROM models"):
            model = from_stored(stored := json.loads(text), Model)
            assert model.typical.shape == (sum(each.width for each in model.encoders.values()),)
            assert json.loads(json.dumps(to_stored(model))) == stored


def test_the_manual_gives_each_formats_version():
    manual = (FILES.parents[2] / "docs/reference/formats.md").read_text()
    for kind in FORMATS.values():
        assert f"| `{kind.application_id.to_bytes(4).decode()}` | {kind.version} |" in manual


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.commit)
def test_todays_code_writes_the_settings_and_lineups_that_a_migrated_study_holds(release, tmp_path):
    def stored(path):
        query = "SELECT settings, lineup FROM study, games ORDER BY number"
        with closing(STUDY_FILE.open(path)) as connection:
            return [list(map(json.loads, row)) for row in connection.execute(query)]

    for name in ("weather.study", "questions.study"):
        study = study_file.read_study(released := copy_of(release.folder / name, tmp_path))
        with study_file.hosting_study(again := released.with_suffix(".db"), study.settings) as store:
            for game in study.games.values():
                store.add_game(game)
        assert stored(again) == stored(released) != []


@pytest.mark.parametrize("name", RELEASED)
def test_a_migrated_file_has_the_tables_and_indexes_of_a_new_one(name, tmp_path):
    def layout(path):
        query = """SELECT s.type, s.name, tbl_name, c.name, c.type, c.pk FROM sqlite_schema AS s
            LEFT JOIN pragma_table_info(s.name) AS c ORDER BY s.name, c.cid"""
        with closing(kind.open_to_write(path)) as connection:
            return connection.execute(query).fetchall()

    kind = FORMATS[Path(name).suffix]
    assert layout(copy_of(name, tmp_path)) == layout(tmp_path / "new")


@pytest.mark.parametrize("name", ONE_OF_EACH)
@pytest.mark.parametrize("halfway", [False, True])
def test_a_writer_runs_each_migration_that_is_due_once_and_in_order(name, halfway, tmp_path):
    path = copy_of(name, tmp_path)
    if halfway:
        with_migrations(path, add_notes).open_to_write(path).close()
    later = with_migrations(path, add_notes, extend_notes)
    for _ in range(2):
        with closing(later.open_to_write(path)) as connection:
            assert connection.execute("SELECT note FROM notes").fetchall() == [("first, second",)]
    assert later.version_of(path) == FORMATS[path.suffix].version + 2


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_a_reader_sees_a_migrated_copy_and_leaves_the_file_alone(name, tmp_path):
    path = copy_of(name, tmp_path)
    with closing(sqlite3.connect(path)) as earlier_writer:
        earlier_writer.execute("BEGIN IMMEDIATE")
        with closing(with_migrations(path, add_notes).open(path)) as connection:
            assert connection.execute("SELECT note FROM notes").fetchall() == [("first",)]
            with pytest.raises(sqlite3.OperationalError, match="readonly"):
                connection.execute("DELETE FROM notes")
    assert path.read_bytes() == (FILES / name).read_bytes()
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("name", ONE_OF_EACH)
@pytest.mark.parametrize(
    "fault",
    [
        lambda connection: connection.execute("SELECT * FROM missing"),
        lambda connection: connection.executescript("SELECT 1"),
        lambda connection: connection.commit(),
    ],
)
def test_a_migration_that_fails_or_tries_to_commit_changes_nothing(name, fault, tmp_path):
    before = contents(path := copy_of(name, tmp_path))
    with pytest.raises(StateError, match=path.name):
        with_migrations(path, empty_every_table, fault).open_to_write(path)
    assert contents(path) == before


KILLED_WHILE_MIGRATING = f"""
import dataclasses, os, pathlib, pkgutil, signal, sys
{getsource(empty_every_table)}
kind, more = pkgutil.resolve_name(sys.argv[1]), (empty_every_table, lambda _: os.kill(os.getpid(), signal.SIGKILL))
dataclasses.replace(kind, migrations=(*kind.migrations, *more)).open_to_write(pathlib.Path(sys.argv[2]))
"""
KINDS = "store.schema:CROWD_FILE", "store.schema:MODEL_FILE", "games.study_file:STUDY_FILE"


@pytest.mark.parametrize(("name", "kind"), list(zip(ONE_OF_EACH, KINDS, strict=True)))
def test_a_migration_that_is_killed_changes_nothing_and_can_run_again(name, kind, tmp_path):
    before = contents(path := copy_of(name, tmp_path))
    killed = subprocess.run([sys.executable, "-c", KILLED_WHILE_MIGRATING, f"wocbots.{kind}", path])
    assert killed.returncode == -signal.SIGKILL
    assert sum(each.stat().st_size for each in tmp_path.iterdir()) > 900_000, "nothing had reached the disk"
    FORMATS[path.suffix].open(path).close()
    assert contents(path) == before
    with closing(with_migrations(path, add_notes).open_to_write(path)) as connection:
        assert connection.execute("SELECT note FROM notes").fetchall() == [("first",)]


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("default.crowd", ["status", "{}"]),
        ("default.crowd", ["remove", "{}", "agent-01"]),
        ("default.crowd", ["fit", FILES / "train.csv", "--target=default", "--out={}"]),
        ("weather.study", ["game", "report", "{}", "--out=-"]),
        ("questions.study", ["game", "outcomes", "{}", "--yes=2"]),
    ],
)
def test_a_file_of_a_later_version_is_refused_and_left_alone(name, command, tmp_path, wocbots):
    path = copy_of(name, tmp_path)
    (later := with_migrations(path, add_notes)).open_to_write(path).close()
    before = path.read_bytes()
    refusal = (
        f"has format {later.version}, and this wocbots reads up to {later.version - 1}. Upgrade wocbots."
    )
    assert refusal in wocbots(*(str(word).format(path) for word in command)).error
    assert path.read_bytes() == before


def test_a_model_file_of_a_later_version_is_refused(tmp_path):
    path = copy_of("served/bank/bank.models", tmp_path)
    with_migrations(path, add_notes).open_to_write(path).close()
    with pytest.raises(InputError, match="Upgrade wocbots"):
        MODEL_FILE.open_to_write(path)


def test_a_study_is_not_migrated_under_a_service_that_is_running(tmp_path, monkeypatch, wocbots):
    before = contents(path := copy_of("questions.study", tmp_path))
    monkeypatch.setattr(study_file, "STUDY_FILE", later := with_migrations(path, add_notes))
    with locked(path, "held by the service"):
        assert wocbots("game", "payments", path).ok
        assert "An earlier wocbots is serving" in wocbots("game", "outcomes", path, "--no=2").error
    assert contents(path) == before
    assert wocbots("game", "outcomes", path, "--no=2").ok
    assert later.version_of(path) == later.version
