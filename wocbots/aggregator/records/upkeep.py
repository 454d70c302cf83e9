"""Looking after the store: its health, its index and its retention."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field

from wocbots.aggregator.records.changes import Changes
from wocbots.aggregator.records.expiry import Expiry
from wocbots.errors import StorageError, WocbotsError
from wocbots.store.operations.retention import Retention
from wocbots.store.steady_clock import THIS_MACHINE, Machine
from wocbots.store.store import Store

log = logging.getLogger(__name__)

CHECK_SECONDS = 0.5
INDEX_SECONDS = 2
LONGEST_BACKLOG = 25  # rounds, past which they are indexed even while more keep coming


@dataclass(frozen=True)
class UpkeepOptions:
    retention: Retention = field(default_factory=lambda: Retention(None, None))
    retention_delay: float = 0  # seconds
    trust_clock: bool = False
    machine: Machine = THIS_MACHINE


class Upkeep:
    def __init__(self, store: Store, changes: Changes, options: UpkeepOptions) -> None:
        self.trouble = ""  # why no decision can be stored now
        self.expiry = Expiry(store, options.retention, options.retention_delay, options.machine)
        self._store, self._changes = store, changes

    @property
    def is_cut_off(self) -> bool:
        """Return whether the crowd is in a database that can't be used now. Asking it would wait for its return."""
        return self._store.is_shared and bool(self.trouble)

    async def keep_watch(self, on_change: Callable[[], Awaitable[None]]) -> None:
        """Look after the store until cancelled. `on_change` is called whenever `trouble` has changed."""
        await asyncio.gather(
            self._watch_health(on_change), self._index_when_idle(), self.expiry.keep_deleting()
        )

    async def _index_when_idle(self) -> None:
        """Index the ids of big rounds when that holds up nobody, and then pack decisions for monitoring."""
        earlier = 0
        while True:
            await asyncio.sleep(INDEX_SECONDS)
            with suppress(StorageError):  # requests will meet it too, and report it
                while (
                    backlog := await self._store.upkeep.index_backlog()
                ) > LONGEST_BACKLOG or 0 < backlog <= earlier:
                    await self._store.upkeep.index_round()
                    earlier = backlog - 1
                earlier = backlog
                while not backlog and await self._store.upkeep.pack_decisions():
                    backlog = await self._store.upkeep.index_backlog()

    async def _watch_health(self, on_change: Callable[[], Awaitable[None]]) -> None:
        while True:
            if (trouble := await self._find_trouble()) != self.trouble:
                if trouble:
                    log.error("decisions can't be stored", extra={"cause": trouble})
                else:
                    log.info("decisions can be stored again")
                self.trouble = trouble
                await on_change()
            await asyncio.sleep(CHECK_SECONDS)

    async def _find_trouble(self) -> str:
        try:
            await self._store.upkeep.require_usable()
            if failure := self._store.upkeep.failure:
                if not self.trouble:  # even a passing failure is logged
                    return failure
                await self._store.upkeep.try_writing()
                await self._changes.reweight_all()  # by outcomes that were stored just before
        except (WocbotsError, OSError) as error:
            return str(error)
        return ""
