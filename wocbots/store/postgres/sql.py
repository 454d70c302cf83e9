"""Queries and transactions in PostgreSQL.

Every write transaction first takes one advisory lock, so writers take turns as they do in SQLite.
Each also stores its serial number. If the answer to a commit is lost, that number tells whether it was stored.
"""

import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from itertools import chain, count, islice
from typing import Any, TypeVar

import sqlalchemy

from wocbots.errors import StorageError
from wocbots.store.postgres.format import (
    HOME,
    OWN_TABLES,
    channel_of,
    has_tables,
    require_version,
    stored_version,
)
from wocbots.store.postgres.session import FROZEN_SECONDS, DisconnectedError, Session, read_only
from wocbots.store.postgres.url import PostgresUrl
from wocbots.store.sql import (
    LIST_PARAMETER,
    OnConflict,
    OutageError,
    Row,
    Sql,
    Values,
    around_rows,
    batches,
    quoted,
)
from wocbots.store.sqlite.format import Format

T = TypeVar("T")

_DIALECT = sqlalchemy.make_url("postgresql+psycopg://").get_dialect()()
_FEW_ROWS = 20  # more are sent in bulk
_BULK_ROWS = 10_000
_FETCHED_BYTES, _MOST_FETCHED = 2**23, 200
_LISTED = {
    "IN": "= ANY(:{})",
    "NOT IN": "!= ALL(:{})",
    "FROM": "FROM (SELECT n - 1 AS place, value FROM unnest(CAST(:{} AS text[])) WITH ORDINALITY AS given(value, n))",
}

_STATE = "SELECT version, generation FROM store_format"


