"""A schema in PostgreSQL, as the place of a crowd or of a party's state."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from wocbots.errors import StateError, StorageError
from wocbots.store.crowd.continuity import go_on_after_loss
from wocbots.store.database import Database
from wocbots.store.postgres.format import stored_version
from wocbots.store.postgres.last_good import CopyInTable
from wocbots.store.postgres.session import Session, let_go
from wocbots.store.postgres.sql import PostgresSql
from wocbots.store.postgres.url import PostgresUrl
from wocbots.store.schema import CROWD_FILE
from wocbots.store.sqlite.format import Format

if TYPE_CHECKING:
    from wocbots.store.access.interface import Access

_IF_READ_ONLY = (
    "SELECT 1 WHERE pg_is_in_recovery() OR current_setting('default_transaction_read_only') = 'on'"
)


class PostgresDatabase(Database):
    def __init__(self, url: PostgresUrl) -> None:
        self._url = url
        self._probe: PostgresSql | None = None

    def __str__(self) -> str:
        return str(self._url)

    def version(self, kind: Format) -> int:
        with closing(Session(self._url)) as session:
            session.open()
            return stored_version(session, kind)

    def open_to_read(self, kind: Format) -> PostgresSql:
        return PostgresSql(self._url, kind)

    def open_to_write(self, kind: Format, alone: bool = False) -> PostgresSql:
        after_loss = go_on_after_loss if kind is CROWD_FILE else None
        return PostgresSql(self._url, kind, writes=True, alone=alone, after_loss=after_loss)

    @contextmanager
    def locked(self, when_busy: str) -> Iterator[None]:
        """Take the whole of the lock of which every aggregator holds a share."""
        (session := Session(self._url, idle_session_timeout="0")).open()
        try:
            if not session.row(f"SELECT pg_try_advisory_lock({self._url.lock_key('in use')}, 0)")[0]:
                raise StateError(when_busy)
            yield
        finally:
            let_go(session)

    def serving(self) -> AbstractContextManager["Access"]:
        from wocbots.store.postgres.served import ServedDatabase  # which loads pandas

        return closing(ServedDatabase(self._url))

    def require_usable(self, kind: Format) -> None:
        """Use a connection of its own, since the others may be waiting out a restart, or a frozen node's turn."""
        self._probe = self._probe or self.open_to_read(kind)
        with self._probe.transaction():
            if self._probe.row(_IF_READ_ONLY):
                raise StorageError(f"{self} is read-only. Name the primary server, or let it take writes.")

    def close(self) -> None:
        if self._probe:
            self._probe.close()

    def put_in_place(self, draft: Path, kind: Format, keep: bool) -> str | None:
        with (
            closing(kind.sql(kind.open(draft), draft)) as source,
            closing(PostgresSql(self._url, kind, writes=True, alone=True)) as sql,
        ):

            def replace(_: object) -> str | None:
                kept = sql.set_aside() if keep else None
                source.read(sql.copy_from)
                return kept

            kept = sql.write(replace)
            sql.vacuum()
        return kept

    def last_good_copy(self) -> CopyInTable:
        return CopyInTable(self)

    def why_unknown(self) -> str:
        return f'{self} holds neither a crowd nor a party\'s state in its schema "{self._url.schema}".'
