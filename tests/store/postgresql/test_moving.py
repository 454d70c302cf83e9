"""Moving a crowd, or a party's state, between a file and PostgreSQL."""

import asyncio
import shutil
from contextlib import closing

import pytest

from tests.released.questions import RELEASES
from tests.samples import loans, trained
from tests.store.on_disk import holders_of, query
from tests.store.postgresql.asking import ROWS, decide
from wocbots.client.local import LocalCrowd
from wocbots.store.location import database_at, locate
from wocbots.store.store import Store

RELEASED = [
    path
    for release in RELEASES
    for kind in ("crowd", "models")
    for path in sorted(release.folder.rglob(f"*.{kind}"))
]


def contents(location):
    """Every row of every table, apart from the marks that are a file's own."""
    with closing(database_at(location).open_to_read(database_at(location).kind())) as sql, sql.transaction():
        tables = {name: list(sql.whole(name)) for name in sql.table_names() if name != "totals"}
        ordered = {name: tables.pop(name, None) for name in ("models", "hearings", "label_answers")}
        numbers = "rounds" in tables and sql.row("SELECT numbered, rounds, releases FROM totals")
        return numbers, ordered, {name: sorted(rows, key=repr) for name, rows in tables.items()}


@pytest.mark.parametrize("released", RELEASED, ids=lambda path: "/".join(path.parts[-2:]))
def test_whatever_a_release_stored_moves_there_and_back_whole(released, postgres_url, tmp_path, wocbots):
    path, back = shutil.copyfile(released, tmp_path / released.name), tmp_path / "back"
    for source, to in (path, postgres_url), (postgres_url, back):
        moved = wocbots("restore", source, "--to", to, "--move")
        assert moved.ok, moved.error
    assert contents(path) == contents(locate(postgres_url)) == contents(back)


@pytest.mark.quick
def test_after_a_move_numbers_go_on_and_what_stayed_behind_repeats_none(postgres_url, tmp_path, wocbots):
    trained().save(path := tmp_path / "loans.crowd")
    with Store.open(path) as store:
        asyncio.run(decide(store, "first"))
        assert "in use by an aggregator" in wocbots("restore", path, "--to", postgres_url, "--move").error
    assert "next decision is number 6." in wocbots("restore", path, "--to", postgres_url, "--move").out
    assert "is a backup" in wocbots("restore", path, "--to", postgres_url, "--move").error
    with Store.open(url := locate(postgres_url)) as store:
        assert [asyncio.run(decide(store, each)) for each in ("first", "second")] == [1, 6]
    assert not LocalCrowd(url).status().notes
    assert LocalCrowd(url).predict(loans(50, 3)).equals(LocalCrowd(path).predict(loans(50, 3)))
    with Store.open(path) as store:
        assert asyncio.run(decide(store)) > 10**12


@pytest.mark.quick
def test_a_restore_keeps_the_replaced_crowd_and_undoes_no_number_revocation_or_erasure(
    url, tmp_path, wocbots
):
    backup, gone = tmp_path / "monday.crowd", ROWS["id"][2]
    with Store.open(url) as store:
        asyncio.run(decide(store))
        with asyncio.run(store.upkeep.copy()) as copy:
            backup.write_bytes(copy.read())

        async def go_on():
            await decide(store)
            await store.set_shut_out("web", True)
            return await store.erasures.forget([gone])

        assert asyncio.run(go_on()).decisions == 2
        assert "in use by an aggregator" in wocbots("restore", backup, "--to", url).error
    restored = wocbots("restore", backup, "--to", url)
    assert (
        "number 11." in restored.out
        and "1 id" in restored.out
        and f"{url.schema}_replaced_1" in restored.notes
    )
    assert not holders_of(url, gone) and query(url, "SELECT * FROM shut_out") == [("web",)]
    assert LocalCrowd(url).count_decisions() == 4 and not LocalCrowd(url).status().notes
    assert LocalCrowd(locate(f"{url}_replaced_1")).count_decisions() == 8


@pytest.mark.quick
def test_a_backup_that_is_restored_to_an_empty_database_repeats_no_number(url, postgres, tmp_path, wocbots):
    backup, new = tmp_path / "monday.crowd", postgres.new_schema()
    assert wocbots("backup", url, "--out", backup).ok
    assert "may be missing" in wocbots("restore", backup, "--to", new).notes
    with Store.open(locate(new)) as store:
        assert asyncio.run(decide(store)) > 10**12


@pytest.mark.quick
def test_commands_take_a_database_where_they_take_a_crowd_file(postgres_url, tmp_path, wocbots):
    loans(200)[["id", "score", "income", "age", "default"]].to_csv(
        data := tmp_path / "loans.csv", index=False
    )
    for command in (
        f"fit {data} --target=default --id=id --agent=score --agent=income --epochs=2 --out URL",
        f"add URL {data} --agent=age",
        f"predict URL {data}",
        f"outcomes URL {data}",
        *("status URL", "releases URL", "decisions URL", "explain URL --decision 3", "promote URL 1"),
        f"history URL --out {tmp_path}/history.db",
        "forget URL c0-000005",
    ):
        ran = wocbots(*command.replace("URL", postgres_url).split())
        assert ran.ok, (command, ran.error)
    assert "Removed 1 decision, 1 outcome" in ran.out and "old bytes stay" in ran.notes


def test_a_restore_leaves_other_tables_in_the_schema_where_they_are(url, tmp_path, wocbots):
    query(url, "CREATE TABLE invoices AS SELECT 7 AS number")
    assert wocbots("backup", url, "--out", backup := tmp_path / "monday.crowd").ok
    assert f"{url.schema}_replaced_1" in wocbots("restore", backup, "--to", url).notes
    assert query(url, "SELECT number FROM invoices") == [(7,)]
