"""Who is connected, and how those who wait for a change are woken."""

import asyncio
from collections.abc import Callable, Hashable
from contextlib import suppress

Clock = Callable[[], float]

WATCH_SECONDS = 3
ABSENT_SECONDS = 2 * WATCH_SECONDS  # long enough that a reload costs no one a round


class Presence:
    """Who has called lately. Clients call at least every WATCH_SECONDS.

    After a restart everyone counts as just seen, so that they have time to return.
    """

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._started = clock()
        self._seen: dict[Hashable, float] = {}

    def see(self, who: Hashable) -> None:
        self._seen[who] = self._clock()

    def __contains__(self, who: Hashable) -> bool:
        return self.was_connected(who, since=self._clock())

    def was_connected(self, who: Hashable, since: float) -> bool:
        """Say whether a client counted as connected at any moment from `since` until now."""
        return since - self._seen.get(who, self._started) < ABSENT_SECONDS

    def has_called(self, who: Hashable) -> bool:
        """Say whether a client is really connected, and not merely presumed so after a restart."""
        return who in self._seen and who in self


class Notifier:
    def __init__(self) -> None:
        self._event = asyncio.Event()

    def notify(self) -> None:
        self._event.set()
        self._event = asyncio.Event()

    def close(self) -> None:
        self._event.set()

    async def wait(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._event.wait(), WATCH_SECONDS)
