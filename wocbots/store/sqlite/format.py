"""Opening, creating and migrating our SQLite files, each of which states its kind and its version.

Only the standard library is used, since sqlite-utils loads pandas and agents that only serve must not.
"""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from wocbots.data.writing import whole_file
from wocbots.errors import InputError, StorageError
from wocbots.store.sql import Sql, Tables
from wocbots.store.sqlite.sql import SqliteSql, explained
from wocbots.store.sqlite.wal import require_own_wal, set_aside_foreign_wal

BUSY_SECONDS = 30
LEAST_SQLITE = (3, 35)  # for RETURNING
OWNER_ONLY = 0o600  # which SQLite also gives the files that it keeps beside one


@dataclass(frozen=True)
class Format:
    noun: str  # what messages call such a file
    made_by: str  # the command that makes one
    application_id: int
    schema: str | Tables  # of the latest version: SQLite's own statements, or tables for any database
    migrations: tuple[Callable[[sqlite3.Connection], None], ...] = ()  # the first takes version 1 to 2
    steps: tuple[Callable[[Sql], None], ...] = ()  # the later migrations, which run on any database
    stored_as: str = ""  # what messages call such records in a database

    @property
    def version(self) -> int:
        return 1 + len(self.migrations) + len(self.steps)

    @property
    def tables(self) -> Tables:
        assert not isinstance(self.schema, str)
        return self.schema

    def sql(self, connection: sqlite3.Connection, path: Path) -> SqliteSql:
        return SqliteSql(connection, path, self.tables)

    def version_of(self, path: Path) -> int:
        with explained(path), closing(self.connect(path)) as connection:
            return self._stored_version(connection, path)

    def open(self, path: Path) -> sqlite3.Connection:
        """Return a connection that only reads. For a file of an earlier version, it reads a migrated copy."""
        with explained(path), _closed_on_error(self.connect(path)) as connection:
            if self._migrations_due(connection, path):
                with closing(connection) as original:
                    connection = self._migrated_copy(original, path)
            connection.execute("PRAGMA query_only = ON")
        return connection

    @contextmanager
    def creating(self, path: Path) -> Iterator[sqlite3.Connection]:
        """Yield a connection to a new file, which appears at `path` only if the block ends well."""
        with whole_file(path) as draft, explained(path), self.filling(draft) as connection:
            yield connection

    @contextmanager
    def filling(self, draft: Path) -> Iterator[sqlite3.Connection]:
        """Give an empty file its tables, and yield a connection to it."""
        with closing(self.connect(draft)) as connection:
            draft.chmod(OWNER_ONLY)
            connection.executescript(
                f"BEGIN; PRAGMA application_id = {self.application_id}; PRAGMA user_version = {self.version};"
                f"{self.schema if isinstance(self.schema, str) else ''}"
            )
            if not isinstance(self.schema, str):
                self.sql(connection, draft).create_tables()
            connection.commit()
            yield connection

    def open_to_write(self, path: Path) -> sqlite3.Connection:
        """Create or migrate the file if need be, and find out now whether it can be written."""
        if not path.exists():
            with self.creating(path):
                pass
        with explained(path), _closed_on_error(self.connect(path)) as connection:
            connection.execute("PRAGMA secure_delete = ON")  # or what is deleted stays in the file's bytes
            if self._migrations_due(connection, path):
                self._migrate(connection, path)
            connection.executescript(f"BEGIN; PRAGMA user_version = {self.version}; ROLLBACK")
        return connection

    def connect(self, path: Path) -> sqlite3.Connection:
        """Connect to the file as it is. Threads may share the connection, but only one may use it at a time."""
        _require_recent_sqlite()
        if not path.is_file():
            raise InputError(f"There is no {self.noun} at {path}. Make one with `{self.made_by}`.")
        require_own_wal(path)
        set_aside_foreign_wal(path)
        # Not "ro": a reader may have to roll back what a killed writer left. A protected file still opens.
        uri = f"{path.resolve().as_uri()}?mode=rw"
        connection = sqlite3.connect(uri, BUSY_SECONDS, uri=True, check_same_thread=False)
        connection.execute("PRAGMA fullfsync = ON")  # on macOS, a plain fsync stops at the drive's cache
        return connection

    def _stored_version(self, connection: sqlite3.Connection, path: Path) -> int:
        try:
            query = "SELECT * FROM pragma_application_id, pragma_user_version"
            application, version = connection.execute(query).fetchone()
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_NOTADB:
                raise
            application = None
        if application != self.application_id or version < 1:
            raise InputError(f"{path} is not a {self.noun}. `{self.made_by}` makes one.")
        return version

    def _migrations_due(self, connection: sqlite3.Connection, path: Path) -> int:
        if (version := self._stored_version(connection, path)) > self.version:
            raise InputError(
                f"{path} has format {version}, and this wocbots reads up to {self.version}. Upgrade wocbots."
            )
        return self.version - version

    def _migrated_copy(self, original: sqlite3.Connection, path: Path) -> sqlite3.Connection:
        """Return a migrated copy in a nameless temporary file, which goes with its connection."""
        with _closed_on_error(sqlite3.connect("", check_same_thread=False)) as copy:
            original.backup(copy)
            self._migrate(copy, path)
        return copy

    def _migrate(self, connection: sqlite3.Connection, path: Path) -> None:
        """Migrate in one transaction. The version is read again in it, since another writer may have been first."""
        connection.execute("BEGIN IMMEDIATE")
        done = self.version - 1 - self._migrations_due(connection, path)
        connection.set_authorizer(_deny_commits)
        for migration in self.migrations[done:]:
            migration(connection)
        for step in self.steps[max(done - len(self.migrations), 0) :]:
            step(self.sql(connection, path))
        connection.set_authorizer(None)
        connection.execute(f"PRAGMA user_version = {self.version}")
        connection.commit()


def _require_recent_sqlite() -> None:
    """Refuse an old SQLite. It comes with Python, so pip can't ask for it."""
    if sqlite3.sqlite_version_info < LEAST_SQLITE:
        raise StorageError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and wocbots needs {'.'.join(map(str, LEAST_SQLITE))} "
            "or later. Use a Python from python.org, uv or conda-forge, or upgrade the system's SQLite."
        )


def _deny_commits(action: int, *_: object) -> int:
    """Refuse commits, as by `executescript`, which would leave a file between two versions."""
    return sqlite3.SQLITE_DENY if action == sqlite3.SQLITE_TRANSACTION else sqlite3.SQLITE_OK


@contextmanager
def _closed_on_error(connection: sqlite3.Connection) -> Iterator[sqlite3.Connection]:
    """Close the connection if the block fails, which rolls back whatever was not committed."""
    try:
        yield connection
    except BaseException:
        connection.close()
        raise
