"""A connection to either database, for queries that are written once.

Queries are in the SQL that SQLite and PostgreSQL share, with named parameters. `IN :name` takes a list of any length,
and `FROM :name AS alias` makes a table of a list of texts, with the columns `place` and `value`.

SQLAlchemy writes the tables, whose types differ between the two, and statements go straight to the driver.
Reading a SQLite file loads no SQLAlchemy, so a node that only serves starts quickly.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeVar

from wocbots.errors import StorageError, UnavailableError

if TYPE_CHECKING:
    from sqlalchemy import MetaData

T = TypeVar("T")
Row = tuple[Any, ...]
Values = Mapping[str, object]
OnConflict = Literal["", "ignore", "replace"]
Tables = Callable[[], "MetaData"]

ALL = 2**62  # as a limit, or as a number above every other
LIST_PARAMETER = re.compile(r"\b(NOT IN|IN|FROM) :(\w+)")


class OutageError(StorageError, UnavailableError):
    """This process can't use the database just now. The same call may pass later, or at another aggregator."""


class Sql(ABC):
    """One connection, which one thread may use at a time.

    Write transactions take turns, also between processes, so each sees all that the earlier ones wrote.
    """

    dialect: ClassVar[str]  # SQLAlchemy's name for it
    connection: Any  # the driver's own, for what only one database has

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self.on_rollback: Callable[[], None] = lambda: None  # for caches, since a number may be given again

    @abstractmethod
    def transaction(self) -> AbstractContextManager[None]:
        """Make the block all or nothing, and on disk by its end. It sees one moment throughout, and may be nested."""

    @abstractmethod
    def read(self, work: Callable[["Sql"], T]) -> T:
        """Run `work` on one moment of the database."""

    @abstractmethod
    def write(self, work: Callable[["Sql"], T]) -> T:
        """Run `work` in a transaction. It may run again if the connection is lost, and only one run is stored."""

    @abstractmethod
    def stream(self, query: str, /, **values: object) -> Iterator[Row]:
        """Yield the rows of a result that may be too big to hold."""

    @abstractmethod
    def run_each(self, query: str, values: Iterable[Values]) -> int:
        """Run a statement once for each set of values, and count the rows that changed."""

    @abstractmethod
    def rows_each(self, query: str, values: Iterable[Values]) -> list[list[Row]]:
        """Return a query's rows for each set of values."""

    @abstractmethod
    def insert_many(
        self,
        table: str,
        columns: Sequence[str],
        rows: Iterable[Sequence[object]],
        on_conflict: OnConflict = "",
    ) -> None:
        """Insert rows. `on_conflict` says what to do with one whose key is taken."""

    @abstractmethod
    def vacuum(self) -> None:
        """Clear away what was deleted, as far as the database can. Call it outside any transaction."""

    @abstractmethod
    def _execute(self, query: str, values: Values) -> Any:
        """Return the driver's cursor."""

    def close(self) -> None:
        self.connection.close()

    def run(self, query: str, /, **values: object) -> int:
        """Run a statement, and count the rows that it changed."""
        return self._execute(query, values).rowcount

    def rows(self, query: str, /, **values: object) -> list[Row]:
        return self._execute(query, values).fetchall()

    def row(self, query: str, /, **values: object) -> Any:
        """Return the one row that a query gives, or None."""
        return next(iter(self._execute(query, values).fetchall()), None)

    def value(self, query: str, /, **values: object) -> Any:
        """Return the one value that a query gives, or None."""
        return (row := self.row(query, **values)) and row[0]

    def column(self, query: str, /, **values: object) -> list[Any]:
        """Return the one column that a query gives."""
        return [value for (value,) in self._execute(query, values).fetchall()]

    def insert(self, table: str, /, **row: object) -> None:
        self.insert_many(table, tuple(row), [tuple(row.values())])

    def put(self, table: str, /, **row: object) -> None:
        """Insert a row, in place of any with the same key."""
        self.insert_many(table, tuple(row), [tuple(row.values())], "replace")

    def insert_numbered(self, table: str, /, **row: object) -> int:
        """Insert a row whose key is one more than the table's highest, and return that key."""
        (key,) = self.key_of(table)
        number = self.value(f"SELECT coalesce(max({key}), 0) + 1 FROM {table}")
        self.insert(table, **{key: number}, **row)
        return number

    def table_names(self) -> list[str]:
        return list(self._tables().tables)

    def columns_of(self, table: str) -> list[str]:
        return self._tables().tables[table].columns.keys()

    def key_of(self, table: str) -> tuple[str, ...]:
        return _key_of(self._tables, table)

    def whole(self, table: str) -> Iterator[Row]:
        """Yield every row of a table, with the columns of `columns_of`."""
        order = "ORDER BY rowid" if self._tables().tables[table].info.get("ordered") else ""
        return self.stream(f"SELECT {quoted(self.columns_of(table))} FROM {table} {order}")

    def create_tables(self) -> None:
        for statement in _creating(self._tables, self.dialect):
            self.connection.execute(statement)
        for table in self._tables().tables.values():
            if "first_row" in table.info:
                self.insert(table.name, **table.info["first_row"])

    def copy_from(self, source: "Sql") -> None:
        """Replace the rows of every table with those of another database of the same format."""
        for table in self.table_names():
            self.run(f"DELETE FROM {table}")
            self.insert_many(table, self.columns_of(table), source.whole(table))


def without_nul(text: str) -> str:
    """Escape NUL, which neither PostgreSQL's text nor SQLite's JSON can hold. Texts keep their order."""
    return text.replace("\1", "\1\2").replace("\0", "\1\1")


def with_nul(text: str) -> str:
    return text.replace("\1\1", "\0").replace("\1\2", "\1")


def within_range(number: int) -> int:
    """Return a user's number as one that a database can look for."""
    return max(0, min(number, ALL))


@cache
def around_rows(
    table: str, columns: tuple[str, ...], key: tuple[str, ...], on_conflict: OnConflict
) -> tuple[str, str]:
    """Return the parts of an insert that come before its rows, and after them."""
    start = f"INSERT INTO {table} ({quoted(columns)})"
    changes = ", ".join(f'"{name}" = excluded."{name}"' for name in columns if name not in key)
    if on_conflict == "replace" and changes:
        return start, f"ON CONFLICT ({quoted(key)}) DO UPDATE SET {changes}"
    return start, "ON CONFLICT DO NOTHING" if on_conflict else ""


def batches(rows: Iterable[T], size: int) -> Iterator[list[T]]:
    rest = iter(rows)
    while batch := list(islice(rest, size)):
        yield batch


def quoted(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


@cache
def _key_of(tables: Tables, name: str) -> tuple[str, ...]:
    table = tables().tables[name]
    return table.info.get("key") or tuple(table.primary_key.columns.keys())


@cache
def _creating(tables: Tables, dialect: str) -> list[str]:
    from sqlalchemy import create_mock_engine, make_url

    statements: list[str] = []
    engine: Any = create_mock_engine(
        make_url(f"{dialect}://"), lambda ddl, *_: statements.append(str(ddl.compile(dialect=engine.dialect)))
    )
    tables().create_all(engine, checkfirst=False)
    return statements
