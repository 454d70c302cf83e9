"""One connection to PostgreSQL, which is made again when it is lost, and whose errors name their cause."""

import socket
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from threading import Event
from typing import Any, TypeVar

import psycopg
from psycopg import errors
from psycopg.adapt import AdaptersMap, Buffer, Dumper, Loader

from wocbots.errors import StorageError
from wocbots.store.postgres import silence
from wocbots.store.postgres.url import PostgresUrl
from wocbots.store.sql import OutageError, with_nul, without_nul

T = TypeVar("T")

PATIENCE_SECONDS = 30  # for a server that is restarting
FROZEN_SECONDS = 10  # of silence, after which the server ends a session that holds a lock
STALLED_SECONDS = 20  # after which a writer's statement that still waits for its client is ended
LEAST_SERVER = 14  # for idle_session_timeout

_RETRY_SECONDS = 0.1
_SETTINGS = {
    "statement_timeout": "0",
    "lock_timeout": "0",
    "jit": "off",
    "extra_float_digits": "3",
    # So that the server soon frees what a vanished machine held.
    "tcp_keepalives_idle": "10",
    "tcp_keepalives_interval": "3",
    "tcp_keepalives_count": "3",
}
_SET = """SELECT set_config(name, value, false) FROM unnest(%s::text[], %s::text[]) AS given(name, value)
    UNION ALL SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'"""
_IS_AT_WORK = """SELECT 1 FROM pg_stat_activity
    WHERE pid = %s AND (state LIKE 'idle%%' AND state_change < now() - %s * interval '1 second') IS NOT TRUE"""
_BUGS = errors.IntegrityError, errors.DataError, errors.SyntaxError


class DisconnectedError(OutageError):
    """The server can't be reached. Whatever was not committed has been rolled back."""


class _TextDumper(Dumper):
    def dump(self, obj: str) -> bytes:
        return without_nul(obj).encode()


class _TextLoader(Loader):
    def load(self, data: Buffer) -> str:
        return with_nul(str(data, "utf-8"))


class _TruthDumper(Dumper):
    oid = psycopg.postgres.types["int8"].oid

    def dump(self, obj: bool) -> bytes:
        return b"1" if obj else b"0"


class _SumLoader(Loader):
    def load(self, data: Buffer) -> int | float:
        return float(text) if "." in (text := str(data, "ascii")) else int(text)


# These make values go in and come out as they do with SQLite.
_ADAPTERS = AdaptersMap(psycopg.adapters)
_ADAPTERS.register_dumper(str, _TextDumper)
_ADAPTERS.register_dumper(bool, _TruthDumper)
_ADAPTERS.register_loader("text", _TextLoader)
_ADAPTERS.register_loader("numeric", _SumLoader)


