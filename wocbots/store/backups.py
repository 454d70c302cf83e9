"""Whole copies of a crowd or of a party's state, which may be in use. A copy is always a SQLite file."""

from contextlib import closing
from pathlib import Path
from typing import BinaryIO

from wocbots.errors import StorageError
from wocbots.store.location import Location, database_at
from wocbots.store.schema import CROWD_FILE
from wocbots.store.sqlite.format import OWNER_ONLY, Format
from wocbots.store.sqlite.sql import explained
from wocbots.store.sqlite_access import backups as files

_FIRST_TO_MARK = 6  # the crowd's format


def back_up(source: Location, out: Path) -> None:
    kind = database_at(source).kind()
    with files.new_backup(out) as draft:
        _copy_into(draft, source, kind)


def copy_checked(backup: Location, draft: Path, kind: Format) -> None:
    """Copy a backup to a new file, to restore it."""
    try:
        draft.touch(OWNER_ONLY, exist_ok=False)
        _copy_into(draft, backup, kind)
        files.require_sound(draft)
    except StorageError as error:
        raise StorageError(
            f"Nothing was restored. The first step is to back up {backup}, and it failed. {error}"
        ) from error


def nameless_copy(crowd: Location) -> BinaryIO:
    """Return a copy that is gone once it is closed. It is made beside a file, or for a database in TMPDIR.

    The copy is not synced to disk, since the crowd's own commits would have to wait for that.
    """
    with database_at(crowd).drafting(files.BACKUP_DRAFT) as draft:
        try:
            draft.touch(OWNER_ONLY)
            _copy_into(draft, crowd, CROWD_FILE, synced=False)
            return draft.open("rb")
        except OSError as error:
            raise StorageError(
                f"Can't make a copy of {crowd} in {draft.parent}: {error.strerror}."
            ) from error


def _copy_into(draft: Path, source: Location, kind: Format, synced: bool = True) -> None:
    """Fill an empty file with one moment of `source`, and mark a crowd's copy so that it repeats no number."""
    database_at(source).copy_into(draft, kind, synced)
    if kind is CROWD_FILE and kind.version_of(draft) >= _FIRST_TO_MARK:
        with explained(draft), closing(kind.connect(draft)) as copy, files.syncing(copy, synced), copy:
            copy.execute("UPDATE totals SET is_backup = 1")
