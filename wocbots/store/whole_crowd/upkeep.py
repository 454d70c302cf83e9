"""Looking after a store: its index, its clock, its retention, its backups and its health."""

import asyncio
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import BinaryIO

from wocbots.store import backups
from wocbots.store.access.interface import Access, in_parts
from wocbots.store.access.served import LEAST_ROOM
from wocbots.store.crowd import id_index
from wocbots.store.crowd.file import CrowdFile
from wocbots.store.location import Location
from wocbots.store.operations.retention import Retention
from wocbots.store.steady_clock import Machine, SteadyClock


class StoreUpkeep:
    """An operation that must not overlap a change takes its own turn, so call none within `Store.changing`."""

    def __init__(self, access: Access, location: Location) -> None:
        self._access, self._location = access, location

    async def index_backlog(self) -> int:
        """Count the big rounds whose ids wait to be indexed."""
        return await self._access.read(lambda file: file.decisions.index.backlog())

    async def index_round(self) -> bool:
        """Index the backlog's first round, a part at a time, and return whether there was one."""

        def insert(question: int, entries: Sequence[id_index.Entry], file: CrowdFile) -> None:
            file.decisions.index.insert(question, entries)

        async with self._access.turn():  # or an id that is erased meanwhile would come back
            if found := await self._access.read(lambda file: file.decisions.index.oldest_unindexed()):
                number, question, entries = found
                for part in in_parts(entries):
                    await self._access.write(partial(insert, question, part))
                await self._access.write(lambda file: file.decisions.index.remove_round(number))
        return bool(found)

    async def pack_decisions(self) -> bool:
        """Pack the next block of decisions for monitoring, and return whether there were enough for one."""
        if not await self._access.read(lambda file: file.decision_columns.is_block_due()):
            return False
        async with self._access.turn():  # or a decision that is erased meanwhile would come back
            block = await self._access.read(lambda file: file.decision_columns.next_block())
            return block is not None and await self._access.write(
                lambda file: file.decision_columns.add(block)
            )

    async def start_clock(self, machine: Machine, trusted: bool) -> SteadyClock:
        return await self._access.write(lambda file: SteadyClock(file.sql, machine, trusted))

    async def save_clock(self, clock: SteadyClock) -> None:
        await self._access.write(lambda file: clock.save(file.sql))

    async def describe_due(self, retention: Retention, cutoff: str) -> str:
        """Say what the retention would delete now. The text is empty if nothing is due."""
        return await self._access.read(partial(retention.due, cutoff=cutoff))

    async def delete_due(self, retention: Retention, cutoff: str) -> tuple[int, int, int]:
        """Delete the next few records that are due, and count the decisions, outcomes and tags."""
        async with self._access.turn():
            due = await self._access.read(partial(retention.next_due, cutoff=cutoff))
            return await self._access.write(due.erase) if any(due) else (0, 0, 0)

    async def delete_unused_contexts(self) -> None:
        async with self._access.turn():
            unused = await self._access.read(lambda file: file.contexts.unused())
            await self._access.write(lambda file: file.contexts.erase(*unused))

    async def copy(self) -> BinaryIO:
        """Return a backup of a served crowd, which is gone once it is closed."""
        async with self._access.lock("copy"):
            await self._access.read(lambda file: None)  # which fails if another file has taken its place
            return await asyncio.to_thread(backups.nameless_copy, self._location)

    def back_up(self, out: Path) -> None:
        backups.back_up(self._location, out)

    async def require_usable(self) -> None:
        """Raise if the disk is full, the file has been moved or replaced, or the database can't be written."""
        await self._access.require_usable()

    @property
    def failure(self) -> str:
        """Why a commit failed. It stays until `try_writing` succeeds."""
        return self._access.failure

    async def try_writing(self) -> None:
        """Write as much as a few rounds would, and leave nothing. A quota or a failed disk shows only so."""
        await self._access.write(lambda file: file.contexts.try_writing(LEAST_ROOM // 2))
        self._access.failure = ""
