"""A training as a job of one aggregator. It goes on whoever is watching, and stores its state for all to see."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import replace

from wocbots import errors
from wocbots.crowd.answers import TrainingReport
from wocbots.errors import StateError, StorageError, WocbotsError
from wocbots.store.notices import TrainingState
from wocbots.store.store import Store

log = logging.getLogger(__name__)

TRAINING_LOCK = "training"
ROWS_LOCK = "training rows"  # held by a change that a training must not overlap, as `forget` is
POLL_SECONDS = 0.25  # between looks at what another aggregator has stored
STORING = "Storing the crowd"  # the last step, which can't be called off
UNDER_WAY = "A training is under way. Wait for it to end, or cancel it with `wocbots training --cancel`."
CANCELLED = "The training was cancelled, and the crowd is as it was."
STOPPED = "The training's aggregator was stopped, and the crowd is as it was. Train again."

Progress = Callable[[str], None]


class TrainingJob:
    """Runs `train` while it holds the crowd's training lock.

    Its `state` has no step until the request has passed its checks, and is never ahead of what is stored.
    """

    def __init__(
        self, store: Store, job: str, train: Callable[[Progress], Awaitable[TrainingReport]]
    ) -> None:
        self.state = TrainingState(job)
        self._store = store
        self._steps: list[str] = []
        self._why_stopped = ""
        self._moved, self._changed = (
            asyncio.Event(),
            asyncio.Event(),
        )  # for the job itself, and for its watchers
        self._task = asyncio.ensure_future(self._run(train))
        self._task.add_done_callback(self._end)

    @property
    def is_running(self) -> bool:
        return not self._task.done()

    async def wait_for_change(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._changed.wait(), seconds)

    async def accepted(self) -> None:
        """Wait until the request has passed its checks, or raise whatever refused it."""
        while self.is_running and not self.state.steps:
            await self._changed.wait()
        if not self.state.steps:
            self._task.result()

    async def stop(self, reason: str) -> None:
        """End the training, unless it is already storing its release, and wait for that."""
        self._why_stopped = reason
        self._moved.set()
        await asyncio.wait([self._task])

    async def _run(self, train: Callable[[Progress], Awaitable[TrainingReport]]) -> None:
        try:
            async with AsyncExitStack() as held:
                async with self._store.lock(ROWS_LOCK):
                    await held.enter_async_context(self._store.lock(TRAINING_LOCK, busy=UNDER_WAY))
                    self.state = replace(self.state, ledger_start=await self._store.ledger.length())
                report = await self._follow(asyncio.ensure_future(train(self._begin)))
            ended = replace(self.state, steps=tuple(self._steps), report=report)
        except Exception as error:
            if not self.state.steps:
                raise
            if not isinstance(error, WocbotsError):
                log.exception("training failed", extra={"job": self.state.job})
                error = WocbotsError(
                    "The training met an internal error. Its aggregator's log has the details."
                )
            ended = await failed(self._store, self.state, error)
        with suppress(StorageError):  # this aggregator can still tell how it ended
            await self._store.notices.update_training(ended)
        self.state = ended

    async def _follow(self, work: asyncio.Future[TrainingReport]) -> TrainingReport:
        """Store each step that the work begins, and call the work off if any aggregator was asked to."""
        work.add_done_callback(lambda _: self._moved.set())
        try:
            while True:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._moved.wait(), POLL_SECONDS)
                self._moved.clear()
                if len(self._steps) > len(self.state.steps):
                    await self._store_steps()
                if work.done():
                    return work.result()
                is_cancelled = await self._store.notices.is_cancelled(self.state.job)
                if (
                    reason := CANCELLED if is_cancelled else self._why_stopped
                ) and STORING not in self._steps:
                    raise StateError(reason)
        except StorageError:
            if STORING in self._steps:  # the release may be stored all the same
                return await work
            raise
        finally:
            work.cancel()
            await asyncio.wait([work])

    async def _store_steps(self) -> None:
        state = replace(self.state, steps=tuple(self._steps))
        await (
            self._store.notices.update_training if self.state.steps else self._store.notices.begin_training
        )(state)
        self.state = state
        self._wake_watchers()

    def _begin(self, step: str) -> None:
        self._steps.append(step)
        self._moved.set()

    def _end(self, task: asyncio.Future[None]) -> None:
        stored = not (task.cancelled() or task.exception()) and self.state.report is not None
        log.info("training ended", extra={"job": self.state.job, "stored": stored})
        self._wake_watchers()

    def _wake_watchers(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()


async def failed(store: Store, state: TrainingState, error: WocbotsError) -> TrainingState:
    """Return the state of a training that this error has ended. It says what the parties' answers had cost."""
    message = str(error)
    with suppress(StorageError):
        if epsilon := await store.ledger.spent_since(state.ledger_start):
            message += f" The training had spent ε = {epsilon:.2f}. The same sums will not be paid for again."
    kind = next(each for each in (*_KINDS, WocbotsError) if isinstance(error, each))
    return replace(state, error=message, error_kind=kind.__name__)


def report_of(state: TrainingState) -> TrainingReport | None:
    """Return the report, or None while the training runs. If it has failed, raise what stopped it."""
    if state.error:
        raise next((each for each in _KINDS if each.__name__ == state.error_kind), WocbotsError)(state.error)
    return state.report


# The errors that a watcher can tell apart. None of them asks it to call again.
_KINDS = errors.InputError, errors.LimitError, errors.UnreachableError, StorageError, StateError
