"""A party's part in a training: its agents learn from its own file, with the labels or from noisy sums of them."""

import asyncio
import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from threading import Lock
from typing import TYPE_CHECKING

from wocbots.calls.rounds import reshaped
from wocbots.calls.training import FirstRows, IdMatch, SumsRequest, TrainingRows
from wocbots.crowd.agent import Agent, ExternalModel, Model
from wocbots.data.arrays import Bools, Floats
from wocbots.data.cells import Categories, Table
from wocbots.data.checks.repeats import count_near_repeats
from wocbots.data.columns.column import Column
from wocbots.data.columns.constraints import PROTECTED, updated
from wocbots.data.labels.sampling import numbered
from wocbots.errors import InputError, NotFoundError, StateError
from wocbots.learners.additive.limits import FEW_NAMES, count_names
from wocbots.learners.additive.messages import Answer, Sums
from wocbots.learners.cancellation import on_cancellable_thread
from wocbots.learners.external.models import ProbabilityColumn, read_probabilities
from wocbots.learners.learner import HeldBackRows, StageRequest, without_label
from wocbots.learners.networks.job import Trainer
from wocbots.learners.networks.learner import ExternalTrainer, NetworkLearner
from wocbots.party.allowance import TrainingAllowance
from wocbots.party.data.file import PartyFile
from wocbots.party.data.refresh_checks import Reference, reference_of
from wocbots.party.data.snapshot import Snapshot
from wocbots.party.seal import QuestionSeal
from wocbots.privacy.encrypted_sums import LabelAdder

if TYPE_CHECKING:
    from wocbots.learners.additive.party_side import HiddenTraining

log = logging.getLogger(__name__)

OUT_OF_TURN = "That stage doesn't follow the one before. Train again."
MOST_STAGES = 3  # a first opinion, and two second thoughts

# Stores a version's models, by agent, and the user's model that gives their first opinions.
KeepModels = Callable[[str, Mapping[str, Model], ExternalModel | None], None]


@dataclass
class Run:
    """One pass through the stages, by either learner."""

    learner: "NetworkLearner | HiddenTraining"
    version: str  # empty in a holdout run, whose models are thrown away
    stages: int
    stages_learned: dict[str, int]  # by agent
    table: Table
    held_back: Bools
    reference: Reference  # against which the party's later copies will be checked
    survey: tuple[bytes, int] | None = None  # while one is under way: the training's key, and the last step
    summed: set[tuple[str, int]] = field(default_factory=set)  # each agent and stage whose sums were given

    def follows_survey(self, key: bytes, stage: int) -> bool:
        """Say whether this stage, or step of a survey, goes on from the last step. If not, it starts a run."""
        return self.survey is not None and self.survey[0] == key and self.survey[1] < stage

    def leads_to(self, version: str, stage: int, agents: Collection[str], rows: int) -> bool:
        is_same_run = version == self.version and rows == len(self.held_back) and stage < self.stages
        return is_same_run and all(self.stages_learned.get(name) == stage for name in agents)


