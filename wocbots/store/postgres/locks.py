"""Named locks between aggregators. Each is an advisory lock, which the server frees when its session ends.

A session can end while its aggregator lives on, as in a restart of the server. So the holder also stores a token.
It takes the lock again while the token is its own, and its writes are refused once another has replaced the token.
"""

import asyncio
import secrets
from collections.abc import AsyncIterator
from concurrent.futures import Future
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from threading import Event, Lock, Thread

from psycopg.errors import LockNotAvailable

from wocbots.errors import StateError, StorageError
from wocbots.store.access.served import LostLockError
from wocbots.store.postgres.session import FROZEN_SECONDS, Session, holders, let_go
from wocbots.store.postgres.sql import PostgresSql
from wocbots.store.postgres.url import PostgresUrl
from wocbots.store.sql import Sql

GRACE_SECONDS = 2  # after a restart of the server, for a holder to take its lock again
_PING_SECONDS = 0.25
_JUST_RESTARTED = "now() - pg_postmaster_start_time() < interval '1 minute'"


@dataclass
class _Hold:
    url: PostgresUrl
    name: str
    waits: bool
    token: str = field(default_factory=lambda: secrets.token_hex(8))
    checked: int = -1  # the generation at which the token was last seen
    ended: Event = field(default_factory=Event)
    taken: Future[bool] = field(default_factory=Future)
    freed: Future[None] = field(default_factory=Future)


_holds: ContextVar[tuple[_Hold, ...]] = ContextVar("holds", default=())


class SharedLock:
    """One named lock, with a connection of its own. A thread takes it, keeps it alive and frees it."""

    def __init__(self, url: PostgresUrl, name: str) -> None:
        self._url, self._name, self._key = url, name, _key_of(url, name)
        frozen = f"{FROZEN_SECONDS}s"
        self._session = Session(
            url, idle_session_timeout=frozen, idle_in_transaction_session_timeout=frozen, lock_timeout="1s"
        )
        self._using = Lock()
        self._hold: _Hold | None = None

    @asynccontextmanager
    async def holding(self, busy: str) -> AsyncIterator[None]:
        self._hold = hold = _Hold(self._url, self._name, waits=not busy)
        for future in hold.taken, hold.freed:
            future.set_running_or_notify_cancel()
        Thread(target=self._run, args=[hold], name=f"lock {self._name}", daemon=True).start()
        try:
            if not await asyncio.wrap_future(hold.taken):
                raise StateError(busy)
            _holds.set((*(each for each in _holds.get() if not each.ended.is_set()), hold))
            yield
        finally:
            hold.ended.set()
            await asyncio.wrap_future(hold.freed)

    def close(self) -> None:
        self._session.given_up.set()
        if self._hold:
            self._hold.ended.set()
        with self._using:
            let_go(self._session)

    def _run(self, hold: _Hold) -> None:
        with self._using:
            try:
                hold.taken.set_result(is_held := self._session.patiently(lambda: self._take(hold)))
            except Exception as error:
                self._session.close()
                hold.taken.set_exception(error)
            else:
                if is_held:
                    self._keep(hold)
                    self._free(hold)
            finally:
                hold.freed.set_result(None)

    def _take(self, hold: _Hold) -> bool:
        has_waited = False
        while not hold.ended.is_set():
            self._session.open()
            if not self._grab(hold.waits):
                if hold.waits:
                    continue
                return False
            query = f"SELECT EXISTS (SELECT FROM store_locks WHERE name = %s), {_JUST_RESTARTED}"
            was_held, just_restarted = self._session.row(query, [self._name])
            if was_held and just_restarted and not has_waited:
                self._session.execute("SELECT pg_advisory_unlock_all()")
                has_waited = not hold.ended.wait(GRACE_SECONDS)
                continue
            self._store_token(hold, was_held)
            return True
        return False

    def _grab(self, waits: bool) -> bool:
        """Take the advisory lock, waiting for at most a second."""
        if not waits:
            return self._session.row(f"SELECT pg_try_advisory_lock({self._key}, 0)")[0]
        with self._session.explained(), suppress(LockNotAvailable):
            self._session.connection.execute(f"SELECT pg_advisory_lock({self._key}, 0)")
            return True
        return False

    def _store_token(self, hold: _Hold, was_held: bool) -> None:
        """Store the token. Replacing one starts a generation, at which writers look at their tokens again."""
        store = (
            "INSERT INTO store_locks VALUES (%s, %s) ON CONFLICT (name) DO UPDATE SET token = excluded.token"
        )
        if was_held:
            self._session.begin_writing()
        self._session.execute(store, [self._name, hold.token])
        if was_held:
            self._session.execute("UPDATE store_format SET generation = generation + 1; COMMIT")

    def _keep(self, hold: _Hold) -> None:
        """Keep the session alive until the hold ends, and take the lock again after a lost connection."""
        while not hold.ended.wait(_PING_SECONDS):
            try:
                if not self._session.open():
                    self._session.execute("SELECT 1")
                    continue
                has_lock = self._grab(waits=False)
                is_own = self._session.row("SELECT 1 FROM store_locks WHERE token = %s", [hold.token])
                if not (has_lock and is_own):
                    self._session.close()
                if not is_own:
                    hold.ended.wait()
            except StorageError:
                self._session.close()

    def _free(self, hold: _Hold) -> None:
        try:
            self._session.open()
            self._session.execute("DELETE FROM store_locks WHERE token = %s", [hold.token])
            self._session.execute("SELECT pg_advisory_unlock_all()")
        except StorageError:
            self._session.close()


def holds_locks() -> bool:
    return bool(_holds.get())


def require_locks_held(url: PostgresUrl, sql: PostgresSql) -> None:
    """Raise if another aggregator has taken over a lock that the caller holds. Call it in a write transaction."""
    for hold in _holds.get():
        if hold.url == url and hold.checked != sql.generation and not hold.ended.is_set():
            if not sql.row("SELECT 1 FROM store_locks WHERE token = :token", token=hold.token):
                raise LostLockError(
                    f'This aggregator lost touch with {url}, and another has taken over the lock "{hold.name}". '
                    "Nothing was stored. Try again."
                )
            hold.checked = sql.generation


def state_of_lock(url: PostgresUrl, name: str, sql: Sql) -> tuple[bool, bool]:
    """Return whether a lock is held, and whether it was held until a restart that has only just happened."""
    query = f"""SELECT EXISTS ({holders(_key_of(url, name), "= 0")}),
        {_JUST_RESTARTED} AND EXISTS (SELECT FROM store_locks WHERE name = :name)"""
    return sql.row(query, name=name)


def _key_of(url: PostgresUrl, name: str) -> int:
    return url.lock_key(f"lock {name}")
