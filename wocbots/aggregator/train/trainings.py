"""Starting, watching and cancelling trainings. One runs at a time."""

from collections.abc import AsyncIterator
from functools import partial

from wocbots.access import Identity, require_allowed
from wocbots.aggregator.disclosure import ACCESS, report_for
from wocbots.aggregator.nodes.nodes import Nodes
from wocbots.aggregator.records.changes import Changes
from wocbots.aggregator.train.job import TrainingJob
from wocbots.aggregator.train.plan import TrainingPlan
from wocbots.aggregator.train.training import PlanRunner
from wocbots.crowd.answers import TrainingColumns, TrainingReport, training_columns
from wocbots.errors import NotFoundError, StateError, UnreachableError
from wocbots.store.store import Store
from wocbots.training.hidden_labels.holder_side import Noise


class Trainings:
    def __init__(self, store: Store, nodes: Nodes, changes: Changes, noise: Noise) -> None:
        self._store = store
        self._runner = PlanRunner(store, nodes, changes, noise)
        self._job: TrainingJob | None = None

    @property
    def doing(self) -> str:
        """Return the step that a training under way has reached."""
        return self._job.doing if self._job else ""

    async def describe(self, caller: Identity | None = None) -> TrainingColumns:
        self._admit(caller, "DescribeTraining")
        return training_columns(live) if (live := self._store.live) else TrainingColumns()

    async def start(
        self, plan: TrainingPlan, caller: Identity | None = None
    ) -> AsyncIterator[tuple[str, str | TrainingReport]]:
        """Yield the job's id with each step, and last with its report. The training goes on if the caller leaves."""
        self._admit(caller, "Train")
        self.require_none()
        earlier = self._job
        job = self._job = TrainingJob(partial(self._runner.train, plan, caller.name if caller else ""))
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
        self._admit(caller, "WatchTraining")
        steps = await (job := self._latest(job_id)).steps_after(seen, seconds)
        return job.id, steps, None if job.is_running else report_for(caller, job.report())

    async def cancel(self, caller: Identity | None = None) -> None:
        self._admit(caller, "CancelTraining")
        await self._latest().cancel()

    def require_none(self) -> None:
        if self._job and self._job.is_running:
            raise StateError(
                "A training is under way. Wait for it to end, or cancel it with `wocbots training --cancel`."
            )

    def _admit(self, caller: Identity | None, operation: str) -> None:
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
