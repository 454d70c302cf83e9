"""A served crowd: one writer, which commits in groups, and readers that never wait for it."""

import asyncio
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from contextvars import copy_context
from functools import partial
from itertools import groupby
from operator import attrgetter
from queue import SimpleQueue
from typing import Any, NamedTuple, TypeVar

from wocbots.errors import StateError, StorageError
from wocbots.store.access.interface import Access, Item, JointWork, Standings, Work, standings_of
from wocbots.store.crowd.file import CrowdFile
from wocbots.store.sql import OutageError

T = TypeVar("T")

READERS = 3
LEAST_ROOM = 2**18  # bytes; with less, a disk counts as full


class LostLockError(OutageError):
    """A write was refused, because another aggregator has taken the lock under which it was worked out."""


class _Waiting(NamedTuple):
    work: JointWork[Any, Any]
    item: object
    done: Future[Any]
    changes_crowd: bool


class Served(Access, ABC):
    """What serving has in common for every database. As it stands here, no other process serves the crowd."""

    def __init__(self, file: CrowdFile) -> None:
        self.failure = ""
        self.shut_out = set()
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._waiting: SimpleQueue[_Waiting] = SimpleQueue()
        self._writer, self._readers = ThreadPoolExecutor(1), ThreadPoolExecutor(READERS)
        with file.transaction():
            if file.continuity.is_backup():  # put in place by hand, so nothing was carried forward
                file.continuity.go_on_after_loss()
            self._remember(file)

    @abstractmethod
    def _read(self, work: Work[T]) -> T:
        """Run `work` on a reader's connection."""

    @abstractmethod
    def _commit(self, work: Work[T], changes: bool) -> T:
        """Run `work` in a transaction, in the writer's thread. If it `changes` the crowd, remember that."""

    @property
    def standings(self) -> Standings:
        return self._standings

    async def read(self, work: Work[T]) -> T:
        return await asyncio.wrap_future(self._readers.submit(copy_context().run, self._read, work))

    async def write(self, work: Work[T], changes_crowd: bool = False) -> T:
        """Return once whatever `work` wrote is on disk. If it raises, it wrote nothing."""
        context = copy_context()
        return await self._enqueue(lambda file, _: [context.run(work, file)], None, changes_crowd)

    async def write_jointly(self, work: JointWork[Item, T], item: Item) -> T:
        return await self._enqueue(work, item, False)

    @asynccontextmanager
    async def lock(self, name: str, busy: str = "") -> AsyncIterator[None]:
        if busy and self._locks[name].locked():
            raise StateError(busy)
        async with self._locks[name]:
            yield

    async def is_locked(self, name: str) -> bool:
        return self._locks[name].locked()

    def turn(self) -> AbstractAsyncContextManager[None]:
        return self.lock("change")

    def changing(self) -> AbstractAsyncContextManager[None]:
        return self.turn()

    def close(self) -> None:
        self._readers.shutdown()
        self._writer.shutdown()

    def _enqueue(self, work: JointWork[Item, T], item: Item, changes_crowd: bool) -> asyncio.Future[T]:
        done: Future[T] = Future()
        self._waiting.put(_Waiting(work, item, done, changes_crowd))
        self._writer.submit(self._commit_waiting)
        return asyncio.wrap_future(done)

    def _commit_waiting(self) -> None:
        """Commit all that is waiting in one transaction, and so with one sync of the disk."""
        waiting = (self._waiting.get() for _ in range(self._waiting.qsize()))
        if not (group := [each for each in waiting if each.done.set_running_or_notify_cancel()]):
            return
        try:
            endings = self._commit(partial(_run_group, group), any(each.changes_crowd for each in group))
        except Exception as error:
            if _is_failure(error):
                self.failure = str(error)
            endings = [partial(each.done.set_exception, error) for each in group]
        for end in endings:
            end()

    def _remember(self, file: CrowdFile) -> None:
        """Read what is kept in memory. The caller holds the transaction."""
        self._standings, names = standings_of(file), file.shut_out.names()
        self.shut_out |= names
        self.shut_out &= names


def _run_group(group: list[_Waiting], file: CrowdFile) -> list[Callable[[], None]]:
    """Return what to tell each caller once the group is on disk.

    A savepoint costs two round trips, so each work gets its own only after one has raised.
    """
    try:
        with file.transaction() if len(group) > 1 else nullcontext():
            return [end for _, alike in groupby(group, attrgetter("work")) for end in _run([*alike], file)]
    except Exception as error:
        if len(group) == 1 or _is_failure(error):
            raise
    return [_attempt(each, file) for each in group]


def _run(alike: list[_Waiting], file: CrowdFile) -> list[Callable[[], None]]:
    results = alike[0].work(file, [each.item for each in alike])
    return [partial(each.done.set_result, result) for each, result in zip(alike, results, strict=True)]


def _attempt(waiting: _Waiting, file: CrowdFile) -> Callable[[], None]:
    try:
        with file.transaction():
            return _run([waiting], file)[0]
    except Exception as error:
        if _is_failure(error):
            raise  # the database may have rolled the whole group back
        return partial(waiting.done.set_exception, error)


def _is_failure(error: Exception) -> bool:
    return isinstance(error, StorageError) and not isinstance(error, LostLockError)
