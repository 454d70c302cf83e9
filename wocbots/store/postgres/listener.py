"""Hearing of other aggregators' changes, and showing them that those have been applied.

Each change starts a generation. An aggregator holds a shared advisory lock on the last generation that it has applied,
and whoever makes a change waits until nobody holds an earlier one. That wait ends after `LEASE_SECONDS` in any case,
because an aggregator that has not asked the database for so long asks it before it answers anyone.
"""

import socket
import time
from collections.abc import Callable
from multiprocessing.connection import wait
from threading import Event, Thread

from wocbots.errors import StateError, WocbotsError
from wocbots.store.postgres.format import channel_of, require_version
from wocbots.store.postgres.session import FROZEN_SECONDS, Session, holders, let_go, read_only
from wocbots.store.postgres.url import PostgresUrl
from wocbots.store.schema import CROWD_FILE
from wocbots.store.sql import Sql

LEASE_SECONDS = 3
_POLL_SECONDS = 0.5
_RETRY_SECONDS = 0.2


class Listener:
    """A session that marks the crowd as served, and calls `apply` on its own thread after each change."""

    def __init__(self, url: PostgresUrl, apply: Callable[[], None]) -> None:
        self.stopping = Event()
        self._url, self._apply = url, apply
        self._session = Session(url, idle_session_timeout=f"{FROZEN_SECONDS}s")
        self._trouble = ""
        self._applied = 0
        self._asked_at, self._is_connected, self._was_notified = time.monotonic(), False, False
        self._join()
        self._alarm, self._bell = socket.socketpair()
        self._thread = Thread(target=self._listen, name="listener", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self.stopping.set()
        self._bell.close()
        if self._thread.is_alive():
            self._thread.join()
        self._alarm.close()
        let_go(self._session)

    @property
    def is_in_touch(self) -> bool:
        """Whether every change that has been acknowledged is known to be applied here."""
        return self._is_connected and time.monotonic() < self._asked_at + LEASE_SECONDS

    @property
    def trouble(self) -> str:
        """Why nothing can be stored, if that is so."""
        if not self._trouble and time.monotonic() > self._asked_at + FROZEN_SECONDS:
            return f"{self._url} has not answered for {FROZEN_SECONDS} seconds."
        return self._trouble

    def others_behind(self, generation: int, sql: Sql) -> list[int]:
        """Return the sessions of the other aggregators that have not applied this generation."""
        query = f"{holders(self._url.lock_key('applied'), '< :generation')} AND pid != :own"
        return sql.column(query, generation=generation, own=self._session.pid)

    def _join(self) -> None:
        if not self._session.open():
            return
        try:
            self._applied = 0
            self._session.connection.add_notify_handler(lambda _: setattr(self, "_was_notified", True))
            if not self._session.row(
                f"SELECT pg_try_advisory_lock_shared({self._url.lock_key('in use')}, 0)"
            )[0]:
                raise StateError(
                    f"{self._url} is in use by a command that changes it directly. Let that end."
                )
            self._session.execute(f"LISTEN {channel_of(self._url)}; SELECT {self._share('lock', 0)}")
        except BaseException:
            self._session.close()
            raise

    def _listen(self) -> None:
        while not self.stopping.is_set():
            try:
                self._join()
                self._poll()
                if not self._was_notified:
                    wait([self._session.connection.fileno(), self._alarm], _POLL_SECONDS)
            except WocbotsError as error:
                self._trouble, self._is_connected = str(error), False
                self._session.close()
                self.stopping.wait(_RETRY_SECONDS)

    def _poll(self) -> None:
        asked_at, self._was_notified = time.monotonic(), False
        query = (
            "SELECT version, generation, current_setting('transaction_read_only') = 'on' FROM store_format"
        )
        version, generation, is_read_only = self._session.row(query)
        require_version(self._url, CROWD_FILE, version)
        if is_read_only:
            raise read_only(self._url)
        if generation != self._applied:
            self._apply()
            self._session.execute(
                f"SELECT {self._share('lock', generation)}, {self._share('unlock', self._applied)}"
            )
            self._applied = generation
        self._asked_at, self._trouble, self._is_connected = asked_at, "", True

    def _share(self, verb: str, generation: int) -> str:
        return f"pg_advisory_{verb}_shared({self._url.lock_key('applied')}, {generation})"
