"""One writer to a file under any of its names, and syncs that survive a power cut."""

from contextlib import closing

import pytest

from tests.samples import trained
from tests.store.on_disk import names_in
from wocbots.errors import InputError, StateError
from wocbots.games.study_file import STUDY_FILE, hosting_study
from wocbots.store import at_rest
from wocbots.store.operations.history_tables import HISTORY_FILE
from wocbots.store.schema import CROWD_FILE, MODEL_FILE
from wocbots.store.store import Store


def test_a_hard_link_to_a_served_file_is_neither_served_nor_read(tmp_path, wocbots):
    trained().save(path := tmp_path / "loans.crowd")
    with Store.open(path):
        (link := tmp_path / "link.crowd").hardlink_to(path)
        before = names_in(tmp_path)
        with pytest.raises(StateError, match="hard link"), at_rest.writing(link):
            pass
        assert "hard link" in wocbots("backup", link, "--out", tmp_path / "copy").error
        assert names_in(tmp_path) == before and wocbots("status", path).ok


def test_a_file_at_rest_with_two_names_is_written_under_neither(tmp_path):
    trained().save(path := tmp_path / "loans.crowd")
    (link := tmp_path / "link.crowd").hardlink_to(path)
    for name in (path, link):
        with pytest.raises(InputError, match="Delete the extra name"), at_rest.writing(name):
            pass


def test_a_second_game_service_is_refused_on_a_hard_link(tmp_path):
    with hosting_study(path := tmp_path / "a.study", None):
        (link := tmp_path / "b.study").hardlink_to(path)
        with pytest.raises(InputError, match="hard link"), hosting_study(link, None):
            pass


@pytest.mark.parametrize(
    "kind", [CROWD_FILE, MODEL_FILE, STUDY_FILE, HISTORY_FILE], ids=lambda kind: kind.noun
)
def test_every_connection_asks_for_full_syncs(kind, tmp_path):
    with kind.creating(path := tmp_path / "file") as connection:
        assert connection.execute("PRAGMA fullfsync").fetchone() == (1,)
    for opened in (kind.open_to_write, kind.open):  # a reader may be the one that empties the log
        with closing(opened(path)) as connection:
            assert connection.execute("PRAGMA fullfsync").fetchone() == (1,)
