"""Indexing the ids of big rounds, when that holds up nobody."""

import asyncio
from contextlib import suppress

from wocbots.errors import StorageError
from wocbots.store.store import Store

PAUSE_SECONDS = 2
LONGEST_BACKLOG = 25  # rounds, past which they are indexed even while more keep coming


async def index_in_lulls(store: Store) -> None:
    earlier = 0
    while True:
        await asyncio.sleep(PAUSE_SECONDS)
        with suppress(StorageError):  # requests will meet it too, and report it
            while (
                backlog := await store.read(lambda file: file.decisions.index.backlog())
            ) > LONGEST_BACKLOG or 0 < backlog <= earlier:
                await store.write(lambda file: file.decisions.index.catch_up(1))
                earlier = backlog - 1
            earlier = backlog
