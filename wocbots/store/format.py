"""Opening and creating our SQLite files, each of which says what it is and which version of its format.

Only the standard library is used, since sqlite-utils loads pandas and agents that only serve must not.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from wocbots.errors import InputError, StateError
from wocbots.tables.writing import whole_file

BUSY_SECONDS = 30


@dataclass(frozen=True)
class Format:
    noun: str  # what messages call such a file
    made_by: str  # the command that makes one
    application_id: int
    version: int
    schema: str

    def open(self, path: Path) -> sqlite3.Connection:
        """A connection to an existing file. It may pass between threads, but only one may use it at a time."""
        if not path.is_file():
            raise InputError(f"There is no {self.noun} at {path}. Make one with `{self.made_by}`.")
        # Not "ro": a reader may have to roll back what a killed writer left. A protected file still opens.
        uri = f"{path.resolve().as_uri()}?mode=rw"
        with explained(path):
            connection = sqlite3.connect(uri, BUSY_SECONDS, uri=True, check_same_thread=False)
            try:
                self._check(connection, path)
            except BaseException:
                connection.close()
                raise
        return connection

    @contextmanager
    def creating(self, path: Path) -> Iterator[sqlite3.Connection]:
        """A connection to a new file, which appears at `path` only if the block ends well."""
        with whole_file(path) as draft, explained(path), closing(sqlite3.connect(draft)) as connection:
            connection.executescript(
                f"BEGIN; PRAGMA application_id = {self.application_id}; PRAGMA user_version = {self.version};"
                f"{self.schema}; COMMIT"
            )
            yield connection

    def open_to_write(self, path: Path) -> sqlite3.Connection:
        """Create the file if need be, and find out now whether it can be written."""
        if not path.exists():
            with self.creating(path):
                pass
        connection = self.open(path)
        with explained(path):
            connection.executescript(f"BEGIN; PRAGMA user_version = {self.version}; ROLLBACK")
        return connection

    def _check(self, connection: sqlite3.Connection, path: Path) -> None:
        try:
            (application,) = connection.execute("PRAGMA application_id").fetchone()
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_NOTADB:
                raise
            application = None
        if application != self.application_id:
            raise InputError(f"{path} is not a {self.noun}. `{self.made_by}` makes one.")
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version != self.version:
            raise InputError(
                f"{path} has format {version}, and this wocbots reads {self.version}. Upgrade wocbots."
            )


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """SQLite's complaints about a file, such as a full disk or a damaged page, as one of our errors."""
    try:
        yield
    except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
        raise
    except sqlite3.DatabaseError as error:
        raise StateError(
            f"Can't use {path}: {error}. Check the disk, or restore the file from a copy."
        ) from error