class PartyTraining:
    """Answers the `TrainingCalls`, each on a thread.

    `trainer` is called at the first training, so that a node which only serves never loads torch.
    `note_asked` is given a purpose, a training's name and the party's ids that were asked about.
    """

    def __init__(
        self,
        agents: Mapping[str, Agent],
        file: PartyFile,
        seal: QuestionSeal,
        keep: KeepModels,
        note_asked: Callable[[str, str, list[str]], None],
        allowance: TrainingAllowance,
        trainer: Callable[[], Trainer],
        fit_external: ExternalTrainer | None = None,
    ) -> None:
        self._agents = agents
        self._file = file
        self._seal = seal
        self._keep = keep
        self._note_asked = note_asked
        self._allowance = allowance
        self._matched: int | None = None  # a hash of the ids that the log has for the next training already
        self._trainer = trainer
        self._fit_external = fit_external
        self._learning = Lock()
        self._run: Run | None = None  # under way
        self._held_back: HeldBackRows | None = None  # of the last run that ended

    @property
    def learns_from_sums(self) -> bool:
        return self._fit_external in (None, read_probabilities)

    async def match_ids(self, rows: TrainingRows, training: str, count_repeats: bool) -> IdMatch:
        return await asyncio.to_thread(self._match_ids, rows, training, count_repeats)

    async def learn(self, request: StageRequest, rows: TrainingRows) -> Mapping[str, Floats]:
        facts = {"stage": request.stage, "rows": len(request.held_back), "version": request.version}
        log.info("learning", extra=facts)
        return await on_cancellable_thread(lambda: self._learn(request, rows))

    async def sum_labels(self, request: SumsRequest) -> Mapping[str, Sequence[Sums]]:
        log.info("learning", extra={"stage": request.stage, "version": request.version, "labels": "hidden"})
        return await on_cancellable_thread(lambda: self._sum_labels(request))

    async def learn_from_sums(
        self, version: str, answers: Mapping[str, Sequence[Answer]]
    ) -> Mapping[str, Floats]:
        return await on_cancellable_thread(lambda: self._learn_from_sums(version, answers))

    async def rethink(self, agent: str, stage: int, heard: Floats) -> Floats:
        return await asyncio.to_thread(self._rethink, agent, stage, heard)

    def _match_ids(self, rows: TrainingRows, training: str, count_repeats: bool) -> IdMatch:
        snapshot, ids = self._file.current(), rows.ids
        self._allowance.require_room(len(ids))
        held = snapshot.look_up(ids, [], rows.times)[1]
        self._note_asked("training", training, known := snapshot.own_among(ids))
        own, agents = list(compress(ids, held)), list(self._agents.values())
        self._matched = hash(tuple(own))
        columns = snapshot.columns_to_learn(own, agents)[1] if count_repeats and own else []
        near_repeats = count_near_repeats(snapshot.look_up(own, columns)[0])
        return IdMatch(
            held,
            snapshot.near_misses(ids),
            bool(snapshot.dating),
            near_repeats,
            len(known) - len(own),
            self._seal.name,
            *self._describe_columns(snapshot, own, None if rows.times is None else rows.times[held]),
        )

    def _describe_columns(
        self, snapshot: Snapshot, ids: Sequence[str], times: Floats | None
    ) -> tuple[list[str], int, dict[str, str]]:
        """Return the agents with a column of many names, how many names would be left out, and each column's kind."""
        if not (ids and self.learns_from_sums):
            return [], 0, {}
        agents, columns = snapshot.columns_to_learn(ids, list(self._agents.values()), times)
        table, _ = snapshot.look_up(ids, [each for each in columns if each.kind == "category"], times)
        numbers = numbered(ids)
        counts = {
            name: count_names(cells, numbers)
            for name, cells in table.items()
            if isinstance(cells, Categories)
        }
        if left_out := {name: others for name, (_, others) in counts.items() if others}:
            log.info("categories too rare to learn from hidden labels", extra={"columns": left_out})
        many = {name for name, (kept, _) in counts.items() if kept > FEW_NAMES}
        with_many = [each.name for each in agents if many.intersection(each.columns)]
        return with_many, sum(left_out.values()), {each.name: each.kind for each in columns}

    def _learn(self, request: StageRequest, rows: TrainingRows) -> Mapping[str, Floats]:
        held_back = request.held_back
        with self._learning:
            if request.stage == 0:
                self._begin_run(rows, request.version, "labels sent")
                agents, columns, table, reference = self._read(request.agents, rows)
                learner = NetworkLearner(
                    agents, columns, table, lambda job: self._trainer()(job), self._fit_external, rows.ids
                )
                begun = dict.fromkeys(request.agents, 0)
                self._run = Run(
                    learner, request.version, request.recipe.stages, begun, table, held_back, reference
                )
            run = self._run_leading_to(request.version, request.stage, request.agents, len(held_back))
            if not isinstance(run.learner, NetworkLearner):
                raise StateError(OUT_OF_TURN)
            return self._end_stage(run, run.learner.learn(request))

    def _sum_labels(self, request: SumsRequest) -> dict[str, list[Sums]]:
        with self._learning:
            if isinstance(given := request.given, FirstRows):
                heard, rows = None, len(given.held_back)
                if not (self._run and self._run.follows_survey(given.key, request.stage)):
                    self._run = self._begin_hidden(request, given)
                self._run.survey = (given.key, request.stage) if request.stage < 0 else None
            else:
                heard, rows = given, given.pooled.shape[-1]
            stage, briefings = request.stage, request.briefings
            run = self._run_leading_to(request.version, max(stage, 0), briefings, rows)
            turns = {(name, stage) for name in briefings}
            if isinstance(learner := run.learner, NetworkLearner) or turns & run.summed:
                raise StateError(OUT_OF_TURN)
            run.summed |= turns
            for name, each in briefings.items():
                self._allowance.count_questions(name, 1 + sum(bool(one.changes) for one in each.earlier))
            if stage < 0:
                return {name: learner.survey_sums(name, stage, each) for name, each in briefings.items()}
            return {name: learner.sums(name, each, heard) for name, each in briefings.items()}

    def _learn_from_sums(self, version: str, answers: Mapping[str, Sequence[Answer]]) -> Mapping[str, Floats]:
        with self._learning:
            if not (run := self._run) or run.version != version or isinstance(run.learner, NetworkLearner):
                raise StateError(OUT_OF_TURN)
            if run.survey:
                run.learner.learn_survey(answers)
                return {}
            return self._end_stage(run, run.learner.learn(answers))

    def _rethink(self, agent: str, stage: int, heard: Floats) -> Floats:
        if self._held_back is None:
            raise StateError("This node has not just been trained, so it has no held-back rows.")
        reading = self._held_back.reading(agent)
        self._allowance.count_questions(agent)
        return reading.second_thought(stage, reshaped(heard, "What was heard", *reading.shape_heard(stage)))

    def _begin_run(self, rows: TrainingRows, version: str, what: str) -> None:
        """Count a run, and log its ids unless they are those that were just matched. An aggregator may skip that."""
        number = self._allowance.begin_run(len(rows.ids), what, is_holdout=not version)
        if (asked := hash(tuple(rows.ids))) != self._matched:
            self._note_asked("training", f"training-{number}", self._file.snapshot.own_among(rows.ids))
        self._matched = None if version else asked

    def _begin_hidden(self, request: SumsRequest, given: FirstRows) -> Run:
        from wocbots.learners.additive.party_side import HiddenTraining  # which loads scipy

        if not self.learns_from_sums:
            raise StateError("A node with --model needs the labels, which only an in-house party is sent.")
        if request.stages > MOST_STAGES:
            raise InputError(f"A training has at most {MOST_STAGES} stages.")
        self._begin_run(given.rows, request.version, "labels hidden")
        agents, columns, table, reference = self._read(request.briefings, given.rows)
        external = ProbabilityColumn() if self._fit_external else None
        learned, add_up = int((~given.held_back).sum()), LabelAdder(given.key)
        ids = numbered(given.rows.ids)
        learner = HiddenTraining(agents, columns, table, learned, add_up, self._seal, external, ids)
        begun = dict.fromkeys(request.briefings, 0)
        return Run(learner, request.version, request.stages, begun, table, given.held_back, reference)

    def _read(
        self, names: Collection[str], rows: TrainingRows
    ) -> tuple[Sequence[Agent], Sequence[Column], Table, Reference]:
        """Return these agents with the columns that they can learn from, the rows' cells, and a summary of the file."""
        for name in set(names) - self._agents.keys():
            raise NotFoundError(f'This node serves no agent "{name}".')
        agents = [without_label(self._constrained(name, rows), rows.target) for name in names]
        snapshot, ids = self._file.newest(), rows.ids
        agents, columns = snapshot.columns_to_learn(ids, agents, rows.times)
        table, _ = snapshot.look_up(ids, columns, rows.times)
        latest = None if rows.times is None else float(rows.times.max())
        return agents, columns, table, reference_of(snapshot, columns, latest)

    def _constrained(self, name: str, rows: TrainingRows) -> Agent:
        """Return the agent under the training's constraints. They may protect more, but undo none of the node's own."""
        agent, demanded = self._agents[name], updated({}, rows.constraints)
        protected = {column: rule for column, rule in demanded.items() if rule == PROTECTED}
        agent = agent.under(demanded | updated({}, agent.constraints) | protected)
        if not agent.columns:
            raise InputError(f"Every column of {name} is protected.")
        if agent.directions and self._fit_external:
            raise InputError("A node with --model or --probability can't keep a column monotonic.")
        return agent

    def _run_leading_to(self, version: str, stage: int, agents: Collection[str], rows: int) -> Run:
        if not (self._run and self._run.leads_to(version, stage, agents, rows)):
            raise StateError(OUT_OF_TURN)
        return self._run

    def _end_stage(self, run: Run, opinions: Mapping[str, Floats]) -> Mapping[str, Floats]:
        """Return the opinions. After the last stage, the models are kept before the aggregator hears of them."""
        for name in opinions:
            run.stages_learned[name] += 1
        if all(count == run.stages for count in run.stages_learned.values()):
            self._run, self._held_back = None, HeldBackRows(run.learner.models, run.table, run.held_back)
            if run.version:
                self._keep(run.version, run.learner.models, run.learner.external)
                self._file.guard.note_training(run.reference, run.version)
        return opinions
