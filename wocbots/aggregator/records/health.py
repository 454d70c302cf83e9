"""Watching that decisions can be stored, saying why not, and recovering when the disk has."""

import asyncio
import logging
import shutil
from pathlib import Path

from wocbots.aggregator.records.changes import Changes
from wocbots.errors import StorageError, WocbotsError
from wocbots.store.crowd.file import CrowdFile
from wocbots.store.store import Store

log = logging.getLogger(__name__)

CHECK_SECONDS = 0.5
LEAST_ROOM = 2**18  # bytes; with less, a disk counts as full


class StoreHealth:
    def __init__(self, store: Store, changes: Changes) -> None:
        self._store = store
        self._changes = changes
        self._report = store.health

    async def keep_watch(self) -> None:
        while True:
            if (trouble := await self._trouble()) != self._report.trouble:
                if trouble:
                    log.error("decisions can't be stored", extra={"cause": trouble})
                else:
                    log.info("decisions can be stored again")
                await self._report.say(trouble)
            await asyncio.sleep(CHECK_SECONDS)

    async def _trouble(self) -> str:
        try:
            if displacement := await self._store.let_go_if_displaced():
                return displacement
            _require_room(self._store.path)
            if failure := self._store.failure:
                if not self._report.trouble:  # even a passing failure is logged
                    return failure
                await self._store.write(_try_writing)
                self._store.failure = ""
                await self._changes.reweight()  # by outcomes that were stored just before
        except (WocbotsError, OSError) as error:
            return str(error)
        return ""


def _require_room(path: Path) -> None:
    if shutil.disk_usage(path).free < LEAST_ROOM:
        raise StorageError(f"The disk of {path} is full. Make room on it.")


def _try_writing(file: CrowdFile) -> None:
    """As much as a few rounds would write, leaving nothing. A quota, or a disk that has failed, shows only so."""
    row = file.connection.execute(
        "INSERT INTO walks (walk) VALUES (zeroblob(?))", [LEAST_ROOM // 2]
    ).lastrowid
    file.connection.execute("DELETE FROM walks WHERE id = ?", [row])
