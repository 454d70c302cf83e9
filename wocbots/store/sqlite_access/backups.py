"""Whole copies of a crowd file or a party's model file, which may be in use."""

import os
import shutil
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from wocbots.data.writing import whole_file
from wocbots.errors import InputError, StorageError
from wocbots.store.sqlite.format import OWNER_ONLY, Format
from wocbots.store.sqlite.wal import beside

BACKUP_DRAFT = ".backup-draft"
RESTORE_DRAFT = ".restore-draft"
_SIDE_FILES = "-wal", "-shm", "-journal", ".lock", BACKUP_DRAFT, RESTORE_DRAFT


def remove_draft(crowd: Path) -> None:
    """Delete the draft that a restore or a served backup left when it was killed."""
    for suffix in (each + end for each in (BACKUP_DRAFT, RESTORE_DRAFT) for end in ("", "-journal")):
        beside(crowd, suffix).unlink(missing_ok=True)


@contextmanager
def new_backup(out: Path) -> Iterator[Path]:
    """Yield an empty file, which appears at `out` if the block has made a sound database of it."""
    _require_unused(out)
    try:
        with whole_file(out) as draft:
            draft.chmod(OWNER_ONLY)
            yield draft
            require_sound(draft)
            _require_unused(out)
    except OSError as error:
        raise StorageError(f"Can't write {out}: {error.strerror}. No backup was made.") from error
    sync_folder(out.resolve().parent)


def copy_into(draft: Path, source: Path, kind: Format, synced: bool) -> None:
    """Copy one moment of `source`, in its own format. Unlike `.backup`, this doesn't start over at each write."""
    try:
        with closing(kind.connect(source)) as connection:
            _require_room(connection, draft.parent)
            with syncing(connection, synced):
                connection.execute("VACUUM INTO ?", [str(draft)])
    except sqlite3.DatabaseError as error:
        raise StorageError(
            f"Can't copy {source} into {draft.parent}: {error}. No backup was made. Check the disks."
        ) from error
    finally:
        beside(draft, "-journal").unlink(missing_ok=True)


@contextmanager
def syncing(connection: sqlite3.Connection, synced: bool) -> Iterator[None]:
    """Set whether the block's writes wait for the disk. A checkpoint when the connection closes always does."""
    connection.execute(f"PRAGMA synchronous = {'FULL' if synced else 'OFF'}")
    try:
        yield
    finally:
        connection.execute("PRAGMA synchronous = FULL")


def _require_room(source: sqlite3.Connection, folder: Path) -> None:
    """Refuse a copy that won't fit. Filling the disk to find out could stop a service that shares it."""
    query = """SELECT (page_count - freelist_count) * page_size
        FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
    if (size := source.execute(query).fetchone()[0]) > (free := shutil.disk_usage(folder).free):
        raise StorageError(
            f"The disk of {folder} is too full: the copy takes {size / 1e6:,.1f} MB, and {free / 1e6:,.1f} MB is free. "
            "No backup was made."
        )


def _require_unused(out: Path) -> None:
    """Refuse a name that is taken. From afar, a live file can't be told from an old backup."""
    if out.exists():
        raise InputError(f"{out} exists, and a backup never replaces a file. Name a new one.")
    if suffix := next((each for each in _SIDE_FILES if out.resolve().name.endswith(each)), None):
        raise InputError(f'A name that ends in "{suffix}" belongs beside a live file. Choose another.')


def require_sound(draft: Path) -> None:
    try:
        with closing(sqlite3.connect(draft)) as connection:
            (verdict,) = connection.execute("PRAGMA integrity_check(1)").fetchone()
    except sqlite3.DatabaseError as error:
        verdict = str(error)
    if verdict != "ok" or not draft.stat().st_size:
        raise StorageError(f"The copy is damaged, so no backup was made. SQLite says: {verdict}")


def sync_folder(folder: Path) -> None:
    """Make the names in a folder, and the files that were synced before, survive a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        if sys.platform == "darwin":
            import fcntl  # which Windows lacks

            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        else:
            os.fsync(descriptor)
    finally:
        os.close(descriptor)
