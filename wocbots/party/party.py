"""A party's agents: they look rows up in its own file, learn from it, and keep their models beside it."""

import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

from google.protobuf.json_format import ParseDict

from wocbots.crowd.agent import Agent, ExternalModel, Model, Reading, columns_of
from wocbots.data.arrays import Floats
from wocbots.data.cells import Table
from wocbots.data.checks.repeats import count_near_repeats
from wocbots.data.columns.column import Column
from wocbots.data.headers import match_column
from wocbots.errors import InputError, StateError
from wocbots.learners.external.models import (
    ProbabilityColumn,
    pack_external,
    read_probabilities,
    unpack_external,
)
from wocbots.learners.networks.job import Trainer
from wocbots.learners.networks.learner import ExternalTrainer, TableTrainer
from wocbots.learners.stage import StageRequest, without_label
from wocbots.party.asked_log import AskedLog
from wocbots.party.data.file import PartyFile
from wocbots.party.data.refresh_checks import Reference, reference_of
from wocbots.party.hosted_agents import HostedAgents, Opened, RowsRequest
from wocbots.party.tagging import Tagger
from wocbots.party.terms import Terms
from wocbots.rpc.messages.fields import pack, unpack, unpack_times
from wocbots.rpc.messages.stage_requests import (
    unpack_deviations,
    unpack_encrypted,
    unpack_heard,
    unpack_stage,
)
from wocbots.store import models
from wocbots.store.models import Key
from wocbots.store.schema import MODEL_FILE
from wocbots.store.sqlite.format import explained
from wocbots.v1 import agent_pb2 as pb

if TYPE_CHECKING:
    from wocbots.learners.additive.party_side import HiddenTraining

log = logging.getLogger(__name__)

OUT_OF_TURN = "That stage doesn't follow the one before. Train again."
EXTERNALS_LOADED = 4  # at a time, since every release's model is kept and one may be big
REREAD_SECONDS = 0.8  # for which a round waits on a changed file; a bigger one is read meanwhile


@dataclass
class Training:
    """A run under way."""

    learner: TableTrainer
    version: str
    rows: int
    reference: Reference  # against which the party's later copies will be checked
    external: ExternalModel | None = None

    def learn(self, request: StageRequest, fit_external: ExternalTrainer | None) -> Mapping[str, Floats]:
        if fit_external and request.stage == 0:
            opinions, self.external = self.learner.learn_external(request, fit_external)
            return opinions
        return self.learner.learn(request)

    def leads_to(self, request: StageRequest) -> bool:
        same_run = request.version == self.version and len(request.folds) == self.rows
        return same_run and self._who_finished(request.stage).issuperset(request.agents)

    def is_done(self, stages: int) -> bool:
        return self._who_finished(stages) == self.learner.models.keys()

    def _who_finished(self, stages: int) -> set[str]:
        return {name for name, model in self.learner.models.items() if len(model.thoughts) + 1 == stages}


@dataclass
class HiddenRun:
    """A run under way that is sent no label."""

    learner: "HiddenTraining"
    version: str
    stages: int
    reference: Reference
    external: ExternalModel | None

    def leads_to(self, request: pb.SumLabelsRequest) -> bool:
        stages = {self.learner.stages_learned(name) for name in request.agents}
        return request.version == self.version and stages == {request.stage}

    @property
    def is_done(self) -> bool:
        return all(self.learner.stages_learned(name) == self.stages for name in self.learner.models)