class PostgresSql(Sql):
    """A connection to the schema of one crowd or party. A writer makes or migrates the tables if need be.

    `after_loss` runs in a transaction if the database may have gone back to an earlier state.
    A writer that is `alone` has kept all others out, so its transactions may take as long as they like.
    """

    dialect = "postgresql+psycopg"

    def __init__(
        self,
        url: PostgresUrl,
        kind: Format,
        writes: bool = False,
        alone: bool = False,
        after_loss: Callable[[Sql], None] | None = None,
    ) -> None:
        super().__init__(kind.tables)
        self.generation = 0  # as of the start of the transaction
        self._url, self._kind = url, kind
        self._writes, self._alone, self._after_loss = writes, alone, after_loss
        self._idle_seconds = FROZEN_SECONDS if writes and not alone else 0
        self.session = Session(url, idle_in_transaction_session_timeout=f"{self._idle_seconds}s")
        self._name = secrets.token_hex(8)
        self._serial = self._committed = 0
        self._depth, self._cursors = 0, count()
        self._is_new = True
        self._connect()
        self._is_new = False

    @property
    def connection(self) -> Any:
        return self.session.connection

    def transaction(self) -> AbstractContextManager[None]:
        return self._savepoint() if self._depth else self._transaction(self._writes)

    def read(self, work: Callable[[Sql], T]) -> T:
        return self._run(work, writes=False)

    def write(self, work: Callable[[Sql], T]) -> T:
        return self._run(work, self._writes)

    def stream(self, query: str, /, **values: object) -> Iterator[Row]:
        """A cursor that is not read to its end is closed with the transaction."""
        cursor, wanted = f"stream_{next(self._cursors)}", 8
        text, lists = _compiled(query)
        with self.session.explained():
            self.connection.execute(
                f"DECLARE {cursor} CURSOR FOR {text}", _listed(values, lists), prepare=False
            )
        while rows := self.session.execute(f"FETCH {wanted} FROM {cursor}").fetchall():
            yield from rows
            size = sum(len(cell) for row in rows for cell in row if isinstance(cell, str | bytes))
            wanted = min(_FETCHED_BYTES * len(rows) // (size + 1) + 1, _MOST_FETCHED)
        self.session.execute(f"CLOSE {cursor}")

    def run_each(self, query: str, values: Iterable[Values]) -> int:
        return sum(cursor.rowcount for cursor in self._each(_compiled(query)[0], values))

    def rows_each(self, query: str, values: Iterable[Values]) -> list[list[Row]]:
        return [cursor.fetchall() for cursor in self._each(_compiled(query)[0], values)]

    def insert_many(
        self,
        table: str,
        columns: Sequence[str],
        rows: Iterable[Sequence[object]],
        on_conflict: OnConflict = "",
    ) -> None:
        key, rest = self.key_of(table), iter(rows)
        start, end = around_rows(table, tuple(columns), key, on_conflict)
        if len(first := list(islice(rest, _FEW_ROWS))) < _FEW_ROWS:
            for row in first:
                self.session.execute(f"{start} VALUES ({', '.join(['%s'] * len(row))}) {end}", row)
        elif on_conflict:
            kinds = (self._tables().tables[table].c[name].type.compile(_DIALECT) for name in columns)
            arrays = ", ".join(f"CAST(%s AS {kind.partition(' COLLATE')[0]}[])" for kind in kinds)
            statement, places = f"{start} SELECT * FROM unnest({arrays}) {end}", [*map(columns.index, key)]
            for batch in batches(chain(first, rest), _BULK_ROWS):  # one statement may not change a row twice
                ordered = batch if on_conflict == "replace" else batch[::-1]
                distinct = {tuple(row[place] for place in places): row for row in ordered}.values()
                self.session.execute(statement, [list(each) for each in zip(*distinct, strict=True)])
        else:
            statement = f"COPY {table} ({quoted(columns)}) FROM STDIN"
            with self.session.explained(), self.connection.cursor().copy(statement) as copy:
                for row in chain(first, rest):
                    copy.write_row(row)

    def vacuum(self) -> None:
        """Free the space of deleted rows, and renew the planner's statistics, which hold samples of values."""

        def attempt() -> None:
            self._connect()
            tables = self.column(
                "SELECT quote_ident(tablename) FROM pg_tables WHERE schemaname = current_schema()"
            )
            self.session.execute(f"VACUUM ANALYZE {', '.join(tables)}")

        self.session.patiently(attempt)

    def set_aside(self) -> str:
        """Move our tables to a new schema, make them afresh, and return that schema. Call it in a transaction."""
        taken = self.column("SELECT nspname::text FROM pg_namespace")
        name = next(
            each for each in (f"{self._url.schema}_replaced_{n}" for n in count(1)) if each not in taken
        )
        self.session.execute(f'CREATE SCHEMA "{name}"')
        for table in *self.table_names(), *OWN_TABLES:
            self.session.execute(f'ALTER TABLE {table} SET SCHEMA "{name}"')
        self._create(self.generation + 1)
        return name

    def announce(self) -> int:
        """Have every aggregator told of a change when this transaction commits. Return its generation."""
        bump = "UPDATE store_format SET generation = generation + 1 RETURNING generation"
        return self.session.row(f"NOTIFY {channel_of(self._url)}; {bump}")[0]

    def close(self) -> None:
        if self._committed and self.session.is_open:
            with suppress(StorageError):
                self.session.execute("DELETE FROM store_writers WHERE writer = %s", [self._name])
        self.session.close()

    def _execute(self, query: str, values: Values) -> Any:
        text, lists = _compiled(query)
        with self.session.explained():
            return self.connection.execute(text, _listed(values, lists))

    def _each(self, statement: str, values: Iterable[Any]) -> Iterator[Any]:
        """Send statements without waiting for each answer, and yield the cursor at each one's result."""
        for part in batches(values, _BULK_ROWS):
            with self.session.explained():
                (cursor := self.connection.cursor()).executemany(statement, part, returning=True)
            yield cursor
            while cursor.nextset():
                yield cursor

    def _run(self, work: Callable[[Sql], T], writes: bool) -> T:
        def attempt() -> T:
            with self._transaction(writes):
                return work(self)

        return self.session.patiently(attempt)

    @contextmanager
    def _transaction(self, writes: bool) -> Iterator[None]:
        self._connect()
        with self._rolled_back_on_error("ROLLBACK"):
            version, self.generation = (
                self.session.begin_writing(_STATE)
                if writes
                else self.session.row(f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {_STATE}")
            )
            require_version(self._url, self._kind, version)
            yield
            if not writes:
                self.session.execute("COMMIT")
                return
        self._commit()

    @contextmanager
    def _savepoint(self) -> Iterator[None]:
        with self._rolled_back_on_error("ROLLBACK TO part; RELEASE part"):
            self.session.execute("SAVEPOINT part")
            yield
            self.session.execute("RELEASE part")

    @contextmanager
    def _rolled_back_on_error(self, rollback: str) -> Iterator[None]:
        self._depth += 1
        try:
            yield
        except BaseException:
            self.on_rollback()
            with suppress(StorageError):  # a lost connection has been rolled back
                self.session.execute(rollback)
            raise
        finally:
            self._depth -= 1

    def _commit(self) -> None:
        self._serial += 1
        try:
            with self._rolled_back_on_error("ROLLBACK"):
                self.session.execute(
                    f"INSERT INTO store_writers VALUES ('{self._name}', {self._serial}, now()) ON CONFLICT (writer) "
                    "DO UPDATE SET serial = excluded.serial, written_at = excluded.written_at; COMMIT"
                )
            self._committed = self._serial
        except DisconnectedError:
            try:
                self.session.patiently(self._connect)
            except StorageError as error:
                raise OutageError(f"{error} The last write may or may not have been stored.") from None
            if self._committed != self._serial:
                raise

    def _connect(self) -> None:
        if not self.session.open():
            return
        try:
            self.on_rollback()
            if self._writes:
                self._settle()
            else:
                require_version(self._url, self._kind, stored_version(self.session, self._kind))
        except BaseException:
            self.session.close()
            raise

    def _settle(self) -> None:
        """Bring the tables up to date, and find out what became of this writer's last commit.

        The writers' lock is granted only once that commit has ended, and only one process at a time can migrate.
        """
        if self.session.row("SHOW transaction_read_only")[0] == "on":
            raise read_only(self._url)
        with self._rolled_back_on_error("ROLLBACK"):
            self.session.begin_writing()
            if self._is_new and not has_tables(self.session):
                self._create()
            self._migrate(stored_version(self.session, self._kind))
            stored = self.value("SELECT serial FROM store_writers WHERE writer = :name", name=self._name) or 0
            has_moved = self.session.execute(
                f"UPDATE store_format SET home = {HOME} WHERE home != {HOME}"
            ).rowcount
            if (is_lossy := has_moved or stored < self._committed) and self._after_loss:
                self._after_loss(self)
            if is_lossy or self._alone:
                self.announce()
            self.session.execute(
                "DELETE FROM store_writers WHERE written_at < now() - interval '30 days'; COMMIT"
            )
        self._committed = stored

    def _create(self, generation: int = 0) -> None:
        if not self.row("SELECT 1 FROM pg_namespace WHERE nspname = :schema", schema=self._url.schema):
            self.session.execute(f'CREATE SCHEMA "{self._url.schema}"')
        for table, columns in OWN_TABLES.items():
            self.session.execute(f"CREATE TABLE {table} ({columns})")
        with self.session.explained():
            self.create_tables()
        first = self._kind.application_id, self._kind.version, generation
        self.session.execute(f"INSERT INTO store_format VALUES (%s, %s, %s, {HOME})", first)

    def _migrate(self, version: int) -> None:
        if self._is_new and (due := self._kind.version - version) > 0:
            self.session.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
            for step in self._kind.steps[-due:]:
                step(self)
            self.run("UPDATE store_format SET version = :version", version=self._kind.version)
            self.announce()
        else:
            require_version(self._url, self._kind, version)


def _listed(values: Any, lists: Sequence[str]) -> Any:
    return {**values, **{name: list(values[name]) for name in lists}} if lists else values


@cache
def _compiled(query: str) -> tuple[str, list[str]]:
    """Return the query as psycopg takes it, and the names of its lists."""
    text = LIST_PARAMETER.sub(lambda found: _LISTED[found[1]].format(found[2]), query)
    compiled = sqlalchemy.text(text).compile(dialect=_DIALECT)
    return str(compiled), [name for _, name in LIST_PARAMETER.findall(query)]
