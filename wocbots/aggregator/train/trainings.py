"""Starting, watching and cancelling trainings. One runs at a time, whichever question it is of."""

from collections.abc import AsyncIterator
from dataclasses import replace
from functools import partial

from wocbots.access import Identity, require_allowed
from wocbots.aggregator.disclosure import ACCESS, report_for
from wocbots.aggregator.nodes.nodes import Nodes
from wocbots.aggregator.records.changes import Changes
from wocbots.aggregator.train.hidden_labels import Privacy
from wocbots.aggregator.train.job import Progress, TrainingJob
from wocbots.aggregator.train.plan import TrainingPlan
from wocbots.aggregator.train.training import PlanRunner
from wocbots.crowd.answers import TrainingColumns, TrainingReport, training_columns
from wocbots.errors import NotFoundError, StateError, UnreachableError
from wocbots.store.crowd.questions import notes_on_start
from wocbots.store.store import Store


class Trainings:
    def __init__(self, store: Store, nodes: Nodes, changes: Changes, privacy: Privacy) -> None:
        self._store, self._nodes, self._changes, self._privacy = store, nodes, changes, privacy
        self._job: TrainingJob | None = None

    @property
    def doing(self) -> str:
        """Return the step that a training under way has reached."""
        return self._job.doing if self._job else ""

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
        """Yield the job's id with each step, and last with its report. The training goes on if the caller leaves."""
        await self._enter(caller, "Train")
        self.require_none()
        earlier = self._job
        job = self._job = TrainingJob(partial(self._train, plan, caller.name if caller else ""))
        seen = 0
        while steps := await job.steps_after(seen):
            seen += len(steps)
            for step in steps:
                yield job.id, step
        if not job.steps and self._job is job:  # it was refused, so the last report can still be fetched
            self._job = earlier
        yield job.id, report_for(caller, job.report())

    async def watch(
        self, job_id: str, seen: int, seconds: float, caller: Identity | None = None
    ) -> tuple[str, list[str], TrainingReport | None]:
        """Wait for steps beyond the first `seen`. Return the job's id, those steps, and its report if it has ended."""
        await self._enter(caller, "WatchTraining")
        steps = await (job := self._latest(job_id)).steps_after(seen, seconds)
        return job.id, steps, None if job.is_running else report_for(caller, job.report())

    async def cancel(self, caller: Identity | None = None) -> None:
        await self._enter(caller, "CancelTraining")
        await self._latest().cancel()

    def require_none(self) -> None:
        if self._job and self._job.is_running:
            raise StateError(
                "A training is under way. Wait for it to end, or cancel it with `wocbots training --cancel`."
            )

    async def _train(self, plan: TrainingPlan, by: str, progress: Progress) -> TrainingReport:
        store, before = await self._store.to_train(plan.question, plan.labels.target), self._store.questions
        runner = PlanRunner(store, self._nodes, self._changes.about(store), self._privacy)
        report = await runner.train(plan, by, progress)
        notes = *report.notes, *notes_on_start(store.question, before)
        return replace(report, question=store.question, notes=notes)

    async def _enter(self, caller: Identity | None, operation: str) -> None:
        require_allowed(caller, operation, ACCESS[operation], self._store.shut_out)

    def _latest(self, job_id: str = "") -> TrainingJob:
        if job_id and not (self._job and self._job.id == job_id):
            raise UnreachableError(
                "The aggregator has restarted, or begun another training, since that one. "
                "Unless it had ended, the crowd is as it was; `wocbots status` shows it."
            )
        if self._job is None:
            raise NotFoundError("There has been no training since the aggregator started.")
        return self._job
