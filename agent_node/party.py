"""A party's agents: they look rows up in its own file, learn from it, and keep their models beside it."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from threading import Lock

from agent_node.hosted_agents import HostedAgents, Opened
from agent_node.party_file import PartyFile
from wocbots.crowd.agent import Agent, ExternalModel, Reading, columns_of
from wocbots.crowd.crowd import Settings
from wocbots.errors import InputError, StateError
from wocbots.rpc.messages import pack
from wocbots.rpc.stage_requests import unpack_lesson
from wocbots.store import models
from wocbots.store.format import explained
from wocbots.store.schema import MODEL_FILE
from wocbots.tables.arrays import Floats
from wocbots.training.external_models import pack_external, unpack_external
from wocbots.training.job import Trainer
from wocbots.training.stage_request import StageRequest, without_label
from wocbots.training.table_trainer import ExternalTrainer, TableTrainer
from wocbots.v1 import agent_pb2 as pb

REREAD_SECONDS = 0.8  # for which a round waits on a changed file; a bigger one is read meanwhile
MODELS_KEPT = (
    5  # of each agent, beside the one in use, so that an aggregator restored from a copy finds its own
)


class Study:
    """A training under way."""

    def __init__(self, pupils: TableTrainer, version: str, rows: int) -> None:
        self.pupils = pupils
        self.external: ExternalModel | None = None
        self.expects = version, 0, rows  # of the next lesson, with its stage in the middle

    def learn(self, lesson: StageRequest, outside: ExternalTrainer | None) -> Floats:
        if outside and lesson.stage == 0:
            opinions, self.external = self.pupils.learn_from_outsider(lesson, outside)
        else:
            opinions = self.pupils.learn(lesson)
        self.expects = lesson.version, lesson.stage + 1, len(lesson.labels)
        return opinions


class Party(HostedAgents):
    def __init__(
        self,
        agents: Sequence[Agent],
        file: PartyFile,
        model_file: Path,
        trainer: Callable[[], Trainer],
        outside: ExternalTrainer | None = None,
    ) -> None:
        """`trainer` is called at the first lesson, so that a node which only serves never loads torch."""
        self._model_file = model_file
        self._connection = MODEL_FILE.open_to_write(model_file)
        stored = models.read_models(self._connection, [agent.name for agent in agents])
        # A model that reads a column which the file has lost can't be served, and its agent needs training again.
        super().__init__(
            agents, {key: each for key, each in stored.items() if file.snapshot.has(each.columns)}
        )
        packed = {key: models.read_external(self._connection, key) for key in self.models}
        self._outsiders = {key: unpack_external(each) for key, each in packed.items() if each is not None}
        self._file = file
        self._trainer = trainer
        self._outside = outside
        self._in_use: Mapping[str, str] = {}
        self._studying = Lock()
        self._study: Study | None = None
        trained = [column for model in self.models.values() for column in model.columns]
        file.snapshot.prepare(columns_of(agents), trained)

    @property
    def trouble(self) -> str:
        return self._file.trouble

    def open(self, request: pb.OpenRoundRequest) -> Opened:
        if len(request.ids) != request.rows:
            raise InputError(
                f"{request.agent} needs an id for each of {request.rows:,} rows, but got {len(request.ids):,}."
            )
        model = self.model(request.agent, request.version)
        table, held = self._file.current(REREAD_SECONDS).look_up(list(request.ids), model.columns)
        reading = Reading(model, table, {}, request.version)
        first = reading.first_opinion(self._outsiders.get((request.agent, request.version)))
        return Opened(model, reading, first, b"" if held.all() else pack(~held, "?"))

    def in_use(self, versions: Mapping[str, str]) -> None:
        self._in_use = versions

    def match_ids(self, request: pb.MatchIdsRequest) -> pb.MatchIdsResponse:
        snapshot, ids = self._file.current(), list(request.ids)
        return pb.MatchIdsResponse(
            held=pack(snapshot.look_up(ids, [])[1], "?"), near_misses=snapshot.near_misses(ids)
        )

    def learn(self, request: pb.LearnRequest) -> pb.LearnResponse:
        lesson = unpack_lesson(request)
        agents = [without_label(self.agent(name), request.target) for name in request.agents]
        with self._studying:
            if lesson.stage == 0:
                self._study = self._begin(agents, list(request.ids), lesson)
            study = self._study
            if study is None or study.expects != (lesson.version, lesson.stage, len(request.ids)):
                raise StateError("That lesson doesn't follow the one before. Train again.")
            opinions = study.learn(lesson, self._outside)
            if lesson.stage + 1 == Settings(lesson.rules).stages:
                self._study = None
                if lesson.version:
                    self._keep(study, lesson.version)
        said = zip(study.pupils.models, opinions, strict=True)
        return pb.LearnResponse(opinions=[pb.Opinion(author=name, values=pack(each)) for name, each in said])

    def _begin(self, agents: Sequence[Agent], ids: list[str], lesson: StageRequest) -> Study:
        snapshot = self._file.current()
        columns = [snapshot.columns[name] for name in columns_of(agents)]
        pupils = TableTrainer(
            agents, columns, snapshot.look_up(ids, columns)[0], lambda job: self._trainer()(job)
        )
        return Study(pupils, lesson.version, len(ids))

    def _keep(self, study: Study, version: str) -> None:
        """On disk before the aggregator hears that the lesson is learned."""
        packed = pack_external(study.external) if study.external else None
        learned = {(name, version): model for name, model in study.pupils.models.items()}
        stale = {(name, old) for name, _ in learned for old in self.versions(name)[: 1 - MODELS_KEPT]}
        stale -= set(self._in_use.items())
        with explained(self._model_file), self._connection:
            for key, model in learned.items():
                models.write_model(self._connection, key, model, packed)
            models.delete_models(self._connection, stale)
        self._outsiders |= {key: study.external for key in learned if study.external}
        self.models = {key: model for key, model in self.models.items() if key not in stale} | learned
