"""Naming a file or a database, and queries that mean the same in both."""

import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.released.questions import FILES
from wocbots.errors import InputError
from wocbots.store.location import database_at, locate
from wocbots.store.schema import MODEL_FILE

COMMANDS = [
    "serve aggregator --crowd URL",
    "serve agent --crowd URL --join 127.0.0.1:1",
    "up URL",
    "status URL",
    "forget URL ann",
    "history URL --out history.db",
    "backup URL --out copy",
    "restore URL --to copy",
]


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ann:hunter2@127.0.0.1:1/loans",
        "postgres://ann@127.0.0.1:1/loans?schema=a&password=hunter2",
        "postgresql://ann:hunter2/x@127.0.0.1:1/loans",
        "postgresql://ann:x@hunter2@127.0.0.1:1",
        "postgresql:/ann:hunter2@127.0.0.1:1",
        "postgresql+psycopg://ann:hunter2@127.0.0.1:1",
        "host=127.0.0.1 port=1 password=hunter2",
    ],
)
def test_a_password_in_the_url_is_refused_and_never_printed(url, wocbots, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for command in COMMANDS:
        ran = wocbots(*(url if each == "URL" else each for each in command.split()))
        assert "postgresql://" in ran.error and "hunter2" not in ran.error + ran.out + ran.notes
    assert not list(tmp_path.iterdir())


def test_a_node_reads_a_crowd_file_without_loading_what_is_slow_to_load():
    script = f"""
import pathlib, sys
from wocbots.store.for_nodes import live_crowds
assert live_crowds(pathlib.Path({str(FILES / "default.crowd")!r}))
print(*{{"sqlalchemy", "psycopg", "sqlite_utils"}} & set(sys.modules))"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []


def test_a_url_may_name_a_schema_and_a_distant_server_must_prove_who_it_is(monkeypatch):
    monkeypatch.delenv("PGSSLMODE", raising=False)
    url = locate("postgresql://ann@db.example/loans?schema=cards&connect_timeout=3")
    assert (url.schema, url.parameters["connect_timeout"], url.parameters["sslmode"]) == (
        "cards",
        "3",
        "verify-full",
    )
    assert locate("postgresql:///loans").schema == "wocbots" and locate("loans.crowd") == Path("loans.crowd")
    with pytest.raises(InputError, match="small letters"):
        locate('postgresql:///loans?schema=a";b')


@pytest.mark.parametrize("copies", [1, 30], ids=["one by one", "in bulk"])
def test_any_text_is_stored_sorted_and_found_as_it_was_given(location, copies):
    odd = ["a", "a\0", "a\0b", "a\1", "a\1\1", "a\1\2", "B", "é", "NULL", '{"%s"},\\N', "\t\n", "", ":name"]
    texts = sorted(f"{each}{'x' * number}" for each in odd for number in range(copies))
    with closing(database_at(location).open_to_write(MODEL_FILE)) as sql, sql.transaction():
        sql.insert_many("id_tags", ("id", "tag"), [(each, True) for each in texts])
        sql.insert_many(
            "id_tags", ("id", "tag"), [(each, tag) for tag in (5, -(2**63)) for each in texts], "replace"
        )
        sql.insert_many("id_tags", ("id", "tag"), [(each, 7) for each in texts], "ignore")
        assert list(sql.stream("SELECT id, tag FROM id_tags ORDER BY id")) == [
            (each, -(2**63)) for each in texts
        ]
        assert sql.column("SELECT id FROM id_tags WHERE id IN :ids ORDER BY id", ids=texts[::2]) == texts[::2]
        query = "SELECT place, id FROM :ids AS wanted CROSS JOIN id_tags WHERE id = value ORDER BY place"
        assert sql.rows(query, ids=["a\0?", *texts[::-1]]) == list(enumerate(texts[::-1], 1))
        assert sql.value("SELECT count(*) FROM id_tags WHERE id NOT IN :ids", ids=[]) == len(texts)
        assert sql.run_each("DELETE FROM id_tags WHERE id = :id", ({"id": each} for each in texts)) == len(
            texts
        )
