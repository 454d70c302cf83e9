"""Agents that learn side by side from one table: a whole crowd in `fit`, or one party's agents in its node."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from zlib import crc32

import numpy as np

from wocbots.crowd.agent import Agent, ExternalModel, Model, columns_of, sits_out
from wocbots.crowd.network import Layer, Network
from wocbots.tables.arrays import Floats, Ints, logit
from wocbots.tables.cells import Table
from wocbots.tables.columns import Column
from wocbots.training.encoders import encode_for_training, fit_encoder
from wocbots.training.job import Job, NetworkSpec, Schedule, Trainer
from wocbots.training.stage_request import FOLDS, HELD_BACK, StageRequest

HIDDEN = 16
PAPER_EPOCHS = 50

ExternalTrainer = Callable[[Job], ExternalModel]


class TableTrainer:
    def __init__(
        self, agents: Sequence[Agent], columns: Sequence[Column], table: Table, trainer: Trainer
    ) -> None:
        self._agents = agents
        self._columns = {column.name: column for column in columns}
        self._table = table
        self._trainer = trainer
        self.models: dict[str, Model] = {}

    def learn(self, lesson: StageRequest) -> Floats:
        """Train each agent's next network, and give its opinions (agents, rows). Stage 0 starts afresh."""
        if lesson.stage == 0:
            self._prepare(lesson)
        inputs, places = self._inputs, self._places
        if lesson.listening and lesson.heard is not None:
            heard = lesson.listening.inputs(lesson.heard)
            extra = len(inputs) + np.arange(len(heard))
            inputs, places = np.vstack([inputs, heard]), [np.concatenate([own, extra]) for own in places]
        opinions = np.full(self._sits_out.shape, np.nan, np.float32)
        for members in self._batch_mates():
            networks = self._trainer(self._job(lesson, members, inputs, places))
            for member, network in zip(members, networks, strict=True):
                network = network if lesson.stage else _shifted(network, _base(lesson))
                self._keep(self._agents[member].name, network, lesson)
                opinions[member] = _out_of_fold(network.by_fold(inputs[places[member]].T), lesson.folds)
        return np.where(self._sits_out, np.nan, opinions)

    def learn_from_outsider(
        self, lesson: StageRequest, teach: ExternalTrainer
    ) -> tuple[Floats, ExternalModel]:
        """Stage 0 for a lone agent whose first opinions are to come from a model that `teach` makes."""
        self._prepare(lesson)
        external = teach(self._job(lesson, [0], self._inputs, self._places))
        opinions = _out_of_fold(external.by_fold(self._table, self._inputs.T), lesson.folds)
        return np.where(self._sits_out, np.nan, opinions).astype(np.float32), external

    def _prepare(self, lesson: StageRequest) -> None:
        """Fit the encoders and encode the table, leaving each agent with a model that has no networks yet."""
        taught, paper = lesson.folds != HELD_BACK, lesson.rules == "paper"
        encoders = {
            name: fit_encoder(self._table[name][taught], lesson.labels[taught] == 1, lesson.rules)
            for name in columns_of(self._agents)
        }
        encoded = {
            name: encode_for_training(encoder, self._table[name], lesson.labels == 1, lesson.folds)
            for name, encoder in encoders.items()
        }
        owners = np.repeat(np.arange(len(encoded)), [len(each) for each in encoded.values()])
        places = {name: np.flatnonzero(owners == place) for place, name in enumerate(encoded)}
        self._inputs = np.vstack(list(encoded.values()))
        self._places = [np.concatenate([places[name] for name in agent.columns]) for agent in self._agents]
        self._sits_out = np.array(
            [sits_out({n: self._table[n] for n in agent.columns}, paper) for agent in self._agents]
        )
        self.models = {
            agent.name: Model(
                tuple(self._columns[name] for name in agent.columns),
                {name: encoders[name] for name in agent.columns},
                needs_every_cell=paper,
                first=None,
            )
            for agent in self._agents
        }

    def _batch_mates(self) -> list[list[int]]:
        """The agents, by place, in groups whose networks can be trained as one."""
        groups = defaultdict(list)
        for place, agent in enumerate(self._agents):
            groups[max(len(agent.shape.hidden), 1), agent.shape.activation, agent.shape.optimiser].append(
                place
            )
        return list(groups.values())

    def _job(self, lesson: StageRequest, members: list[int], inputs: Floats, places: list[Ints]) -> Job:
        taught = lesson.folds != HELD_BACK
        offsets = np.full(len(taught), _base(lesson)) if lesson.heard is None else lesson.heard[0]
        weights = lesson.weights[taught] / lesson.weights[taught].mean()
        return Job(
            tuple(_network_spec(self._agents[member], places[member], lesson) for member in members),
            _schedule(self._agents[members[0]], lesson, rows=int(taught.sum())),
            inputs.T[taught],
            lesson.labels[taught],
            offsets[taught],
            weights=~self._sits_out[members][:, taught] * weights.astype(np.float32),
            folds=lesson.folds[taught],
            copies=1 if lesson.rules == "paper" else FOLDS[lesson.rules],
        )

    def _keep(self, name: str, network: Network, lesson: StageRequest) -> None:
        model = self.models[name]
        if lesson.listening is None:
            self.models[name] = replace(model, first=network)
        else:
            thoughts, listening = (*model.thoughts, network), (*model.listening, lesson.listening)
            self.models[name] = replace(model, thoughts=thoughts, listening=listening)


def _network_spec(agent: Agent, inputs: Ints, lesson: StageRequest) -> NetworkSpec:
    hidden = agent.shape.hidden or (2 * len(inputs) if lesson.rules == "paper" else HIDDEN,)
    return NetworkSpec(inputs, hidden, seed=crc32(f"{lesson.seed}/{agent.name}/{lesson.stage}".encode()))


def _schedule(agent: Agent, lesson: StageRequest, rows: int) -> Schedule:
    if lesson.rules == "paper":
        optimiser, batch, rate, decay = "adam", max(32, min(rows // 32, 1024)), 0.005, 0.01
        steps = (lesson.epochs or PAPER_EPOCHS) * -(-rows // batch)
    else:
        optimiser, batch, rate, decay = "adamw", 256, 0.01, min(1000 / rows, 3)
        steps = lesson.epochs * -(-rows // batch) or max(100, min(rows // 20, 600), min(rows // 100, 6000))
    optimiser = agent.shape.optimiser or optimiser
    rate *= 5 if optimiser == "sgd" else 1  # its steps are not scaled up to unit size, as Adam's are
    return Schedule(agent.shape.activation, optimiser, steps, batch, rate, decay, lesson.seed + lesson.stage)


def _base(lesson: StageRequest) -> float:
    """The log-odds that first opinions start from, so that weight decay draws them to the base rate."""
    taught = lesson.folds != HELD_BACK
    return float(logit(np.average(lesson.labels[taught], weights=lesson.weights[taught]), margin=1e-4))


def _shifted(network: Network, log_odds: float) -> Network:
    *hidden, last = network.layers
    return replace(network, layers=(*hidden, Layer(last.weights, last.biases + log_odds)))


def _out_of_fold(by_fold: Floats, folds: Ints) -> Floats:
    """Each row's opinion from the copy that didn't learn it, or from all of them if it was held back."""
    opinions: Floats = by_fold.mean(axis=0)
    for fold, copy in enumerate(by_fold):
        opinions[folds == fold] = copy[folds == fold]
    return opinions
