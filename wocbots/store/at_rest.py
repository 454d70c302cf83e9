"""A crowd that is asked directly. Nothing here waits, so `run_now` can drive it without an event loop."""

from collections.abc import AsyncIterator, Iterator
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    asynccontextmanager,
    contextmanager,
    nullcontext,
)
from threading import local
from typing import TypeVar

from wocbots.store.access.interface import Access, Standings, Work, standings_of
from wocbots.store.crowd.file import CrowdFile
from wocbots.store.location import Location, database_at
from wocbots.store.schema import CROWD_FILE

T = TypeVar("T")


class _Held(local):
    file: CrowdFile | None = None  # while this thread has the lock


class AtRest(Access):
    """Access in which a read takes no lock and changes nothing. A write takes the lock for just that change."""

    def __init__(self, location: Location) -> None:
        self._database = database_at(location)
        self.failure = ""
        self.shut_out = set()  # whoever can open the file may ask it
        self._held = _Held()
        self._standings: Standings | None = None

    @property
    def standings(self) -> Standings:
        """The releases as first read, so that a long prediction keeps its release. A change renews them."""
        if self._standings is None:
            with self.reading() as file:
                self._standings = standings_of(file)
        return self._standings

    async def read(self, work: Work[T]) -> T:
        with self.reading() as file:
            return work(file)

    async def write(self, work: Work[T], changes_crowd: bool = False) -> T:
        with self.holding() as file, file.transaction():
            return work(file)

    async def maintain(self, work: Work[T]) -> T:
        with self.holding() as file:
            return work(file)

    async def require_usable(self) -> None:
        """Do nothing, since each operation opens the file afresh and meets its own errors."""

    def lock(self, name: str, busy: str = "") -> AbstractAsyncContextManager[None]:
        """Do nothing, since a write keeps every other writer out."""
        return nullcontext()

    async def is_locked(self, name: str) -> bool:
        return False

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        with self.holding():
            yield

    @asynccontextmanager
    async def changing(self) -> AsyncIterator[None]:
        with self.holding() as file, file.transaction():
            yield

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def holding(self, create: bool = False) -> Iterator[CrowdFile]:
        """Take the file's lock, unless this thread has it already."""
        self._standings = None
        try:
            if file := self._held.file:
                yield file
                return
            with self._database.holding_crowd(create) as sql:
                self._held.file = CrowdFile(sql)
                try:
                    yield self._held.file
                finally:
                    self._held.file = None
        finally:
            self._standings = None

    @contextmanager
    def reading(self) -> Iterator[CrowdFile]:
        if file := self._held.file:
            with file.transaction():
                yield file
        else:
            with self._database.reading(CROWD_FILE) as sql:
                yield CrowdFile(sql)


def reading(location: Location) -> AbstractContextManager[CrowdFile]:
    """Open one moment of a crowd, which may be in use."""
    return AtRest(location).reading()


def writing(location: Location, create: bool = True) -> AbstractContextManager[CrowdFile]:
    """Open the crowd for this process alone, and make it if need be."""
    return AtRest(location).holding(create)