class Party(HostedAgents):
    tagger: Tagger

    def __init__(
        self,
        agents: Sequence[Agent],
        file: PartyFile,
        model_file: Path,
        trainer: Callable[[], Trainer],
        fit_external: ExternalTrainer | None,
        withheld: Collection[str],
        terms: Terms,
    ) -> None:
        """`trainer` is called at the first training, so that a node which only serves never loads torch.

        No model may read the `withheld` columns of the file, even one of an earlier release.
        """
        self._withheld = withheld
        self._model_file = model_file
        self._connection = MODEL_FILE.open_to_write(model_file)
        stored = models.read_models(self._connection, [agent.name for agent in agents])
        self._file = file
        newest = dict(stored.keys())
        readable = [key for key, model in stored.items() if self._can_read(key, model, key in newest.items())]
        file.snapshot.prepare(columns_of(agents), [])
        super().__init__(agents, {key: stored[key] for key in readable})
        self._external_keys = models.keys_with_external(self._connection)
        self._external = lru_cache(EXTERNALS_LOADED)(self._load_external)
        for key in self._external_keys & newest.items():
            self._load_or_withdraw(key)  # now, since loading one takes longer than a round may wait
        self._trainer = trainer
        self._fit_external = fit_external
        self._learning = Lock()
        self._training: Training | None = None
        self._hidden: HiddenRun | None = None
        self.learns_from_sums = fit_external in (None, read_probabilities)
        self.terms = terms
        self._asked = AskedLog(model_file, terms)
        self.tagger = Tagger(file, model_file, self._asked)

    @property
    def trouble(self) -> str:
        return "; ".join(filter(None, [self.tagger.trouble or self._asked.trouble, self._file.trouble]))

    @property
    def file(self) -> PartyFile:
        return self._file

    def close(self) -> None:
        self.tagger.close()
        self._asked.close()

    def may_block(self, request: RowsRequest) -> bool:
        return (request.agent, request.version) in self._external_keys or self._file.may_block(
            request.version
        )

    def open(self, request: RowsRequest) -> Opened:
        if len(request.ids) != request.rows:
            raise InputError(
                f"{request.agent} needs an id for each of {request.rows:,} rows, but got {len(request.ids):,}."
            )
        key = request.agent, request.version
        model, ids = self.model(*key), request.ids[:]
        times = unpack_times(request.times, len(ids))
        snapshot = self._file.current(REREAD_SECONDS)
        table, held = snapshot.look_up(ids, model.columns, times)
        self._asked.note(request.purpose, request.round, ids if held.all() else snapshot.own_among(ids))
        reading = Reading(model, table, {}, request.version)
        first = reading.first_opinion(self._external(key) if key in self._external_keys else None)
        note = self._with_tagging_note(self._file.note_on(snapshot, request.version, times))
        return Opened(reading, first, b"" if held.all() else pack(~held, "?"), note)

    def match_ids(self, request: pb.MatchIdsRequest) -> pb.MatchIdsResponse:
        snapshot, ids = self._file.current(), list(request.ids)
        held = snapshot.look_up(ids, [], unpack_times(request.times, len(ids)))[1]
        self._asked.note("training", request.round, known := snapshot.own_among(ids))
        own = list(compress(ids, held))
        columns = (
            snapshot.columns_to_learn(own, list(self.agents.values()))[1]
            if request.count_repeats and own
            else []
        )
        return pb.MatchIdsResponse(
            held=pack(held, "?"),
            near_misses=snapshot.near_misses(ids),
            dated=bool(snapshot.dating),
            out_of_time=len(known) - len(own),
            near_repeats=count_near_repeats(snapshot.look_up(own, columns)[0]),
        )

    def learn(self, request: pb.LearnRequest) -> pb.LearnResponse:
        stage = unpack_stage(request)
        with self._learning:
            if stage.stage == 0:
                self._training = self._begin(request)
            elif not (self._training and self._training.leads_to(stage)):
                raise StateError(OUT_OF_TURN)
            training = self._training
            opinions = training.learn(stage, self._fit_external)
            if training.is_done(stage.recipe.stages):
                self.held_back = training.learner.held_back(stage.folds)
                self._training = None
                if training.version:
                    self._keep(training, training.version)
        return pb.LearnResponse(opinions=_packed(opinions))

    def sum_labels(self, request: pb.SumLabelsRequest) -> pb.SumLabelsResponse:
        deviations, response = unpack_deviations(request), pb.SumLabelsResponse()
        with self._learning:
            if request.stage == 0:
                self._hidden = self._begin_hidden(request)
            if not (self._hidden and self._hidden.leads_to(request)):
                raise StateError(OUT_OF_TURN)
            learner = self._hidden.learner
            heard = unpack_heard(request, learner.rows) if request.stage else None
            for agent, deviation in deviations.items():
                sums = learner.sums(agent, deviation, heard)
                response.sums.add(agent=agent, ciphertexts=sums.ciphertexts, question=sums.question)
        return response

    def learn_from_sums(self, request: pb.LearnFromSumsRequest) -> pb.LearnFromSumsResponse:
        answers = {
            name: unpack(each, "The answers", len(each) // 8, dtype="<i8")
            for name, each in request.answers.items()
        }
        with self._learning:
            if not ((run := self._hidden) and run.version == request.version):
                raise StateError(OUT_OF_TURN)
            opinions = run.learner.learn(answers)
            if run.is_done:
                self.held_back, self._hidden = run.learner.held_back(), None
                self._keep(run, run.version)
        return pb.LearnFromSumsResponse(opinions=_packed(opinions))

    def share_listening(self, request: pb.ShareListeningRequest) -> pb.ShareListeningResponse:
        with closing(MODEL_FILE.open(self._model_file)) as connection:
            stages = models.read_listening(connection, request.version)
        return ParseDict({"stages": stages}, pb.ShareListeningResponse())

    def _begin(self, request: pb.LearnRequest) -> Training:
        agents, columns, table, reference = self._rows_to_learn(request)
        learner = TableTrainer(agents, columns, table, lambda job: self._trainer()(job))
        return Training(learner, request.version, len(request.ids), reference)

    def _begin_hidden(self, request: pb.SumLabelsRequest) -> HiddenRun:
        from wocbots.learners.additive.party_side import HiddenTraining  # which loads scipy

        if not self.learns_from_sums:
            raise StateError("A node with --model needs the labels, which only an in-house party is sent.")
        learned, labels = unpack_encrypted(request)
        agents, columns, table, reference = self._rows_to_learn(request)
        external = ProbabilityColumn() if self._fit_external else None
        learner = HiddenTraining(agents, columns, table, learned, labels, self.tagger.secret(), external)
        return HiddenRun(learner, request.version, request.stages, reference, external)

    def _rows_to_learn(
        self, request: pb.LearnRequest | pb.SumLabelsRequest
    ) -> tuple[Sequence[Agent], Sequence[Column], Table, Reference]:
        agents = [without_label(self.agent(name), request.target) for name in request.agents]
        snapshot, ids = self._file.newest(), list(request.ids)
        times = unpack_times(request.times, len(ids))
        agents, columns = snapshot.columns_to_learn(ids, agents, times)
        table, _ = snapshot.look_up(ids, columns, times)
        return (
            agents,
            columns,
            table,
            reference_of(snapshot, columns, None if times is None else float(times.max())),
        )

    def _keep(self, training: Training | HiddenRun, version: str) -> None:
        """On disk before the aggregator hears of it. Earlier models stay, for earlier releases."""
        packed = pack_external(training.external) if training.external else None
        learned = {(name, version): model for name, model in training.learner.models.items()}
        with explained(self._model_file), self._connection:
            for key, model in learned.items():
                models.write_model(self._connection, key, model, packed)
        self._external_keys |= learned.keys() if training.external else set()
        self._file.note_training(training.reference, version)
        self.models = self.models | learned

    def _can_read(self, key: Key, model: Model, is_newest: bool) -> bool:
        """A model that the file no longer fits is not offered. If the newest meets a bad cell, the node stops."""
        try:
            if lost := [each.name for each in model.columns if not self._is_shared(each.name)]:
                reason = f'It reads "{lost[0]}", which the file lacks or this node was told to leave out.'
            else:
                self._file.snapshot.read_as(model.columns)
                return True
        except InputError as error:
            if is_newest:
                raise
            reason = str(error)
        log.warning("model not offered", extra={"agent": key[0], "version": key[1], "reason": reason})
        return False

    def _is_shared(self, column: str) -> bool:
        header = match_column(self._file.snapshot.frame, column)
        return header is not None and header not in self._withheld

    def _load_or_withdraw(self, key: Key) -> None:
        """The node starts all the same, so that it can be trained again."""
        try:
            self._external(key)
        except StateError as error:
            self.models.pop(key, None)
            reason = f"{error} ({error.__cause__!r})"
            log.warning("model not offered", extra={"agent": key[0], "version": key[1], "reason": reason})

    def _load_external(self, key: Key) -> ExternalModel:
        with closing(MODEL_FILE.open(self._model_file)) as connection:
            return unpack_external(models.read_external(connection, key))


def _packed(opinions: Mapping[str, Floats]) -> list[pb.Opinion]:
    return [pb.Opinion(author=name, values=pack(each)) for name, each in opinions.items()]
