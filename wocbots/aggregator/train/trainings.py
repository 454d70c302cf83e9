"""Starting, watching and cancelling trainings. One runs at a time, whichever question or aggregator it is of."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from math import inf
from time import monotonic
from uuid import uuid4

from wocbots.access import Identity
from wocbots.aggregator.disclosure import report_for
from wocbots.aggregator.nodes.nodes import Nodes
from wocbots.aggregator.records.changes import Changes
from wocbots.aggregator.train.hidden_labels import Privacy
from wocbots.aggregator.train.job import (
    POLL_SECONDS,
    ROWS_LOCK,
    STOPPED,
    STORING,
    TRAINING_LOCK,
    UNDER_WAY,
    Progress,
    TrainingJob,
    failed,
    report_of,
)
from wocbots.aggregator.train.plan import TrainingPlan
from wocbots.aggregator.train.training import PlanRunner
from wocbots.crowd.answers import TrainingColumns, TrainingReport, training_columns
from wocbots.errors import InputError, NotFoundError, StateError, UnreachableError
from wocbots.store.crowd.questions import notes_on_start
from wocbots.store.notices import TrainingState
from wocbots.store.store import Store

JOB_ID = re.compile(r"[A-Za-z0-9-]{0,64}")
RELOCK_SECONDS = 3  # that a training's aggregator has to take its lock again, after the database restarts

Enter = Callable[[Identity | None, str], Awaitable[None]]


class Trainings:
    """`enter` raises unless a caller may now use an operation."""

    def __init__(self, store: Store, nodes: Nodes, changes: Changes, privacy: Privacy, enter: Enter) -> None:
        self._store, self._nodes, self._changes, self._privacy = store, nodes, changes, privacy
        self._enter = enter
        self._jobs: list[TrainingJob] = []  # this aggregator's last one, and any that came after it

    async def doing(self) -> str:
        """Return the step that a training under way has reached."""
        state = await self._stored()
        is_running = state and not state.has_ended and await self._store.is_locked(TRAINING_LOCK)
        return state.steps[-1] if state and is_running else ""

    async def describe(self, question: str, target: str, caller: Identity | None = None) -> TrainingColumns:
        """Return the columns that the question was trained with. It refuses the question as a training would.

        A new question takes the others' group, which says whose privacy each row spends.
        """
        await self._enter(caller, "DescribeTraining")
        store = await self._store.to_train(question, target)
        if store.live:
            return training_columns(store.live)
        return TrainingColumns(next(filter(None, (each.schema.group_column for each in store.all_live)), ""))

    async def start(
        self, plan: TrainingPlan, caller: Identity | None = None
    ) -> AsyncIterator[tuple[str, str | TrainingReport]]:
        """Yield the job's id with each step, and last with its report. The training goes on if the caller leaves.

        A plan that names the latest training's id starts no other, so it is safe to send again.
        """
        await self._enter(caller, "Train")
        if not JOB_ID.fullmatch(plan.job):
            raise InputError("A training's id has up to 64 letters, digits and hyphens.")
        job, latest = plan.job or uuid4().hex[:12], await self._stored()
        if not (latest and latest.job == job):
            await self._begin(job, partial(self._train, plan, caller.name if caller else "")).accepted()
        seen, report = 0, None
        while report is None:
            state = await self._state_after(job, seen, inf)
            for step in state.steps[seen:]:
                yield job, step
            seen, report = len(state.steps), report_of(state)
        yield job, report_for(caller, report)

    async def watch(
        self, job_id: str, seen: int, seconds: float, caller: Identity | None = None
    ) -> tuple[str, list[str], TrainingReport | None]:
        """Wait for steps beyond the first `seen`. Return the job's id, those steps, and its report if it has ended."""
        await self._enter(caller, "WatchTraining")
        state = await self._state_after(job_id, seen, seconds)
        report = report_of(state)
        return state.job, list(state.steps[seen:]), report and report_for(caller, report)

    async def cancel(self, caller: Identity | None = None) -> None:
        """Cancel the training under way, at whichever aggregator it runs, and wait until it has stopped."""
        await self._enter(caller, "CancelTraining")
        state = await self._latest("")
        if not (state.has_ended or STORING in state.steps):
            await self._store.notices.cancel_training(state.job)
            if not (await self._state_after(state.job, inf, inf)).report:
                return
        raise StateError("That training has ended already.")

    async def stop(self) -> None:
        """End any training that runs in this aggregator, which is about to stop."""
        for job in self._jobs:
            await job.stop(STOPPED)

    @asynccontextmanager
    async def kept_out(self) -> AsyncIterator[None]:
        """Raise if a training is under way, and let none begin during the block.

        It takes the training's lock for a moment, so that one whose aggregator is out of touch can't go on later.
        """
        async with self._store.lock(ROWS_LOCK):
            async with self._store.lock(TRAINING_LOCK, busy=UNDER_WAY):
                pass
            yield

    def _begin(self, job: str, train: Callable[[Progress], Awaitable[TrainingReport]]) -> TrainingJob:
        """Return a new job, or the one with this id if its request is still being checked."""
        accepted = [each for each in self._jobs if each.state.steps]
        self._jobs = [each for each in self._jobs if each.is_running or each in accepted[-1:]]
        if (own := self._own(job)) and own.is_running:
            return own
        self._jobs.append(TrainingJob(self._store, job, train))
        return self._jobs[-1]

    async def _train(self, plan: TrainingPlan, by: str, progress: Progress) -> TrainingReport:
        store, before = await self._store.to_train(plan.question, plan.labels.target), self._store.questions
        runner = PlanRunner(store, self._nodes, self._changes.about(store), self._privacy)
        report = await runner.train(plan, by, progress)
        notes = *report.notes, *notes_on_start(store.question, before)
        return replace(report, question=store.question, notes=notes)

    def _own(self, job_id: str) -> TrainingJob | None:
        return next((each for each in reversed(self._jobs) if each.state.job == job_id), None)

    async def _stored(self) -> TrainingState | None:
        """Return the latest training's state. Its own aggregator knows that even if the end could not be stored."""
        state = await self._store.notices.latest_training()
        own = self._own(state.job) if state else None
        return own.state if own and own.state.steps else state

    async def _latest(self, job_id: str) -> TrainingState:
        state = await self._stored()
        if job_id and not (state and state.job == job_id):
            raise UnreachableError(
                "Another training has begun since that one, or the crowd was restored. "
                "`wocbots releases` shows whether it made a release."
            )
        if state is None:
            raise NotFoundError("No training has been run through an aggregator of this crowd.")
        return state

    async def _state_after(self, job_id: str, seen: float, seconds: float) -> TrainingState:
        """Wait for a step beyond the first `seen`, or for the end. A training that nobody runs any more has failed."""
        deadline, last_locked = monotonic() + seconds, monotonic()
        while not (state := await self._latest(job_id)).has_ended:
            job_id, own = state.job, self._own(state.job)
            if (own and own.is_running) or await self._store.is_locked(TRAINING_LOCK):
                last_locked = monotonic()
                if len(state.steps) > seen or last_locked >= deadline:
                    break
            elif monotonic() - last_locked >= RELOCK_SECONDS:
                return await self._abandoned(state)
            await (own.wait_for_change if own else asyncio.sleep)(POLL_SECONDS)
        return state

    async def _abandoned(self, state: TrainingState) -> TrainingState:
        """Store that the training has failed. If its aggregator was only frozen, it will find the job cancelled."""
        await self._store.notices.cancel_training(state.job)
        crowd = "the crowd is as it was. Train again"
        if STORING in state.steps:
            crowd = "`wocbots releases` shows whether its release was stored"
        error = UnreachableError(
            f'The training\'s aggregator died at the step "{state.steps[-1]}", and {crowd}.'
        )
        await self._store.notices.update_training(state := await failed(self._store, state, error))
        return state
