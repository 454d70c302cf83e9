"""The queue of callers, and the thread on which each one's job trains."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass

from wocbots.crowd.models.network import Network
from wocbots.errors import LimitError
from wocbots.learners.networks.batched import find_device, train
from wocbots.learners.networks.job import Job
from wocbots.learners.networks.memory import room_for

log = logging.getLogger(__name__)

REPORT_SECONDS = 0.25


class JobQueue:
    def __init__(self, most_waiting: int) -> None:
        self._most_waiting = most_waiting
        self._places: list[asyncio.Event] = []  # a caller's is set when one ahead of it leaves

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


class JobCancelledError(Exception):
    """Ends a training from inside its loop."""


@dataclass
class Tracker:
    steps_done: int = 0
    cancelled: bool = False

    def on_step(self, step: int) -> None:
        if self.cancelled:
            raise JobCancelledError
        self.steps_done = step + 1


class JobRunner:
    def __init__(self, device: str) -> None:
        self.device = str(find_device(device))
        self._thread = ThreadPoolExecutor(1)  # so that a job never overlaps one that is still stopping

    async def train(self, job: Job, tell_steps: Callable[[int], Awaitable[None]]) -> list[Network]:
        tracker = Tracker()
        training = asyncio.wrap_future(self._thread.submit(self._train, job, tracker))
        try:
            while not training.done():
                await tell_steps(tracker.steps_done)
                await asyncio.wait([training], timeout=REPORT_SECONDS)
            networks = training.result()
            await tell_steps(tracker.steps_done)
            return networks
        finally:
            tracker.cancelled = True
            training.cancel()

    def _train(self, job: Job, tracker: Tracker) -> list[Network]:
        facts = {"networks": len(job.specs), "rows": len(job.inputs), "steps": job.schedule.steps}
        log.info("job started", extra=facts)
        try:
            with room_for(job, self.device):
                return train(job, self.device, tracker.on_step)
        finally:
            log.info("job ended", extra=facts | {"steps_done": tracker.steps_done})
