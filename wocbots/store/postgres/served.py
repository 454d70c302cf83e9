"""A crowd in PostgreSQL, which any number of aggregators serve at once."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import wait
from contextlib import ExitStack, asynccontextmanager, closing, nullcontext, suppress
from functools import partial
from queue import SimpleQueue
from threading import RLock
from typing import Any, TypeVar

from wocbots.errors import StorageError
from wocbots.store.access.interface import Access, Item, JointWork, Work
from wocbots.store.access.served import READERS, Served
from wocbots.store.crowd.continuity import go_on_after_loss
from wocbots.store.crowd.file import CrowdFile
from wocbots.store.postgres.listener import LEASE_SECONDS, Listener
from wocbots.store.postgres.locks import (
    GRACE_SECONDS,
    SharedLock,
    holds_locks,
    require_locks_held,
    state_of_lock,
)
from wocbots.store.postgres.sql import PostgresSql
from wocbots.store.postgres.url import PostgresUrl
from wocbots.store.schema import CROWD_FILE
from wocbots.store.sql import OutageError

log = logging.getLogger(__name__)

T = TypeVar("T")

_WAIT_SECONDS = 0.005  # between looks at the other aggregators


class ServedDatabase(Served):
    is_shared = True

    def __init__(self, url: PostgresUrl) -> None:
        self._url = url
        self._generation = -1  # of `standings` and `shut_out`
        self._read_through: object = None  # the connection that gave that generation
        self._announced = 0  # the generation that the present transaction ends with
        self._refreshing = RLock()
        self._refreshes = self._told = 0  # after others' changes; and those that the callbacks have seen
        self._callbacks: list[Callable[[], Awaitable[None]]] = []
        self._loop: asyncio.AbstractEventLoop | None = None
        self._telling = asyncio.Lock()
        self._shared_locks: dict[str, SharedLock] = {}
        self._connections: list[PostgresSql] = []
        self._idle: SimpleQueue[CrowdFile] = SimpleQueue()
        self._opened = ExitStack()
        with self._opened:
            self._listener = self._opened.enter_context(closing(Listener(url, self._apply)))
            self._writing = self._connect(writes=True, after_loss=go_on_after_loss)
            self._file = CrowdFile(self._writing)
            self._refresher = self._connect()
            self._remembered = CrowdFile(self._refresher)
            for _ in range(READERS):
                self._idle.put(CrowdFile(self._connect()))
            super().__init__(self._file)
            self._refresh()
            self._told = self._refreshes
            self._listener.start()
            self._opened = self._opened.pop_all()

    async def write(self, work: Work[T], changes_crowd: bool = False) -> T:
        def guarded(file: CrowdFile) -> tuple[T, int]:
            require_locks_held(self._url, self._writing)
            result = work(file)
            if changes_crowd:
                self._announced = self._writing.announce()
            return result, self._announced if changes_crowd else 0

        result, generation = await super().write(guarded, changes_crowd)
        if generation:
            await self._wait_for_others(generation)
        return result

    async def write_jointly(self, work: JointWork[Item, T], item: Item) -> T:
        """Write alone under a lock, since `write` must then check that the lock is still this caller's."""
        return await (Access if holds_locks() else Served).write_jointly(self, work, item)

    async def maintain(self, work: Work[T]) -> T:
        """Use a connection of its own, since PostgreSQL's upkeep need not hold up the writer."""

        def run() -> T:
            with closing(PostgresSql(self._url, CROWD_FILE)) as sql:
                return work(CrowdFile(sql))

        return await asyncio.to_thread(run)

    async def require_usable(self) -> None:
        if trouble := self._listener.trouble:
            raise OutageError(trouble)

    @asynccontextmanager
    async def lock(self, name: str, busy: str = "") -> AsyncIterator[None]:
        if name not in self._shared_locks:
            self._shared_locks[name] = SharedLock(self._url, name)
        async with super().lock(name, busy), self._shared_locks[name].holding(busy):
            await self._apply_missed()
            yield

    async def is_locked(self, name: str) -> bool:
        is_held, may_come_back = await self.read(lambda file: state_of_lock(self._url, name, file.sql))
        if may_come_back and not is_held:
            await asyncio.sleep(GRACE_SECONDS)
            is_held, _ = await self.read(lambda file: state_of_lock(self._url, name, file.sql))
        return is_held

    def on_change(self, callback: Callable[[], Awaitable[None]]) -> None:
        self._loop = asyncio.get_running_loop()
        self._callbacks.append(callback)

    async def catch_up(self) -> None:
        if not self._listener.is_in_touch:
            await self._apply_missed()

    def close(self) -> None:
        self._listener.stopping.set()
        for sql in self._connections:
            sql.session.given_up.set()
        super().close()
        for lock in self._shared_locks.values():
            lock.close()
        self._listener.close()
        self._opened.close()

    def _connect(self, **options: Any) -> PostgresSql:
        self._connections.append(sql := PostgresSql(self._url, CROWD_FILE, **options))
        return self._opened.enter_context(closing(sql))

    def _read(self, work: Work[T]) -> T:
        file = self._idle.get()
        try:
            return file.sql.read(lambda _: work(file))
        finally:
            self._idle.put(file)

    def _commit(self, work: Work[T], changes: bool) -> T:
        def up_to_date() -> T:
            if self._writing.generation != self._generation:
                self._refresh()
            self._announced = self._writing.generation
            return work(self._file)

        with self._refreshing if changes else nullcontext():
            result = self._writing.write(lambda _: up_to_date())
            if changes:
                with suppress(StorageError):  # the change is stored, and the listener will apply it
                    self._refresh(own=self._announced)
        return result

    def _refresh(self, own: int | None = None) -> None:
        """Read what is kept in memory, if it has changed. The generation `own` is this aggregator's doing.

        A new connection may lead to a server that has lost changes, and gives their generations' numbers again.
        """

        def refresh(_: object) -> None:
            generation, connection = self._refresher.generation, self._refresher.connection
            if (is_new := connection is not self._read_through) or generation != self._generation:
                self._remember(self._remembered)
                self._refreshes += is_new or generation != own
                self._generation, self._read_through = generation, connection

        with self._refreshing:
            self._refresher.read(refresh)

    async def _apply_missed(self) -> None:
        await asyncio.wrap_future(self._readers.submit(self._refresh))
        await asyncio.shield(self._tell())

    def _apply(self) -> None:
        """Apply a change, on the listener's thread."""
        self._refresh()
        if self._told != self._refreshes and self._loop and not self._loop.is_closed():
            telling = asyncio.run_coroutine_threadsafe(self._tell(), self._loop)
            while not (wait([telling], 0.1).done or self._listener.stopping.is_set()):
                pass

    async def _tell(self) -> None:
        async with self._telling:
            if self._told == (refreshes := self._refreshes):
                return
            for callback in self._callbacks:
                try:
                    await callback()
                except Exception:
                    log.exception("another aggregator's change could not be applied")
            self._told = refreshes

    async def _wait_for_others(self, generation: int) -> None:
        behind = partial(self._listener.others_behind, generation)
        with suppress(TimeoutError):
            async with asyncio.timeout(LEASE_SECONDS):
                while True:
                    with suppress(StorageError):  # the change is stored, and the leases will run out
                        if not await self.read(lambda file: behind(file.sql)):
                            return
                    await asyncio.sleep(_WAIT_SECONDS)
