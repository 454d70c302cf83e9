"""The queue of callers, and the thread on which each one's job trains."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from wocbots.errors import LimitError


class JobQueue:
    def __init__(self, most_waiting: int) -> None:
        self._most_waiting = most_waiting
        self._places: list[asyncio.Event] = []  # each is set when someone leaves

    @asynccontextmanager
    async def turn(self, tell_ahead: Callable[[int], Awaitable[None]]) -> AsyncIterator[None]:
        """Wait until earlier callers have left. A caller sends its job only then, so waiting takes no memory."""
        if len(self._places) > self._most_waiting:
            raise LimitError(
                f"The trainer is busy, and its queue of {self._most_waiting} is full. Try again later."
            )
        self._places.append(place := asyncio.Event())
        try:
            while ahead := self._places.index(place):
                place.clear()
                await tell_ahead(ahead)
                await place.wait()
            yield
        finally:
            for behind in self._places[self._places.index(place) :]:
                behind.set()
            self._places.remove(place)
