"""A party's tags, while they lag behind its table; and its count of look-ups."""

import asyncio
from contextlib import closing
from threading import Event

import psutil
import pytest

from tests.cluster import eventually
from tests.party.parties import party_of
from tests.samples import loans
from wocbots.errors import StateError, StorageError
from wocbots.party.asked_log import AskedLog
from wocbots.party.data.sources import FileSource
from wocbots.party.tagging import UNTAGGED
from wocbots.party.terms import Terms
from wocbots.store.party.store import PartyStore


def listed(party):
    """How many tags it lists, and how many ids it is tagging."""
    answer = asyncio.run(party.matching.list_tags())
    return len(answer.tags), answer.ids


def write_rows(folder, rows):
    loans(80)[["id", "income"]][:rows].to_csv(folder / "draft", index=False)
    return (folder / "draft").replace(folder / "bank.csv")


@pytest.fixture
def party(tmp_path):
    with closing(party_of(FileSource(write_rows(tmp_path, 50)), tmp_path)) as party:
        eventually(lambda: listed(party) == (50, 0))
        yield party


def test_a_party_that_is_slow_to_tag_a_new_copy_says_so(party, tmp_path, monkeypatch):
    released = Event()
    monkeypatch.setattr(PartyStore, "add_tags", lambda *_: released.wait(90))
    assert party.heartbeat().data.note == ""
    write_rows(tmp_path, 80)
    eventually(lambda: listed(party) == (50, 30) and party.heartbeat().data.note == UNTAGGED)
    released.set()
    eventually(lambda: listed(party) == (80, 0))
    assert party.heartbeat().data.note == ""


def test_a_party_that_cannot_store_a_new_copys_tags_keeps_no_training_waiting(party, tmp_path, monkeypatch):
    def fail(*_):
        raise StorageError("database or disk is full")

    monkeypatch.setattr(PartyStore, "add_tags", fail)
    write_rows(tmp_path, 80)
    eventually(lambda: "can't store" in party.heartbeat().trouble)
    assert party.heartbeat().data.note == UNTAGGED
    with pytest.raises(StateError, match="can't store the tags"):
        listed(party)


def test_a_party_that_has_closed_has_none_of_its_files_open(tmp_path):
    def open_files():
        return [each.path for each in psutil.Process().open_files() if each.path.startswith(str(tmp_path))]

    with closing(party_of(FileSource(write_rows(tmp_path, 50)), tmp_path)) as party:
        eventually(lambda: listed(party) == (50, 0))
        assert open_files()
    assert not open_files()


def test_two_nodes_that_share_a_model_file_both_count(tmp_path):
    logs = [AskedLog(tmp_path / "bank.models", Terms()) for _ in range(2)]
    for log, served in zip(logs, (3, 4), strict=True):
        log.count_look_ups(served)
        log.close()
    with closing(PartyStore(tmp_path / "bank.models")) as store:
        assert sum(store.look_ups().values()) == 7
