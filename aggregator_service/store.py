"""The aggregator's hold on its crowd file: one writer, which commits in groups, and readers that never wait for it."""

import asyncio
import sqlite3
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from wocbots.crowd.crowd import Crowd
from wocbots.errors import StorageError
from wocbots.store.crowd_file import CrowdFile, no_live_release
from wocbots.store.format import explained
from wocbots.store.schema import CROWD_FILE

T = TypeVar("T")
Work = Callable[[CrowdFile], T]

READERS = 3


class Store:
    def __init__(self, file: CrowdFile) -> None:
        self.shut_out: set[str] = set()
        self._file = file
        self._waiting: SimpleQueue[tuple[Work[Any], Future[Any], bool]] = SimpleQueue()
        self._writer, self._readers = ThreadPoolExecutor(1), ThreadPoolExecutor(READERS)
        self._reader_files: dict[int, CrowdFile] = {}  # by thread
        with explained(file.path):
            file.connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
        self._remember(file)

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

    def close(self) -> None:
        """A file at rest has no log beside it, so that it can be copied, or read from a read-only folder."""
        self._readers.shutdown()
        self._writer.shutdown()
        for file in self._reader_files.values():
            file.connection.close()
        with suppress(sqlite3.OperationalError):  # someone else is reading it, and the log is as good
            self._file.connection.executescript("PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE")

    def _read(self, work: Work[T]) -> T:
        if (thread := threading.get_ident()) not in self._reader_files:
            self._reader_files[thread] = CrowdFile(self._file.path, CROWD_FILE.open(self._file.path))
        with self._reader_files[thread].transaction():
            return work(self._reader_files[thread])

    def _commit_waiting(self) -> None:
        """All that is waiting shares one transaction, and so one sync of the disk."""
        waiting = (self._waiting.get() for _ in range(self._waiting.qsize()))
        if not (group := [each for each in waiting if each[1].set_running_or_notify_cancel()]):
            return
        try:
            with self._file.transaction():
                endings = [self._attempt(work, done) for work, done, _ in group]
            if any(changes_crowd for *_, changes_crowd in group):
                self._remember(self._file)
        except Exception as error:
            endings = [partial(done.set_exception, error) for _, done, _ in group]
        for end in endings:
            end()

    def _attempt(self, work: Work[T], done: Future[T]) -> Callable[[], None]:
        """Gives what to tell the caller once the group is on disk."""
        try:
            with self._file.transaction():
                return partial(done.set_result, work(self._file))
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
