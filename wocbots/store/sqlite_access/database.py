"""A SQLite file, as the place of a crowd or of a party's state."""

import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from itertools import count
from pathlib import Path
from sqlite3 import ProgrammingError
from threading import RLock
from typing import TYPE_CHECKING, TypeVar

from wocbots.errors import InputError, StorageError
from wocbots.store.database import Database
from wocbots.store.schema import CROWD_FILE
from wocbots.store.sql import Sql
from wocbots.store.sqlite import locks
from wocbots.store.sqlite.format import Format
from wocbots.store.sqlite.sql import explained
from wocbots.store.sqlite.wal import beside
from wocbots.store.sqlite_access import backups
from wocbots.store.sqlite_access.last_good import CopyInFile

if TYPE_CHECKING:
    from wocbots.store.access.interface import Access

T = TypeVar("T")

_IF_ANYTHING_STORED = (
    "SELECT 1 FROM trusts UNION ALL SELECT 1 FROM shut_out UNION ALL SELECT 1 FROM label_answers LIMIT 1"
)


class SqliteDatabase(Database):
    def __init__(self, path: Path) -> None:
        self._path = path
        self._is_current = False  # whether the file has been seen to have the latest format
        self._migrated: Sql | None = None  # a copy of a file of an earlier format
        self._migrated_from: object = None  # the file's `_state` when that was made
        self._using_migrated = RLock()

    def __str__(self) -> str:
        return str(self._path)

    def version(self, kind: Format) -> int:
        return kind.version_of(self._path)

    def open_to_read(self, kind: Format) -> Sql:
        return kind.sql(kind.open(self._path), self._path)

    def open_to_write(self, kind: Format, alone: bool = False) -> Sql:
        return kind.sql(kind.open_to_write(self._path), self._path)

    def locked(self, when_busy: str) -> AbstractContextManager[None]:
        return locks.locked(self._path, when_busy)

    @contextmanager
    def serving(self) -> Iterator["Access"]:
        from wocbots.store.sqlite_access.served import ServedFile  # which loads pandas

        with self.holding_crowd() as sql, closing(ServedFile(sql, self._path)) as served:
            yield served

    def require_usable(self, kind: Format) -> None:
        self.open_to_read(kind).close()

    def last_good_copy(self) -> CopyInFile:
        return CopyInFile(self._path.with_suffix(".last-good"))

    def why_unknown(self) -> str:
        if not self._path.is_file():
            return f"There is no file at {self}. For an aggregator, write grpc://HOST:PORT."
        return f"{self} is neither a crowd file nor a party's model file."

    @contextmanager
    def reading(self, kind: Format) -> Iterator[Sql]:
        """Read an earlier format from a migrated copy, which is kept for as long as the file stays as it is."""
        self._is_current = self._is_current or self.version(kind) >= kind.version
        if self._is_current:
            self.close()
            with super().reading(kind) as sql:
                yield sql
            return
        with self._using_migrated:
            if (state := self._state()) != self._migrated_from:
                self.close()
            self._migrated, self._migrated_from = self._migrated or self.open_to_read(kind), state
            with self._migrated.transaction():
                yield self._migrated

    def close(self) -> None:
        with self._using_migrated:
            if self._migrated:
                self._migrated.close()
            self._migrated = None

    @contextmanager
    def holding_crowd(self, create: bool = True) -> Iterator[Sql]:
        """A new file is removed again if the block fails before it has stored anything."""
        is_new = not self._path.exists()
        if create and not (is_new or self.holds(CROWD_FILE)):  # before a lock is put beside some other file
            raise InputError(
                f"{self} is not a crowd file that can be updated, and won't be overwritten. Name another."
            )
        self.close()  # since the copy may hold ids that are about to be forgotten
        with super().holding_crowd(create) as sql, explained(self._path):
            try:
                yield sql
            except BaseException:
                with suppress(ProgrammingError):  # it was closed, because another file took its place
                    if is_new and not sql.row(_IF_ANYTHING_STORED):
                        self._path.unlink()
                raise

    async def clear_deleted(self, access: "Access", texts: Collection[str] | None) -> None:
        from wocbots.store.sqlite_access.old_bytes import clear_bytes  # which loads pandas

        await clear_bytes(access, self._path, texts)

    @contextmanager
    def drafting(self, suffix: str) -> Iterator[Path]:
        """The draft is beside the file, where only one may be made at a time."""
        backups.remove_draft(self._path)
        try:
            yield beside(self._path, suffix)
        finally:
            backups.remove_draft(self._path)

    def copy_into(self, draft: Path, kind: Format, synced: bool) -> None:
        backups.copy_into(draft, self._path, kind, synced)

    def is_taken(self, kind: Format) -> bool:
        return self._path.exists()

    def read_before_replacing(self, work: Callable[[Sql], T]) -> T | None:
        """The file is left as it is, even if it has an earlier format."""
        if not self._path.exists():
            return None
        try:
            if not self.holds(CROWD_FILE):
                raise InputError(
                    f"{self} is not a crowd file, and won't be replaced. If it is one that is damaged, move it away."
                )
            with super().reading(CROWD_FILE) as sql:
                return work(sql)
        except StorageError as error:
            if getattr(error.__cause__, "sqlite_errorname", "").startswith("SQLITE_CORRUPT"):
                return None
            raise

    def put_in_place(self, draft: Path, kind: Format, keep: bool) -> Path | None:
        """A replaced file is always kept, and takes its log along."""
        path = self._path.resolve()
        names = (beside(path, f".replaced-{number}") for number in count(1))
        kept = next(name for name in names if not (name.exists() or beside(name, "-wal").exists()))
        if existed := path.exists():
            shutil.copymode(path, draft)
        for suffix in ("", "-wal", "-shm", "-journal"):
            with suppress(FileNotFoundError):
                beside(path, suffix).rename(beside(kept, suffix))
        draft.rename(path)
        backups.sync_folder(path.parent)
        return kept if existed else None

    def _state(self) -> object:
        """Return what changes whenever the file or its log is written or replaced."""
        found = []
        for each in self._path, beside(self._path, "-wal"):
            with suppress(FileNotFoundError):
                found.append(each.stat())
        return [(each.st_ino, each.st_size, each.st_mtime_ns) for each in found]
