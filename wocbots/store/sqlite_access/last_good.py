"""A party's last good copy, in a file beside its model file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock

from wocbots.store.database import CopyPlace


class CopyInFile(CopyPlace):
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
