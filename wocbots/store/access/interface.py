"""What the store's operations need of a database: transactions, locks, and word of other aggregators' changes."""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple, Protocol, TypeVar

from wocbots.crowd.crowd import Crowd
from wocbots.store.crowd.file import CrowdFile

T = TypeVar("T")
Item = TypeVar("Item")
Work = Callable[[CrowdFile], T]
JointWork = Callable[[CrowdFile, Sequence[Item]], Sequence[T]]  # which gives a result for each item

ROWS_A_WRITE = 1000  # of a big job, since decisions wait for each of its transactions


def in_parts(rows: Sequence[T]) -> Iterator[Sequence[T]]:
    """Yield a big job's rows, as many at a time as one transaction may write."""
    return (rows[start : start + ROWS_A_WRITE] for start in range(0, len(rows), ROWS_A_WRITE))


class Standing(NamedTuple):
    """What every round needs of its question, and so is kept in memory."""

    live: Crowd | None
    newest: int  # the last release's number


Standings = Mapping[str, Standing]  # by question, the first one first


def standings_of(file: CrowdFile) -> Standings:
    releases = {name: file.releases.about(name) for name in file.questions.names()}
    return {name: Standing(each.live(), each.newest_number()) for name, each in releases.items()}


class Access(Protocol):
    is_shared: bool = False  # with other aggregators
    failure: str  # of a commit; it stays until it is cleared
    shut_out: set[str]  # changed in place, since the guard holds this set

    @property
    def standings(self) -> Standings: ...

    async def read(self, work: Work[T]) -> T:
        """Run `work` on one moment of the database."""

    async def write(self, work: Work[T], changes_crowd: bool = False) -> T:
        """Run `work` in a transaction. Give `changes_crowd` if it may change `standings` or `shut_out`."""

    async def write_jointly(self, work: JointWork[Item, T], item: Item) -> T:
        """Run `work` on this item in a transaction, along with any other items that wait for the same `work`."""
        return (await self.write(lambda file: work(file, [item])))[0]

    async def maintain(self, work: Work[T]) -> T:
        """Run `work` as the writer, outside any transaction."""

    async def require_usable(self) -> None:
        """Raise a StorageError if it is plain, without writing, that nothing can be stored."""

    def lock(self, name: str, busy: str = "") -> AbstractAsyncContextManager[None]:
        """Hold a lock against every aggregator of the crowd. It is freed if this one dies.

        If the lock is taken, this raises a StateError that says `busy`. Without `busy`, it waits.
        If another aggregator gets the lock because this one lost touch, writes within the block are refused.
        """

    async def is_locked(self, name: str) -> bool: ...

    def on_change(self, callback: Callable[[], Awaitable[None]]) -> None:
        """Have `callback` awaited on this event loop after another aggregator's change, before that is acknowledged.

        Several changes may share one call. The callback must not take a lock, change the crowd or call `catch_up`.
        """
        return

    async def catch_up(self) -> None:
        """Make sure that every acknowledged change has been applied. It costs nothing unless touch was lost."""
        return

    def turn(self) -> AbstractAsyncContextManager[None]:
        """Keep other changes out during the block."""

    def changing(self) -> AbstractAsyncContextManager[None]:
        """Take a turn to change the crowd, so that each change starts from the last.

        For a crowd at rest the block is also one transaction. For a served one, blocks must not be nested.
        """

    def close(self) -> None:
        """Close the connections that are kept between calls."""
