"""Sharing the aggregator among its callers, so that one who sends too much delays only itself."""

import asyncio
import logging
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from time import monotonic
from weakref import WeakValueDictionary

from wocbots.crowd.limits import require_within
from wocbots.errors import BusyError

log = logging.getLogger(__name__)

FLOOD_SECONDS = 1  # after a refusal, for which its caller counts as flooding


class RequestLimit:
    """Counts the requests under way. Once there are `most`, only a caller below its equal share may add one."""

    def __init__(self, most: int) -> None:
        self.most = most
        self._by_caller: Counter[str] = Counter()
        self._refused_at: dict[str, float] = {}

    def is_flooding(self, caller: str) -> bool:
        return caller in self._refused_at and monotonic() - self._refused_at[caller] < FLOOD_SECONDS

    @contextmanager
    def counting(self, caller: str) -> Iterator[None]:
        """Count a request during the block, or refuse it before any work is done on it."""
        counts = self._by_caller
        if counts.total() >= self.most and counts[caller] >= self.most // (
            len(counts) + (caller not in counts)
        ):
            if not self.is_flooding(caller):
                log.warning("too many requests", extra={"by": caller, "most_requests": self.most})
            self._refused_at[caller] = monotonic()
            require_within(counts.total() + 1, self.most, "requests at once", "Try again shortly.", BusyError)
        counts[caller] += 1
        try:
            yield
        finally:
            counts[caller] -= 1
            if not counts[caller]:
                del counts[caller]


class Turns:
    """Lets a few steps run at once. Callers take turns, however many steps each of them has waiting."""

    def __init__(self, at_once: int) -> None:
        self._places = asyncio.Semaphore(at_once)
        self._queues: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def turn(self, caller: str) -> AsyncIterator[None]:
        async with self._queues.setdefault(caller, asyncio.Lock()):  # so only its first waits for a place
            await self._places.acquire()
        try:
            yield
        finally:
            self._places.release()
