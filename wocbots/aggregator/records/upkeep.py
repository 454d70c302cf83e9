"""Forgetting and backing up a served crowd file. They take turns, since a copy that is being made holds every id."""

import asyncio
import logging
from collections.abc import AsyncIterator, Collection
from typing import BinaryIO

from wocbots.crowd.answers import Forgotten
from wocbots.rpc.messages.chunks import CHUNK_BYTES
from wocbots.store import backups
from wocbots.store.operations import forgetting
from wocbots.store.store import Store

log = logging.getLogger(__name__)


class Upkeep:
    def __init__(self, store: Store, turn: asyncio.Lock) -> None:
        self._store = store
        self._turn = turn
        self._copying = asyncio.Lock()
        backups.remove_draft(store.path)

    async def forget(self, ids: Collection[str], by: str) -> Forgotten:
        async with self._copying, self._turn:
            forgotten = await forgetting.forget(self._store, ids)
        log.info("ids forgotten", extra={"ids": len(ids), "removed": forgotten.summary, "by": by})
        return forgotten

    async def backup(self, by: str) -> AsyncIterator[bytes]:
        """From a copy, so that a slow client doesn't keep the log from being emptied."""
        with await asyncio.shield(self._copy()) as copy:
            while chunk := await asyncio.to_thread(copy.read, CHUNK_BYTES):
                yield chunk
        log.info("backup sent", extra={"by": by})

    async def _copy(self) -> BinaryIO:
        async with self._copying:
            await self._store.read(lambda file: None)  # which fails if another file has taken its place
            return await asyncio.to_thread(backups.nameless_copy, self._store.path)
