"""Queries on a SQLite file."""

import json
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from wocbots.errors import StorageError
from wocbots.store.sql import (
    LIST_PARAMETER,
    OnConflict,
    Row,
    Sql,
    Tables,
    Values,
    around_rows,
    batches,
    without_nul,
)

if TYPE_CHECKING:
    from sqlite_utils import Database

T = TypeVar("T")

_ROWS_A_STATEMENT = 100  # since after each statement the writer may have to wait for the interpreter's lock
_WITH_NUL = "replace(replace(value, char(1, 1), char(0)), char(1, 2), char(1))"
_FIXES = {
    "SQLITE_FULL": "Make room on its disk.",
    "SQLITE_BUSY": "Another program, such as a sqlite3 shell, is in a transaction. Let it end.",
}


class SqliteSql(Sql):
    dialect = "sqlite"
    connection: sqlite3.Connection

    def __init__(self, connection: sqlite3.Connection, path: Path, tables: Tables) -> None:
        super().__init__(tables)
        self.connection, self._path = connection, path

    @contextmanager
    def transaction(self) -> Iterator[None]:
        try:
            with explained(self._path), self._database.atomic():
                yield
        except BaseException:
            self.on_rollback()
            raise

    def read(self, work: Callable[[Sql], T]) -> T:
        return self._run("BEGIN", work)

    def write(self, work: Callable[[Sql], T]) -> T:
        return self._run("BEGIN IMMEDIATE", work)

    def stream(self, query: str, /, **values: object) -> Iterator[Row]:
        return self._execute(query, values)

    def run_each(self, query: str, values: Iterable[Values]) -> int:
        return self.connection.executemany(query, values).rowcount

    def rows_each(self, query: str, values: Iterable[Values]) -> list[list[Row]]:
        return [self.connection.execute(query, each).fetchall() for each in values]

    def insert_many(
        self,
        table: str,
        columns: Sequence[str],
        rows: Iterable[Sequence[object]],
        on_conflict: OnConflict = "",
    ) -> None:
        start, end = around_rows(table, tuple(columns), self.key_of(table), on_conflict)
        one = f"({', '.join('?' * len(columns))})"
        for batch in batches(rows, _ROWS_A_STATEMENT):
            statement = f"{start} VALUES {', '.join([one] * len(batch))} {end}"
            self.connection.execute(statement, list(chain.from_iterable(batch)))

    def vacuum(self) -> None:
        with explained(self._path):
            self.connection.execute("VACUUM")

    @cached_property
    def _database(self) -> "Database":
        from sqlite_utils import Database  # which loads pandas, as a node that only serves doesn't

        return Database(self.connection, execute_plugins=False)

    def _run(self, begin: str, work: Callable[[Sql], T]) -> T:
        try:
            with explained(self._path), self.connection:
                self.connection.execute(begin)
                return work(self)
        except BaseException:
            self.on_rollback()
            raise

    def _execute(self, query: str, values: Values) -> sqlite3.Cursor:
        lists: Any = values
        for clause, name in _lists_in(query):
            items = list(lists[name])
            text, value = json.dumps(items), "value"
            if "\\u000" in text:
                text, value = json.dumps([*map(without_nul, items)]), _WITH_NUL
            columns = f"key AS place, {value} AS value" if clause == "FROM" else value
            query = re.sub(
                rf"{clause} :{name}\b", f"{clause} (SELECT {columns} FROM json_each(:{name}))", query
            )
            values = {**values, name: text}
        return self.connection.execute(query, values)


@cache
def _lists_in(query: str) -> list[tuple[str, str]]:
    return LIST_PARAMETER.findall(query)


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn SQLite's complaints about a file, such as a full disk or a damaged page, into one of our errors."""
    try:
        yield
    except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
        raise
    except sqlite3.DatabaseError as error:
        fix = _FIXES.get(
            getattr(error, "sqlite_errorname", ""), "Check the disk, or restore the file from a copy."
        )
        raise StorageError(f"Can't use {path}: {error}. {fix}") from error
