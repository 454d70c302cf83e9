"""Looking after the store: its health, its index, retention, forgetting and backups."""

import asyncio
import logging
import shutil
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from wocbots.aggregator.records.changes import Changes
from wocbots.aggregator.records.expiry import Expiry
from wocbots.crowd.answers import Forgotten
from wocbots.errors import StorageError, WocbotsError
from wocbots.store import backups
from wocbots.store.crowd.file import CrowdFile
from wocbots.store.operations import forgetting
from wocbots.store.operations.retention import Retention
from wocbots.store.sqlite.steady_clock import THIS_MACHINE, Machine
from wocbots.store.store import Store

log = logging.getLogger(__name__)

CHECK_SECONDS = 0.5
LEAST_ROOM = 2**18  # bytes; with less, a disk counts as full
INDEX_SECONDS = 2
LONGEST_BACKLOG = 25  # rounds, past which they are indexed even while more keep coming
CHUNK_BYTES = 2**20


@dataclass(frozen=True)
class UpkeepOptions:
    retention: Retention = field(default_factory=lambda: Retention(None, None))
    retention_delay: float = 0  # seconds
    trust_clock: bool = False
    machine: Machine = THIS_MACHINE


class Upkeep:
    def __init__(self, store: Store, changes: Changes, options: UpkeepOptions) -> None:
        self.trouble = ""  # why no decision can be stored now
        self.expiry = Expiry(store, changes.turn, options.retention, options.retention_delay, options.machine)
        self._store, self._changes, self._options = store, changes, options
        self._copying = asyncio.Lock()  # a copy that is being made holds every id, so forgetting waits for it

    async def start(self) -> None:
        backups.remove_draft(self._store.path)
        await self.expiry.start(self._options.trust_clock)

    async def keep_watch(self, on_trouble: Callable[[str], Awaitable[None]]) -> None:
        await asyncio.gather(
            self._watch_health(on_trouble), self._index_when_idle(), self.expiry.keep_deleting()
        )

    async def forget(self, ids: Collection[str], by: str) -> Forgotten:
        async with self._copying, self._changes.turn:
            forgotten = await forgetting.forget(self._store, ids)
        log.info("ids forgotten", extra={"ids": len(ids), "removed": forgotten.summary, "by": by})
        return forgotten

    async def backup(self, by: str) -> AsyncIterator[bytes]:
        """Yield the bytes of a copy, so that a slow client doesn't keep the log from being emptied."""
        with await asyncio.shield(self._copy()) as copy:
            while chunk := await asyncio.to_thread(copy.read, CHUNK_BYTES):
                yield chunk
        log.info("backup sent", extra={"by": by})

    async def _copy(self) -> BinaryIO:
        async with self._copying:
            await self._store.read(lambda file: None)  # which fails if another file has taken its place
            return await asyncio.to_thread(backups.nameless_copy, self._store.path)

    async def _index_when_idle(self) -> None:
        """Index the ids of big rounds, when that holds up nobody."""
        earlier = 0
        while True:
            await asyncio.sleep(INDEX_SECONDS)
            with suppress(StorageError):  # requests will meet it too, and report it
                while (
                    backlog := await self._store.read(lambda file: file.decisions.index.backlog())
                ) > LONGEST_BACKLOG or 0 < backlog <= earlier:
                    await self._store.write(lambda file: file.decisions.index.catch_up(1))
                    earlier = backlog - 1
                earlier = backlog

    async def _watch_health(self, on_trouble: Callable[[str], Awaitable[None]]) -> None:
        while True:
            if (trouble := await self._find_trouble()) != self.trouble:
                if trouble:
                    log.error("decisions can't be stored", extra={"cause": trouble})
                else:
                    log.info("decisions can be stored again")
                self.trouble = trouble
                await on_trouble(trouble)
            await asyncio.sleep(CHECK_SECONDS)

    async def _find_trouble(self) -> str:
        try:
            if displacement := await self._store.let_go_if_displaced():
                return displacement
            _require_room(self._store.path)
            if failure := self._store.failure:
                if not self.trouble:  # even a passing failure is logged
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
