"""A training as a job of the aggregator: it goes on whoever is watching, until it ends or is cancelled."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from uuid import uuid4

from wocbots.crowd.answers import TrainingReport
from wocbots.errors import StateError, WocbotsError

log = logging.getLogger(__name__)

STORING = "Storing the crowd"  # the last step, which can't be called off
CANCELLED = "The training was cancelled, and the crowd is as it was."

Progress = Callable[[str], None]


class TrainingJob:
    def __init__(self, train: Callable[[Progress], Awaitable[TrainingReport]]) -> None:
        self.id = uuid4().hex[:12]
        self.steps: list[str] = []  # none until the request has passed its checks
        self._news = asyncio.Event()
        self._task = asyncio.ensure_future(train(self._begin))
        self._task.add_done_callback(self._end)

    @property
    def is_running(self) -> bool:
        return not self._task.done()

    @property
    def doing(self) -> str:
        return self.steps[-1] if self.steps and self.is_running else ""

    async def steps_after(self, seen: int, seconds: float | None = None) -> list[str]:
        """Wait for a step beyond the first `seen`, or for the end."""
        if self.is_running and len(self.steps) <= seen:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), seconds)
        return self.steps[seen:]

    def report(self) -> TrainingReport:
        """Return the report of a job that has ended, or raise whatever stopped it."""
        if self._task.cancelled():
            raise StateError(CANCELLED)
        return self._task.result()

    async def cancel(self) -> None:
        if not self.is_running or self.doing == STORING:
            raise StateError("That training has ended already.")
        self._task.cancel()
        await asyncio.wait([self._task])

    def _begin(self, step: str) -> None:
        if self.is_running:
            self.steps.append(step)
            self._wake_watchers()

    def _end(self, task: asyncio.Future[TrainingReport]) -> None:
        error = None if task.cancelled() else task.exception()
        if error and not isinstance(error, WocbotsError):
            log.error("training failed", exc_info=error, extra={"job": self.id})
        else:
            log.info("training ended", extra={"job": self.id, "stored": not (task.cancelled() or error)})
        self._wake_watchers()

    def _wake_watchers(self) -> None:
        self._news.set()
        self._news = asyncio.Event()
