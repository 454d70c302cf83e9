"""All that differs between the kinds of database. Each kind implements `Database` in a folder of its own."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, BinaryIO, Protocol, TypeVar

from wocbots.errors import InputError
from wocbots.store.schema import CROWD_FILE, MODEL_FILE
from wocbots.store.sql import Sql
from wocbots.store.sqlite.format import Format

if TYPE_CHECKING:  # since it loads pandas, as a node that only serves doesn't
    from wocbots.store.access.interface import Access

T = TypeVar("T")


class CopyPlace(Protocol):
    """Holds a party's last good copy, or none. Any of its nodes may replace that, and a reader gets a whole one."""

    name: str  # for messages

    def open(self) -> BinaryIO | None: ...

    def replace(self, data: memoryview) -> None: ...

    def delete(self) -> None: ...


class Database(ABC):
    """The place where one crowd, or one party's state, is kept. As a text, it is the name that the user gave.

    The methods that are not abstract suit a database server, and a file overrides most of them.
    """

    @abstractmethod
    def version(self, kind: Format) -> int:
        """Return the stored format's version. It raises an InputError if nothing of this kind is there."""

    @abstractmethod
    def open_to_read(self, kind: Format) -> Sql: ...

    @abstractmethod
    def open_to_write(self, kind: Format, alone: bool = False) -> Sql:
        """Open it, after making or migrating its tables if need be. Give `alone` within `locked`."""

    @abstractmethod
    def locked(self, when_busy: str) -> AbstractContextManager[None]:
        """Keep aggregators and other commands from writing during the block."""

    @abstractmethod
    def serving(self) -> AbstractContextManager["Access"]:
        """Serve a crowd, which is made if need be, through a subclass of `Served`."""

    @abstractmethod
    def require_usable(self, kind: Format) -> None:
        """Raise at once if it is out of reach, or of a later format, or read-only. Call it from one thread."""

    @abstractmethod
    def put_in_place(self, draft: Path, kind: Format, keep: bool) -> Path | str | None:
        """Replace what is here with a file's records. Return where it is now: it must be kept if `keep` is given."""

    @abstractmethod
    def last_good_copy(self) -> CopyPlace: ...

    @abstractmethod
    def why_unknown(self) -> str:
        """Say that neither a crowd nor a party's state is here."""

    def close(self) -> None:
        """Close any connection that is kept between calls."""
        return

    def holds(self, kind: Format) -> bool:
        try:
            return bool(self.version(kind))
        except InputError:
            return False

    def kind(self) -> Format:
        for kind in (CROWD_FILE, MODEL_FILE):
            if self.holds(kind):
                return kind
        raise InputError(self.why_unknown())

    @contextmanager
    def reading(self, kind: Format) -> Iterator[Sql]:
        """Yield a connection that sees one moment throughout."""
        with closing(self.open_to_read(kind)) as sql, sql.transaction():
            yield sql

    @contextmanager
    def holding_crowd(self, create: bool = True) -> Iterator[Sql]:
        """Yield a connection to the crowd, which this process has to itself."""
        if not create:
            self.version(CROWD_FILE)
        busy = f"{self} is in use by an aggregator or another command. Stop that first, or ask it as grpc://HOST:PORT."
        with self.locked(busy), closing(self.open_to_write(CROWD_FILE, alone=True)) as sql:
            yield sql

    async def clear_deleted(self, access: "Access", texts: Collection[str] | None) -> None:
        """Clear away the old bytes of deleted rows: those that held these texts, or all of them for None."""
        await access.maintain(lambda file: file.sql.vacuum())

    # Backing up and restoring. A copy is always a SQLite file.

    @contextmanager
    def drafting(self, suffix: str) -> Iterator[Path]:
        """Yield an unused name for a file, which is deleted afterwards."""
        with TemporaryDirectory() as folder:
            yield Path(folder, f"copy{suffix}")

    def copy_into(self, draft: Path, kind: Format, synced: bool) -> None:
        """Fill an empty file with one moment of the records. Unless it must be `synced`, that may skip the disk."""
        with closing(self.open_to_read(kind)) as original, kind.filling(draft) as connection:
            copy = kind.sql(connection, draft)
            original.read(lambda _: copy.write(lambda _: copy.copy_from(original)))

    def is_taken(self, kind: Format) -> bool:
        """Say whether putting records of this kind here would replace anything."""
        return self.holds(kind)

    def read_before_replacing(self, work: Callable[[Sql], T]) -> T | None:
        """Run `work` on the crowd, within `locked`. Return None if the crowd is gone or damaged."""
        if not self.holds(CROWD_FILE):
            return None
        with closing(self.open_to_write(CROWD_FILE, alone=True)) as sql:
            return sql.read(work)