class Session:
    """A connection that begins no transaction by itself. `settings` are the server's, for this session alone."""

    def __init__(self, url: PostgresUrl, **settings: str) -> None:
        self.url = url
        self.given_up = Event()  # once it is set, nothing is tried again
        self._settings = _SETTINGS | {"search_path": f'"{url.schema}"'} | settings
        self._connection: psycopg.Connection[Any] | None = None
        self.pid = 0  # of the server's process for this connection

    @property
    def is_open(self) -> bool:
        return self._connection is not None and not self._connection.closed

    @property
    def connection(self) -> psycopg.Connection[Any]:
        assert self._connection is not None
        return self._connection

    def open(self) -> bool:
        """Connect if need be, and return whether the connection is a new one."""
        if self.is_open:
            return False
        parameters = {"tcp_user_timeout": 1000 * PATIENCE_SECONDS, **self.url.parameters}
        if "," in parameters.get("host", ""):
            parameters.setdefault("target_session_attrs", "primary")
        try:
            self._connection = psycopg.connect(autocommit=True, context=_ADAPTERS, **parameters)
        except psycopg.Error as error:
            raise DisconnectedError(f"Can't connect to {self.url}: {reason_of(error)}.") from None
        try:
            self.pid = 0
            self._require_suitable()
            (self.pid,) = self.row("SELECT pg_backend_pid()")
            self.execute(_SET, [list(self._settings), list(self._settings.values())])
        except BaseException:
            self.close()
            raise
        return True

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def execute(self, query: str, values: Any = None) -> psycopg.Cursor[Any]:
        """Run a statement on the present connection. One with no values may be several statements."""
        with self.explained():
            return self.connection.execute(query, values, prepare=None if values else False)

    def row(self, query: str, values: Any = None) -> Any:
        """Return the first row of the last statement."""
        cursor = self.execute(query, values)
        while cursor.nextset():
            pass
        return cursor.fetchone()

    def begin_writing(self, first: str = "SELECT 1") -> Any:
        """Begin a transaction once it is this writer's turn, and return the row of its `first` query.

        The server ends a writer that freezes between two statements. One that freezes within a statement, as in a
        bulk insert, is ended by the writers that wait for it.
        """
        key = self.url.lock_key("write")
        begin = f"""BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '{FROZEN_SECONDS}s';
            SELECT pg_advisory_xact_lock({key}, 0); SET LOCAL lock_timeout = 0; {first}"""
        end_frozen = f"""SELECT pg_terminate_backend(pid) FROM pg_stat_activity
            WHERE pid IN ({holders(key, "= 0")}) AND usename = current_user AND state = 'active'
            AND wait_event_type = 'Client' AND query_start < now() - interval '{STALLED_SECONDS}s'"""
        while True:
            try:
                return self.row(begin)
            except StorageError as error:
                if not isinstance(error.__cause__, errors.LockNotAvailable):
                    raise
            self.execute("ROLLBACK")
            with self.explained(), suppress(errors.InsufficientPrivilege):
                self.connection.execute(end_frozen)

    def patiently(self, attempt: Callable[[], T]) -> T:
        """Try again for a while if the server can't be reached."""
        deadline = None
        while True:
            try:
                return attempt()
            except DisconnectedError:
                pause = _RETRY_SECONDS if deadline else 0  # the server may have been back for a long time
                deadline = deadline or time.monotonic() + PATIENCE_SECONDS
                if time.monotonic() > deadline or self.given_up.wait(pause):
                    raise

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn the server's complaints into our errors. Their details may quote ids, and so are left out."""
        try:
            with silence.checked_when_silent(self._end_if_forgotten):
                yield
        except psycopg.Error as error:
            if not self.is_open:
                raise DisconnectedError(f"Lost the connection to {self.url}: {reason_of(error)}.") from None
            if isinstance(error, errors.ReadOnlySqlTransaction):
                self.close()  # since the name may lead to a new primary next time
                raise read_only(self.url) from None
            if isinstance(error, _BUGS):
                raise
            raise StorageError(f"Can't use {self.url}: {reason_of(error)}.") from error

    def _end_if_forgotten(self, is_waiting: Callable[[], bool]) -> None:
        """Ask the server, on another connection, whether it is working for this one. If it is not, break this one."""
        with suppress(StorageError, psycopg.Error, OSError), closing(_Checker(self.url)) as other:
            other.open()
            if not other.row(_IS_AT_WORK, [self.pid, silence.SILENT_SECONDS]) and is_waiting():
                self._break()

    def _break(self) -> None:
        with socket.fromfd(self.connection.fileno(), socket.AF_INET, socket.SOCK_STREAM) as link:
            link.shutdown(socket.SHUT_RDWR)

    def _require_suitable(self) -> None:
        info = self.connection.info
        if (version := info.server_version // 10_000) < LEAST_SERVER:
            raise StorageError(
                f"{self.url} is PostgreSQL {version}, and wocbots needs {LEAST_SERVER} or later."
            )
        if (encoding := info.parameter_status("server_encoding")) not in ("UTF8", "SQL_ASCII"):
            raise StorageError(
                f"{self.url} has the encoding {encoding}, which can't hold every id. Create a database with UTF8."
            )


class _Checker(Session):
    """Asks about another connection, and gives up if it gets no answer itself.

    A full pool accepts connections and holds back their statements, so checks on checks would double without end.
    """

    def _end_if_forgotten(self, is_waiting: Callable[[], bool]) -> None:
        with suppress(psycopg.Error, OSError):
            if is_waiting():
                self._break()


def let_go(session: Session) -> None:
    """Close a session, whose locks are free on return. The server would free them only a moment later."""
    try:
        if session.is_open:
            session.execute("SELECT pg_advisory_unlock_all()")
    except StorageError:
        pass
    finally:
        session.close()


def holders(key: int, condition: str) -> str:
    """Return the query for the sessions with an advisory lock on a key, whose second half meets a condition."""
    return f"""SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted AND objsubid = 2
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
        AND CAST(classid AS bigint) = {key} AND CAST(objid AS bigint) {condition}"""


def read_only(url: PostgresUrl) -> OutageError:
    return OutageError(
        f"{url} is read-only. Name the primary server, or turn default_transaction_read_only off."
    )


def reason_of(error: psycopg.Error) -> str:
    return " ".join((error.diag.message_primary or str(error)).split()).rstrip(".")
