"""The aggregator's hold on its crowd file: one writer, which commits in groups, and readers that never wait for it."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from wocbots.crowd.crowd import Crowd
from wocbots.errors import StorageError
from wocbots.rpc.health import HealthReport
from wocbots.store.crowd import losses
from wocbots.store.crowd.file import CrowdFile, no_live_release
from wocbots.store.served_file import READERS, ServedFile
from wocbots.store.sqlite.format import explained

T = TypeVar("T")
Work = Callable[[CrowdFile], T]


class Store:
    def __init__(self, file: CrowdFile) -> None:
        self.path = file.path
        self.shut_out: set[str] = set()
        self.failure = ""  # of a commit; it stays until it is cleared
        self.health = HealthReport()
        self.retention_note = ""
        self._waiting: SimpleQueue[tuple[Work[Any], Future[Any], bool]] = SimpleQueue()
        self._writer, self._readers = ThreadPoolExecutor(1), ThreadPoolExecutor(READERS)
        with file.transaction():
            if losses.is_backup(file.connection):  # put in place by hand, so nothing was carried forward
                losses.go_on_after_loss(file.connection, time.time())
        self._remember(file)
        self._served = ServedFile(file)

    @property
    def crowd(self) -> Crowd:
        if self.live is None:
            raise no_live_release(self._newest)
        return self.live

    async def release(self, number: int) -> Crowd:
        """That release, or for 0 the live one."""
        return await self.read(lambda file: file.runnable(number)) if number else self.crowd

    async def read(self, work: Work[T]) -> T:
        return await asyncio.wrap_future(self._readers.submit(copy_context().run, self._read, work))

    async def write(self, work: Work[T], changes_crowd: bool = False) -> T:
        """Whatever `work` wrote is on disk when this returns. If it raises, it wrote nothing."""
        done: Future[T] = Future()
        context = copy_context()
        self._waiting.put((lambda file: context.run(work, file), done, changes_crowd))
        self._writer.submit(self._commit_waiting)
        return await asyncio.wrap_future(done)

    async def maintain(self, work: Work[T]) -> T:
        """As the writer, outside any transaction. Every write waits for it."""
        return await asyncio.wrap_future(self._writer.submit(self._maintain, work))

    async def let_go_if_displaced(self) -> str:
        """Says why, if the file is no longer the one at the path."""
        return await asyncio.wrap_future(self._writer.submit(self._let_go_if_displaced))

    def close(self) -> None:
        self._readers.shutdown()
        self._writer.shutdown()
        self._served.close()

    def _let_go_if_displaced(self) -> str:
        if displacement := self._served.displacement():
            self._served.let_go()
        return displacement

    def _maintain(self, work: Work[T]) -> T:
        self._served.require_in_place()
        with explained(self.path):
            return work(self._served.writer)

    def _read(self, work: Work[T]) -> T:
        with self._served.reader() as file:
            return work(file)

    def _commit_waiting(self) -> None:
        """All that is waiting shares one transaction, and so one sync of the disk."""
        waiting = (self._waiting.get() for _ in range(self._waiting.qsize()))
        if not (group := [each for each in waiting if each[1].set_running_or_notify_cancel()]):
            return
        try:
            self._served.require_in_place()
            with self._served.writer.transaction():
                endings = [self._attempt(work, done) for work, done, _ in group]
            self._served.require_in_place()
            if any(changes_crowd for *_, changes_crowd in group):
                self._remember(self._served.writer)
        except Exception as error:
            if isinstance(error, StorageError):
                self.failure = str(error)
            endings = [partial(done.set_exception, error) for _, done, _ in group]
        for end in endings:
            end()

    def _attempt(self, work: Work[T], done: Future[T]) -> Callable[[], None]:
        """Gives what to tell the caller once the group is on disk."""
        try:
            with self._served.writer.transaction():
                return partial(done.set_result, work(self._served.writer))
        except StorageError:
            raise  # SQLite may have rolled the whole group back
        except Exception as error:
            return partial(done.set_exception, error)

    def _remember(self, file: CrowdFile) -> None:
        with file.transaction():
            self.live, self._newest, names = (
                file.releases.live(),
                file.releases.newest_number(),
                file.shut_out.names(),
            )
        self.shut_out |= names  # in place, since the guard holds this set
        self.shut_out &= names
