"""A crowd file that is asked directly, with no event loop."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.released.questions import RELEASES
from wocbots.client.local import LocalCrowd
from wocbots.crowd.link import run_now
from wocbots.errors import StateError
from wocbots.store.sqlite.format import Format
from wocbots.store.store import Store


@pytest.fixture
def path(tmp_path):
    return shutil.copy(min(RELEASES[-1].folder.glob("*.crowd")), tmp_path / "old.crowd")


def test_reading_an_older_format_changes_nothing(path):
    before, store = path.read_bytes(), Store.at_rest(path)
    assert [each.release for each in run_now(store.releases()) if each.live] == [store.crowd.version]
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]


def test_an_older_format_is_migrated_once_for_as_long_as_the_file_stays_the_same(path, monkeypatch):
    migrate, migrations = Format._migrate, []
    monkeypatch.setattr(Format, "_migrate", lambda *given: migrations.append(migrate(*given)))
    store = Store.at_rest(path)
    assert [run_now(store.parties.refusals()) for _ in range(3)] == [{}] * 3 and len(migrations) == 1

    with closing(sqlite3.connect(path)) as earlier_wocbots:
        earlier_wocbots.execute("PRAGMA journal_mode = WAL")
        assert run_now(store.parties.refusals()) == {}
        with earlier_wocbots:
            earlier_wocbots.execute("""INSERT INTO refusals VALUES ('bank', '["shop"]')""")
        assert run_now(store.parties.refusals()) == {"bank": ("shop",)}

    run_now(Store.at_rest(path).parties.set_refusals({"bank": []}))
    assert run_now(store.parties.refusals()) == {"bank": ()}


def test_closing_a_client_drops_its_migrated_copy(path, monkeypatch):
    migrate, copies = Format._migrate, []
    monkeypatch.setattr(
        Format, "_migrate", lambda kind, *given: copies.extend(given) or migrate(kind, *given)
    )
    with LocalCrowd(path) as client:
        client.describe()
        (copy,) = (each for each in copies if isinstance(each, sqlite3.Connection))
        assert copy.execute("SELECT count(*) FROM trusts").fetchone() > (0,)
    with pytest.raises(sqlite3.ProgrammingError, match="closed"):
        copy.execute("SELECT 1")


def test_a_served_file_can_be_read_but_not_changed(path):
    with Store.open(path) as served:
        store = Store.at_rest(path)
        assert store.crowd.version == served.crowd.version
        with pytest.raises(StateError, match="in use by an aggregator"):
            run_now(store.parties.set_refusals({"bureau": ["shop"]}))
    run_now(store.parties.set_refusals({"bureau": ["shop"]}))
    assert run_now(store.parties.refusals()) == {"bureau": ("shop",)}


def test_a_change_of_several_operations_is_all_or_nothing(path):
    store = Store.at_rest(path)
    earlier = store.crowd

    async def remove_and_fail():
        async with store.changing():
            await store.add_release(await store.plan_removal(earlier.agents[0].name), "ann")
            assert len(store.crowd.agents) == len(earlier.agents) - 1
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_now(remove_and_fail())
    assert store.crowd.version == Store.at_rest(path).crowd.version == earlier.version
