"""A party's agents: they look rows up in its own file, learn from it, and keep their models beside it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from threading import Lock

from google.protobuf.json_format import ParseDict

from agent_node.hosted_agents import HostedAgents, Opened, RowsRequest
from agent_node.party_file import PartyFile
from wocbots.crowd.agent import Agent, ExternalModel, Reading, columns_of
from wocbots.errors import InputError, StateError
from wocbots.rpc.messages import pack
from wocbots.rpc.stage_requests import unpack_stage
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


@dataclass
class Training:
    """A run under way."""

    learner: TableTrainer
    version: str
    rows: int
    external: ExternalModel | None = None

    def learn(self, request: StageRequest, fit_external: ExternalTrainer | None) -> Mapping[str, Floats]:
        if fit_external and request.stage == 0:
            opinions, self.external = self.learner.learn_external(request, fit_external)
            return opinions
        return self.learner.learn(request)

    def leads_to(self, request: StageRequest) -> bool:
        due = {
            name for name, model in self.learner.models.items() if len(model.thoughts) + 1 == request.stage
        }
        return (request.version, len(request.folds)) == (self.version, self.rows) and due >= set(
            request.agents
        )

    def is_done(self, stages: int) -> bool:
        return all(len(model.thoughts) + 1 == stages for model in self.learner.models.values())


class Party(HostedAgents):
    def __init__(
        self,
        agents: Sequence[Agent],
        file: PartyFile,
        model_file: Path,
        trainer: Callable[[], Trainer],
        fit_external: ExternalTrainer | None = None,
    ) -> None:
        """`trainer` is called at the first training, so that a node which only serves never loads torch."""
        self._model_file = model_file
        self._connection = MODEL_FILE.open_to_write(model_file)
        stored = models.read_models(self._connection, [agent.name for agent in agents])
        # A model that reads a column which the file has lost can't be served, and its agent needs training again.
        super().__init__(
            agents, {key: each for key, each in stored.items() if file.snapshot.has(each.columns)}
        )
        packed = {key: models.read_external(self._connection, key) for key in self.models}
        self._externals = {key: unpack_external(each) for key, each in packed.items() if each is not None}
        self._file = file
        self._trainer = trainer
        self._fit_external = fit_external
        self._in_use: Mapping[str, str] = {}
        self._learning = Lock()
        self._training: Training | None = None
        trained = [column for model in self.models.values() for column in model.columns]
        file.snapshot.prepare(columns_of(agents), trained)

    @property
    def trouble(self) -> str:
        return self._file.trouble

    def may_block(self, request: RowsRequest) -> bool:
        return (request.agent, request.version) in self._externals or self._file.is_changing()

    def open(self, request: RowsRequest) -> Opened:
        if len(request.ids) != request.rows:
            raise InputError(
                f"{request.agent} needs an id for each of {request.rows:,} rows, but got {len(request.ids):,}."
            )
        model = self.model(request.agent, request.version)
        table, held = self._file.current(REREAD_SECONDS).look_up(list(request.ids), model.columns)
        reading = Reading(model, table, {}, request.version)
        first = reading.first_opinion(self._externals.get((request.agent, request.version)))
        return Opened(reading, first, b"" if held.all() else pack(~held, "?"))

    def in_use(self, versions: Mapping[str, str]) -> None:
        self._in_use = versions

    def match_ids(self, request: pb.MatchIdsRequest) -> pb.MatchIdsResponse:
        snapshot, ids = self._file.current(), list(request.ids)
        return pb.MatchIdsResponse(
            held=pack(snapshot.look_up(ids, [])[1], "?"), near_misses=snapshot.near_misses(ids)
        )

    def learn(self, request: pb.LearnRequest) -> pb.LearnResponse:
        stage = unpack_stage(request)
        with self._learning:
            if stage.stage == 0:
                self._training = self._begin(request)
            elif not (self._training and self._training.leads_to(stage)):
                raise StateError("That stage doesn't follow the one before. Train again.")
            training = self._training
            opinions = training.learn(stage, self._fit_external)
            if training.is_done(stage.recipe.stages):
                self._training = None
                if training.version:
                    self._keep(training, training.version)
        return pb.LearnResponse(
            opinions=[pb.Opinion(author=name, values=pack(each)) for name, each in opinions.items()]
        )

    def share_listening(self, request: pb.ShareListeningRequest) -> pb.ShareListeningResponse:
        with closing(MODEL_FILE.open(self._model_file)) as connection:
            stages = models.read_listening(connection, request.version)
        return ParseDict({"stages": stages}, pb.ShareListeningResponse())

    def _begin(self, request: pb.LearnRequest) -> Training:
        agents = [without_label(self.agent(name), request.target) for name in request.agents]
        snapshot = self._file.current()
        columns = [snapshot.columns[name] for name in columns_of(agents)]
        table, _ = snapshot.look_up(list(request.ids), columns)
        learner = TableTrainer(agents, columns, table, lambda job: self._trainer()(job))
        return Training(learner, request.version, len(request.ids))

    def _keep(self, training: Training, version: str) -> None:
        """On disk before the aggregator hears that the last stage is learned."""
        packed = pack_external(training.external) if training.external else None
        learned = {(name, version): model for name, model in training.learner.models.items()}
        stale = {(name, old) for name, _ in learned for old in self.versions(name)[: 1 - MODELS_KEPT]}
        stale -= set(self._in_use.items())
        with explained(self._model_file), self._connection:
            for key, model in learned.items():
                models.write_model(self._connection, key, model, packed)
            models.delete_models(self._connection, stale)
        self._externals |= {key: training.external for key in learned if training.external}
        self.models = {key: model for key, model in self.models.items() if key not in stale} | learned
