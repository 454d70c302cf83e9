"""What the store's operations need of a database: transactions, and turns for changes."""

from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

from wocbots.crowd.crowd import Crowd
from wocbots.store.crowd.file import CrowdFile

T = TypeVar("T")
Work = Callable[[CrowdFile], T]


class Standing(NamedTuple):
    """What every round needs of its question, and so is kept in memory."""

    live: Crowd | None
    newest: int  # the last release's number


Standings = Mapping[str, Standing]  # by question, the first one first


def standings_of(file: CrowdFile) -> Standings:
    releases = {name: file.releases.about(name) for name in file.questions.names()}
    return {name: Standing(each.live(), each.newest_number()) for name, each in releases.items()}


class Access(Protocol):
    path: Path
    failure: str  # of a commit; it stays until it is cleared
    shut_out: set[str]  # changed in place, since the guard holds this set
    copying: AbstractAsyncContextManager[None]  # by backups and `forget` in turn: a copy holds every id

    @property
    def standings(self) -> Standings: ...

    async def read(self, work: Work[T]) -> T:
        """Run `work` on one moment of the database."""

    async def write(self, work: Work[T], changes_crowd: bool = False) -> T:
        """Run `work` in a transaction. Give `changes_crowd` if it may change `standings` or `shut_out`."""

    async def maintain(self, work: Work[T]) -> T:
        """Run `work` as the writer, outside any transaction."""

    async def require_usable(self) -> None:
        """Raise a StorageError if it is plain, without writing, that nothing can be stored."""

    def turn(self) -> AbstractAsyncContextManager[None]:
        """Keep other changes out during the block."""

    def changing(self) -> AbstractAsyncContextManager[None]:
        """Take a turn for one change of several operations."""
