from contextlib import closing

from tests.samples import trained
from wocbots.store import at_rest
from wocbots.store.sqlite_access.connections import Connections


def test_only_its_owner_can_read_a_new_crowd_file_or_its_write_ahead_log(tmp_path):
    trained().save(path := tmp_path / "loans.crowd")
    with at_rest.writing(path) as file, closing(Connections(file, path)):
        file.releases.live()
        modes = {end: (tmp_path / f"loans.crowd{end}").stat().st_mode & 0o777 for end in ("", "-wal")}
    assert modes == {"": 0o600, "-wal": 0o600}


def test_a_file_that_its_owner_has_shared_stays_shared(tmp_path):
    trained().save(path := tmp_path / "loans.crowd")
    path.chmod(0o640)
    trained().save(path)
    assert path.stat().st_mode & 0o777 == 0o640
