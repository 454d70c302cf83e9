"""The connections to a served crowd file, and letting go of them harmlessly if another file takes its place."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from queue import SimpleQueue

from wocbots.errors import StorageError
from wocbots.store.access.served import READERS
from wocbots.store.crowd.file import CrowdFile
from wocbots.store.schema import CROWD_FILE
from wocbots.store.sqlite.file_bytes import inode_of, uses_wal
from wocbots.store.sqlite.sql import explained
from wocbots.store.sqlite.wal import beside, empty_wal, set_aside

WAL_BYTES_KEPT = 2**26  # of a log that grew while a reader held it


class Connections:
    """A served file's connections. All are opened at once, since a later one might be to another file."""

    def __init__(self, writer: CrowdFile, path: Path) -> None:
        self.writer, self.path = writer, path
        self.is_closed = False
        self._displacement = ""
        self._inode = inode_of(self.path)
        self._readers: SimpleQueue[CrowdFile] = SimpleQueue()
        with explained(self.path), ExitStack() as opened:
            writer.sql.connection.executescript(
                f"PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = {WAL_BYTES_KEPT}"
            )
            writer.releases.newest_number()  # reading opens the log
            self._last_to_close = opened.enter_context(closing(self._read_only()))
            for _ in range(READERS):
                connection = opened.enter_context(closing(CROWD_FILE.open(path)))
                self._readers.put(CrowdFile(CROWD_FILE.sql(connection, path)))
            opened.pop_all()
        self._side_files = {
            each: inode_of(each) for each in (beside(self.path, "-wal"), beside(self.path, "-shm"))
        }

    def displacement(self) -> str:
        """Say why what is written now would not be found at the path. After that, the file is never served again."""
        if not self._displacement and (cause := self._cause()):
            self._displacement = (
                f"{cause} Stop the aggregator. Put the crowd's own file there, or run `wocbots restore`, "
                "and start it again."
            )
        return self._displacement

    def require_in_place(self) -> None:
        if displacement := self.displacement():
            raise StorageError(displacement)

    @contextmanager
    def reader(self) -> Iterator[CrowdFile]:
        file = self._readers.get()
        try:
            self.require_in_place()
            with file.transaction():
                yield file
        finally:
            self._readers.put(file)

    def let_go(self) -> None:
        """Close a displaced file. One that was moved is held until it has taken its last decisions along."""
        if self.is_closed or not (self._empty_wal() or self.path.exists()):
            return
        wal, shm = (each if inode_of(each) == inode else None for each, inode in self._side_files.items())
        self._close_readers()
        self.writer.sql.close()
        self._last_to_close.close()
        with suppress(FileNotFoundError):  # another process has seen to them
            if shm:
                shm.unlink()
            if wal:
                set_aside(wal)

    def close(self) -> None:
        """Close the file and leave no log beside it, so that it can be copied, or read from a read-only folder."""
        if self.displacement():
            self.let_go()
            return
        self._close_readers()
        self._last_to_close.close()
        with suppress(sqlite3.OperationalError):  # someone else is reading it, and the log is as good
            self.writer.sql.connection.executescript("PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE")

    def _cause(self) -> str:
        if (inode := inode_of(self.path)) is None:
            return f"{self.path} has been deleted or moved."
        if inode != self._inode or not uses_wal(self.path):
            return f"{self.path} has been replaced."
        lost = (each for each, inode in self._side_files.items() if inode_of(each) != inode)
        return next((f"{each} has been deleted or replaced." for each in lost), "")

    def _read_only(self) -> sqlite3.Connection:
        """Open a connection to close last. Any other would write the log into whatever file is there by then."""
        connection = sqlite3.connect(
            f"{self.path.resolve().as_uri()}?mode=ro", uri=True, check_same_thread=False
        )
        connection.execute("SELECT count(*) FROM sqlite_schema").fetchall()
        return connection

    def _empty_wal(self) -> bool:
        """Return False, and write nothing, if another file has been copied over this one."""
        if inode_of(self.path) == self._inode and not uses_wal(self.path):
            return False
        with suppress(sqlite3.DatabaseError):
            return empty_wal(self.writer.sql.connection)
        return False

    def _close_readers(self) -> None:
        self.is_closed = True
        for file in [self._readers.get() for _ in range(READERS)]:
            file.sql.close()
            self._readers.put(file)
