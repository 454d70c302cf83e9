"""A SQLite file's write-ahead log: emptying it, and keeping it from a file that it doesn't belong to."""

import glob
import logging
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from sqlite3 import Connection

from wocbots.errors import StateError, StorageError
from wocbots.store.sqlite.file_bytes import inode_of, uses_wal

log = logging.getLogger(__name__)

WAIT_MILLISECONDS = 20  # for readers; nothing can be written meanwhile


def beside(path: Path, suffix: str) -> Path:
    return Path(f"{path.resolve()}{suffix}")


def empty_wal(connection: Connection) -> bool:
    """Move the log into its file. False if a reader still needs it."""
    (usual,) = connection.execute("PRAGMA busy_timeout").fetchone()
    connection.execute(f"PRAGMA busy_timeout = {WAIT_MILLISECONDS}")
    try:
        return not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
    finally:
        connection.execute(f"PRAGMA busy_timeout = {usual}")


def require_own_wal(path: Path) -> None:
    """Refuse a hard link to a file in use. SQLite finds a log by the file's name, and would miss its changes."""
    if path.stat().st_nlink > 1 and uses_wal(path) and not beside(path, "-wal").exists():
        raise StateError(
            f"{path} is a hard link to a file that is served under another name, where its newest changes are. "
            "Use that name, and delete the link."
        )


def set_aside_foreign_wal(path: Path) -> None:
    """Move another file's log away.

    SQLite plays any log that it finds into the file beside it, and so would wreck a restored backup.

    A backup, like a file at rest, says that it has no log. One that is there was left by the file before.
    """
    wal = beside(path, "-wal")
    try:
        if (found := inode_of(wal)) and not uses_wal(path) and inode_of(wal) == found:
            with suppress(FileNotFoundError):  # its aggregator has just stopped
                set_aside(wal)
            beside(path, "-shm").unlink(missing_ok=True)
    except OSError as error:
        raise StorageError(f"Can't tell {path} apart from {wal}, or move that: {error.strerror}.") from error


def set_aside(wal: Path) -> None:
    """Rename a log, which may hold the last decisions of a file that was moved away."""
    if not wal.stat().st_size:
        wal.unlink()
        return
    kept = wal.rename(f"{wal}.stale-{datetime.now(UTC):%Y%m%dT%H%M%S%f}")
    log.warning("another file's write-ahead log was set aside as %s", kept)


def stale_wals(path: Path) -> list[Path]:
    wal = beside(path, "-wal")
    return sorted(wal.parent.glob(f"{glob.escape(wal.name)}.stale-*"))
