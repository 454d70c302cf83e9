"""A served crowd file: one writer, which commits in groups, and readers that never wait for it."""

import asyncio
import shutil
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from wocbots.errors import StorageError
from wocbots.store.access import Work, standings_of
from wocbots.store.crowd.file import CrowdFile
from wocbots.store.sqlite.format import explained
from wocbots.store.sqlite_access.backups import remove_draft
from wocbots.store.sqlite_access.connections import READERS, Connections

T = TypeVar("T")

LEAST_ROOM = 2**18  # bytes; with less, a disk counts as full


class ServedFile:
    def __init__(self, file: CrowdFile) -> None:
        self.path = file.path
        self.failure = ""
        self.shut_out: set[str] = set()
        self.copying: AbstractAsyncContextManager[None] = asyncio.Lock()
        self._turn = asyncio.Lock()
        self._waiting: SimpleQueue[tuple[Work[Any], Future[Any], bool]] = SimpleQueue()
        self._writer, self._readers = ThreadPoolExecutor(1), ThreadPoolExecutor(READERS)
        with file.transaction():
            if file.continuity.is_backup():  # put in place by hand, so nothing was carried forward
                file.continuity.go_on_after_loss(time.time())
        remove_draft(file.path)
        self._remember(file)
        self._connections = Connections(file)

    async def read(self, work: Work[T]) -> T:
        return await asyncio.wrap_future(self._readers.submit(copy_context().run, self._read, work))

    async def write(self, work: Work[T], changes_crowd: bool = False) -> T:
        """Return once whatever `work` wrote is on disk. If it raises, it wrote nothing."""
        done: Future[T] = Future()
        context = copy_context()
        self._waiting.put((lambda file: context.run(work, file), done, changes_crowd))
        self._writer.submit(self._commit_waiting)
        return await asyncio.wrap_future(done)

    async def maintain(self, work: Work[T]) -> T:
        return await asyncio.wrap_future(self._writer.submit(self._maintain, work))

    async def require_usable(self) -> None:
        await asyncio.wrap_future(self._writer.submit(self._require_in_place))
        if shutil.disk_usage(self.path).free < LEAST_ROOM:
            raise StorageError(f"The disk of {self.path} is full. Make room on it.")

    def turn(self) -> asyncio.Lock:
        return self._turn

    changing = turn

    def close(self) -> None:
        self._readers.shutdown()
        self._writer.shutdown()
        self._connections.close()

    def _require_in_place(self) -> None:
        if displacement := self._connections.displacement():
            self._connections.let_go()
            raise StorageError(displacement)

    def _maintain(self, work: Work[T]) -> T:
        self._connections.require_in_place()
        with explained(self.path):
            return work(self._connections.writer)

    def _read(self, work: Work[T]) -> T:
        with self._connections.reader() as file:
            return work(file)

    def _commit_waiting(self) -> None:
        """Commit all that is waiting in one transaction, and so with one sync of the disk."""
        waiting = (self._waiting.get() for _ in range(self._waiting.qsize()))
        if not (group := [each for each in waiting if each[1].set_running_or_notify_cancel()]):
            return
        try:
            self._connections.require_in_place()
            with self._connections.writer.transaction():
                endings = [self._attempt(work, done) for work, done, _ in group]
            self._connections.require_in_place()
            if any(changes_crowd for *_, changes_crowd in group):
                self._remember(self._connections.writer)
        except Exception as error:
            if isinstance(error, StorageError):
                self.failure = str(error)
            endings = [partial(done.set_exception, error) for _, done, _ in group]
        for end in endings:
            end()

    def _attempt(self, work: Work[T], done: Future[T]) -> Callable[[], None]:
        """Return what to tell the caller once the group is on disk."""
        try:
            with self._connections.writer.transaction():
                return partial(done.set_result, work(self._connections.writer))
        except StorageError:
            raise  # SQLite may have rolled the whole group back
        except Exception as error:
            return partial(done.set_exception, error)

    def _remember(self, file: CrowdFile) -> None:
        with file.transaction():
            self.standings, names = standings_of(file), file.shut_out.names()
        self.shut_out |= names
        self.shut_out &= names
