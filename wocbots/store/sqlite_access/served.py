"""A served crowd file, which one process has to itself."""

import asyncio
import shutil
from pathlib import Path
from typing import TypeVar

from wocbots.errors import StorageError
from wocbots.store.access.interface import Work
from wocbots.store.access.served import LEAST_ROOM, Served
from wocbots.store.crowd.file import CrowdFile
from wocbots.store.sql import Sql
from wocbots.store.sqlite.sql import explained
from wocbots.store.sqlite_access.backups import remove_draft
from wocbots.store.sqlite_access.connections import Connections

T = TypeVar("T")


class ServedFile(Served):
    def __init__(self, sql: Sql, path: Path) -> None:
        super().__init__(file := CrowdFile(sql))
        self._path = path
        remove_draft(path)
        self._connections = Connections(file, path)

    async def maintain(self, work: Work[T]) -> T:
        return await asyncio.wrap_future(self._writer.submit(self._maintain, work))

    async def require_usable(self) -> None:
        await asyncio.wrap_future(self._writer.submit(self._require_in_place))
        if shutil.disk_usage(self._path).free < LEAST_ROOM:
            raise StorageError(f"The disk of {self._path} is full. Make room on it.")

    def close(self) -> None:
        super().close()
        self._connections.close()

    def _require_in_place(self) -> None:
        if displacement := self._connections.displacement():
            self._connections.let_go()
            raise StorageError(displacement)

    def _maintain(self, work: Work[T]) -> T:
        self._connections.require_in_place()
        with explained(self._path):
            return work(self._connections.writer)

    def _read(self, work: Work[T]) -> T:
        with self._connections.reader() as file:
            return work(file)

    def _commit(self, work: Work[T], changes: bool) -> T:
        self._connections.require_in_place()
        with (file := self._connections.writer).transaction():
            result = work(file)
        self._connections.require_in_place()
        if changes:
            with file.transaction():
                self._remember(file)
        return result
