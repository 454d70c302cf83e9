"""Where the bytes of a party's last good copy are kept: in a file beside its model file, or in its database."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import closing, contextmanager
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock

from wocbots.store.location import Location, open_to_read, open_to_write
from wocbots.store.schema import MODEL_FILE
from wocbots.store.sql import Sql

PART_BYTES = 2**23


class CopyPlace(ABC):
    """Holds one copy or none. Any of the party's nodes may replace it, and a reader gets a whole one."""

    name: str  # for messages

    @abstractmethod
    def open(self) -> BinaryIO | None:
        """Return the copy, if there is one."""

    @abstractmethod
    def replace(self, data: memoryview) -> None: ...

    @abstractmethod
    def delete(self) -> None: ...


def copy_place(state: Location) -> CopyPlace:
    return _CopyInFile(state.with_suffix(".last-good")) if isinstance(state, Path) else _CopyInDatabase(state)


class _CopyInFile(CopyPlace):
    def __init__(self, path: Path) -> None:
        self.name, self._path = str(path), path

    def open(self) -> BinaryIO | None:
        return self._path.open("rb") if self._path.exists() else None

    def replace(self, data: memoryview) -> None:
        with self._draft() as draft:
            draft.touch(0o600)
            with draft.open("wb") as stream:
                stream.write(data)
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(self._path)

    def delete(self) -> None:
        self._path.unlink(missing_ok=True)

    @contextmanager
    def _draft(self) -> Iterator[Path]:
        """Nodes take turns at one draft, so that the cells in a draft which a kill left behind are overwritten."""
        draft = self._path.with_name(f".{self._path.name}.draft")
        with FileLock(self._path.with_name(f".{self._path.stem}.lock")):
            try:
                yield draft
            finally:
                draft.unlink(missing_ok=True)


class _CopyInDatabase(CopyPlace):
    """Its table is not among the format's, so that no backup holds the party's cells."""

    def __init__(self, state: Location) -> None:
        self.name, self._state = f"the table last_good_copy of {state}", state

    def open(self) -> BinaryIO | None:
        def read(sql: Sql) -> bytes:
            if sql.row("SELECT 1 WHERE to_regclass('last_good_copy') IS NULL"):
                return b""
            return b"".join(part for (part,) in sql.stream("SELECT data FROM last_good_copy ORDER BY part"))

        with closing(open_to_read(self._state, MODEL_FILE)) as connection:
            data = connection.read(read)
        return BytesIO(data) if data else None

    def replace(self, data: memoryview) -> None:
        def write(sql: Sql) -> None:
            sql.run("CREATE TABLE IF NOT EXISTS last_good_copy (part bigint PRIMARY KEY, data bytea)")
            sql.run("DELETE FROM last_good_copy")
            for part, start in enumerate(range(0, len(data), PART_BYTES)):
                piece = bytes(data[start : start + PART_BYTES])
                sql.run("INSERT INTO last_good_copy VALUES (:part, :data)", part=part, data=piece)

        with closing(open_to_write(self._state, MODEL_FILE)) as connection:
            connection.write(write)

    def delete(self) -> None:
        self.replace(memoryview(b""))
