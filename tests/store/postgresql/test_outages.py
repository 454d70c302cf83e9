"""A database that restarts, drops a connection, is read-only, has gone back in time or has another format."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

from tests.cluster import eventually
from tests.postgres import PASSWORD
from tests.store.on_disk import query
from tests.store.postgresql.asking import decide, trouble_of
from wocbots.client.local import LocalCrowd
from wocbots.errors import InputError, StorageError, UnavailableError
from wocbots.store.location import database_at, locate
from wocbots.store.party.store import PartyStore
from wocbots.store.postgres.session import Session
from wocbots.store.postgres.sql import PostgresSql
from wocbots.store.schema import CROWD_FILE
from wocbots.store.sql import OutageError
from wocbots.store.store import Store


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_commit_that_is_cut_off_is_stored_once(relay, serve, url, when):
    store = serve(relay.url)
    assert asyncio.run(decide(store)) == 1
    relay.cut_at_commit = when
    assert [asyncio.run(decide(store)) for _ in range(2)] == [6, 11] and relay.cuts == 1
    assert query(url, "SELECT first_decision FROM rounds ORDER BY id") == [(1,), (6,), (11,)]
    assert not LocalCrowd(url).status().notes


def test_calls_and_locks_ride_through_a_crash_of_the_server(postgres, serve, url, caplog):
    one, other = serve(), serve()
    party = PartyStore(locate(postgres.new_schema()))

    async def crash():
        async with one.lock("training"):
            await decide(one)
            postgres.stop("immediate")
            try:
                assert "Connection refused" in await trouble_of(one, f"Can't connect to {url}")
                calls = asyncio.gather(decide(one), decide(other), one.releases())
            finally:
                await asyncio.to_thread(postgres.start)
            assert await other.is_locked("training")
            assert sorted((await calls)[:2]) == [6, 11]
            await one.set_shut_out("web", True)
        await other.catch_up()
        await trouble_of(one, "")
        assert other.shut_out == {"web"}

    with caplog.at_level(logging.INFO), closing(party):
        asyncio.run(crash())
        assert party.key_or_new(b"seed") == party.newest_key() == (1, b"seed")
    assert PASSWORD not in caplog.text and not LocalCrowd(url).status().notes


def test_a_writer_that_freezes_in_a_transaction_is_dropped_and_then_stores_its_work_once(
    relay, serve, url, monkeypatch
):
    monkeypatch.setattr("wocbots.store.postgres.sql.FROZEN_SECONDS", 2)
    frozen, other, runs = serve(relay.url), serve(), []

    def work(file):
        file.sql.run("UPDATE totals SET numbered = numbered + 100")
        runs.append(1)
        if len(runs) == 1:
            relay.flowing.clear()

    async def freeze():
        writing = asyncio.ensure_future(frozen._access.write(work))
        while relay.flowing.is_set():
            await asyncio.sleep(0.01)
        assert await decide(other) == 1
        relay.flowing.set()
        await writing

    asyncio.run(freeze())
    assert len(runs) == 2 and query(url, "SELECT numbered FROM totals") == [(105,)]


def test_connections_that_a_proxy_has_silently_dropped_are_made_again(relay, serve, url, monkeypatch):
    store = serve(relay.url)
    assert asyncio.run(decide(store)) == 1
    relay.forget_all()
    monkeypatch.setattr("wocbots.store.postgres.silence.SILENT_SECONDS", 1)
    assert asyncio.run(decide(store)) == 6
    asyncio.run(serve().set_shut_out("web", True))
    eventually(lambda: store.shut_out == {"web"})
    assert query(url, "SELECT first_decision FROM rounds ORDER BY id") == [(1,), (6,)]
    relay.cut_all()  # or closing the store would wait for each connection that has been idle


def test_a_long_statement_is_not_taken_for_a_dropped_connection(url, monkeypatch):
    monkeypatch.setattr("wocbots.store.postgres.silence.SILENT_SECONDS", 0.5)
    with closing(Session(url)) as session:
        session.open()
        assert session.row("SELECT 7 FROM pg_sleep(2)") == (7,)


def test_a_check_that_gets_no_answer_gives_up_and_starts_no_other(relay, monkeypatch):
    with closing(Session(relay.url)) as session:
        session.open()
        relay.drops_statements = True
        monkeypatch.setattr("wocbots.store.postgres.silence.SILENT_SECONDS", 0.1)
        check = ThreadPoolExecutor(1).submit(session._end_if_forgotten, lambda: True)
        eventually(check.done)
        assert check.result() is None and session.is_open


def test_a_call_fails_in_the_end_if_the_server_stays_away(relay, serve, monkeypatch):
    store = serve(relay.url)
    monkeypatch.setattr("wocbots.store.postgres.session.PATIENCE_SECONDS", 1)
    relay.__exit__()
    with pytest.raises(UnavailableError, match="Can't connect to postgresql://"):
        asyncio.run(decide(store))
    with pytest.raises(StorageError, match="Can't connect to postgresql://"):
        serve(relay.url)


def test_an_outage_at_the_end_of_an_erasure_is_one_to_try_again(serve, url, monkeypatch):
    def cut_off(sql):
        raise OutageError("The connection was lost.")

    monkeypatch.setattr(PostgresSql, "vacuum", cut_off)
    with pytest.raises(UnavailableError):
        asyncio.run(serve(url).erasures.forget(["1"]))


def test_a_read_only_database_fails_health_until_it_can_be_written(postgres, serve, url):
    def make_read_only(state):
        postgres.execute(f"ALTER SYSTEM SET default_transaction_read_only = {state}")
        postgres.execute("SELECT pg_reload_conf()")

    store = serve()
    make_read_only("on")
    try:
        asyncio.run(trouble_of(store, "is read-only"))
        for use in lambda: asyncio.run(decide(store)), serve:
            with pytest.raises(UnavailableError, match="is read-only"):
                use()
        assert LocalCrowd(url).count_decisions() == len(asyncio.run(store.parties.refusals())) == 0
    finally:
        make_read_only("off")
    asyncio.run(trouble_of(store, ""))
    assert asyncio.run(decide(store)) == 1


def test_two_later_versions_migrate_once_and_the_earlier_one_then_fails_health(serve, url):
    def step(sql):
        sql.run("UPDATE totals SET numbered = numbered + 1000")
        sql.value("SELECT pg_sleep(0.2)")

    earlier, later = serve(), replace(CROWD_FILE, steps=(step,))
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: database_at(url).open_to_write(later).close(), range(2)))
    asyncio.run(trouble_of(earlier, f"has format {later.version}"))
    for use in lambda: asyncio.run(decide(earlier)), serve, lambda: LocalCrowd(url).status():
        with pytest.raises(StorageError, match="Upgrade wocbots"):
            use()
    assert query(url, "SELECT numbered FROM totals") == [(1000,)]


def test_aggregators_that_start_at_once_on_an_empty_database_make_its_tables_once(postgres_url):
    def start(_):
        with Store.open(locate(postgres_url)) as store:
            return store.questions

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(start, range(3))) == [[]] * 3
    assert len(query(locate(postgres_url), "SELECT * FROM totals")) == 1


def test_no_number_is_given_again_after_postgresqls_own_dump_is_restored(postgres, url):
    dump = postgres.dump(url.schema)
    with Store.open(url) as store:
        assert asyncio.run(decide(store)) == 1
    postgres.execute(f"DROP SCHEMA {url.schema} CASCADE")
    postgres.load(dump)
    for _ in range(2):
        with Store.open(url) as store:
            assert asyncio.run(decide(store)) > 10**12
    (note,) = LocalCrowd(url).status().notes
    assert "may be missing" in note


def test_no_number_is_given_again_if_a_running_aggregator_finds_its_last_write_gone(relay, serve, url):
    store = serve(relay.url)
    asyncio.run(decide(store))
    query(
        url,
        "DELETE FROM rounds; DELETE FROM decision_ids; DELETE FROM store_writers; UPDATE totals SET numbered = 0",
    )
    relay.cut_all()
    assert asyncio.run(decide(store)) > 10**12


def test_a_schema_holds_one_kind_of_records(url, postgres):
    with pytest.raises(InputError, match=r"no party's state. Add \?schema=NAME"):
        PartyStore(url)
    with pytest.raises(InputError, match='holds no crowd in its schema "test_'):
        LocalCrowd(locate(postgres.new_schema()))


def test_an_aggregator_forgets_a_change_that_a_failover_has_lost(relay, serve, url):
    """The loss starts a generation, which gets the number that the lost change had."""
    store = serve(relay.url)
    asyncio.run(store.set_shut_out("web", True))
    relay.flowing.clear()
    relay.cut_all()
    query(
        url, "DELETE FROM shut_out; UPDATE store_format SET generation = generation - 1, home = 'elsewhere'"
    )
    other = serve()
    relay.flowing.set()
    eventually(lambda: store.shut_out == other.shut_out == set(), 10)


def test_no_decision_is_stored_for_a_release_that_a_failover_has_lost(serve, url):
    store = serve()
    query(url, "DELETE FROM trusts")
    with pytest.raises(UnavailableError, match="no longer has release 1"):
        asyncio.run(decide(store))
    assert not query(url, "SELECT * FROM rounds") and not store.upkeep.failure


def test_a_writer_that_freezes_in_a_bulk_insert_is_dropped_too(relay, serve, url, monkeypatch):
    monkeypatch.setattr("wocbots.store.postgres.session.FROZEN_SECONDS", 1)
    monkeypatch.setattr("wocbots.store.postgres.session.STALLED_SECONDS", 0.5)
    frozen, other, runs = serve(relay.url), serve(), []

    def names():
        runs.append(1)
        for number in range(100):
            if number == 50 and len(runs) == 1:
                relay.flowing.clear()
            yield [f"caller {number}"]

    async def freeze():
        writing = asyncio.ensure_future(
            frozen._access.write(lambda file: file.sql.insert_many("shut_out", ["name"], names()))
        )
        while relay.flowing.is_set():
            await asyncio.sleep(0.01)
        try:
            assert await asyncio.wait_for(decide(other), 15) == 1
        finally:
            relay.flowing.set()
        await writing

    asyncio.run(freeze())
    assert len(runs) == 2 and query(url, "SELECT count(*) FROM shut_out") == [(100,)]
