"""Agents that learn side by side from one table: a whole crowd in `fit`, or one party's agents in its node."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from zlib import crc32

import numpy as np

from wocbots.crowd.agent import Agent, ExternalModel, Model, abstains, columns_of
from wocbots.crowd.models.network import Layer, Network
from wocbots.data.arrays import Bools, Floats, Ints
from wocbots.data.cells import Table
from wocbots.data.columns.column import Column
from wocbots.data.columns.constraints import require_ordered
from wocbots.data.columns.distribution import distribution_of
from wocbots.data.columns.encoding import Encoder, RisingEncoder
from wocbots.data.labels.sampling import numbered
from wocbots.errors import InputError, StateError
from wocbots.learners.encoders import encode_for_training, fit_column_encoder, rising
from wocbots.learners.learner import HELD_BACK, HeldBackRows, StageRequest
from wocbots.learners.networks.job import Job, NetworkSpec, Schedule, Trainer
from wocbots.targets.target import PerOutput

ExternalTrainer = Callable[[Job], ExternalModel]


class NetworkLearner:
    """Fits a network for each agent and stage. A model from `fit_external` gives a lone agent's first opinions.

    If the rows have `ids`, the models keep no category name that only a few of those share.
    """

    sees_labels = True

    def __init__(
        self,
        agents: Sequence[Agent],
        columns: Sequence[Column],
        table: Table,
        trainer: Trainer,
        fit_external: ExternalTrainer | None = None,
        ids: Sequence[str] = (),
    ) -> None:
        self._ids = numbered(ids) if len(ids) else None
        for agent in agents:
            require_ordered(agent.constraints, columns)
        self.agents = agents
        self.columns = columns
        self.table = table
        self._named = {agent.name: agent for agent in agents}
        self._trainer = trainer
        self._fit_external = fit_external
        self.models: dict[str, Model] = {}
        self.external: ExternalModel | None = None

    def learn(self, request: StageRequest) -> dict[str, Floats]:
        """Train the next network of each agent named. Return opinions from copies that didn't learn each row."""
        if request.stage == 0:
            self._prepare(request)
            if self._fit_external:
                (name,) = request.agents
                self.external = self._fit_external(self._job(request, [name], self._inputs, self._places))
                return {name: self._opinions(name, self.external.by_fold(self.table, self._inputs.T))}
        inputs, places = self._inputs, self._places
        if heard := request.heard:
            places = {  # a second thought reads no monotonic column
                name: np.append(places[name][self._directions[name] == 0], len(inputs) + heard.places[name])
                for name in request.agents
            }
            inputs = np.vstack([inputs, heard.inputs])
        opinions = {}
        for names in self._trainable_together(request.agents):
            networks = self._trainer(self._job(request, names, inputs, places))
            for name, network in zip(names, networks, strict=True):
                network = network if request.stage else _shifted(network, self._base)
                self._keep(name, network, request.stage)
                opinions[name] = self._opinions(name, network.by_fold(inputs[places[name]].T))
        return opinions

    def rethink(self, stage: int, heard: Mapping[str, Floats]) -> dict[str, Floats]:
        held_back = HeldBackRows(self.models, self.table, self._labels.folds == HELD_BACK)
        return {name: held_back.reading(name).second_thought(stage, inputs) for name, inputs in heard.items()}

    def _prepare(self, request: StageRequest) -> None:
        """Fit the encoders and encode the table, leaving each agent with a model that has no networks yet."""
        assert request.labels, "a learner that sees labels is given them"
        self._labels = request.labels
        learned, recipe, agents = ~request.held_back, request.recipe, self.agents
        target, folds, weights = request.target, self._labels.folds, self._labels.weights
        labels = self._encoded = target.encode(np.nan_to_num(self._labels.values))
        # First opinions start from the mean label, so that weight decay draws them to it.
        self._base = target.base(target.average(labels[..., learned], weights[learned]), margin=1e-4)
        columns = {column.name: column for column in self.columns}
        encoders = {
            name: fit_column_encoder(
                columns[name].kind,
                self.table[name][learned],
                labels[..., learned],
                recipe.encodes_with_labels,
                weights[learned],
                target,
                None if self._ids is None else self._ids[learned],
            )
            for name in columns_of(agents)
        }
        encoders |= {name: rising(encoders[name]) for agent in agents for name in agent.directions}
        encoded = {
            name: encode_for_training(encoder, self.table[name], labels, folds, weights, target)
            for name, encoder in encoders.items()
        }
        owners = np.repeat(np.arange(len(encoded)), [len(each) for each in encoded.values()])
        places = {name: np.flatnonzero(owners == place) for place, name in enumerate(encoded)}
        self._inputs = np.vstack(list(encoded.values()))
        self._places = {
            agent.name: np.concatenate([places[name] for name in agent.columns]) for agent in agents
        }
        self._directions = {
            agent.name: np.concatenate(
                [_directions(encoders[name], agent.directions.get(name, 0)) for name in agent.columns]
            )
            for agent in agents
        }
        self._abstains = {
            agent.name: abstains({name: self.table[name] for name in agent.columns}, recipe.needs_every_cell)
            for agent in agents
        }
        means = (self._inputs @ (weights := weights * learned) / weights.sum()).astype(np.float32)
        distributions = {
            name: distribution_of(self.table[name], encoder, self._labels.weights)
            for name, encoder in encoders.items()
        }
        self.models = {
            agent.name: Model(
                tuple(columns[name] for name in agent.columns),
                {name: encoders[name] for name in agent.columns},
                recipe.needs_every_cell,
                first=None,
                typical=means[self._places[agent.name]],
                task=target.task,
                constraints=agent.constraints,
                distributions={name: distributions[name] for name in agent.columns},
            )
            for agent in agents
        }

    def _trainable_together(self, names: Sequence[str]) -> list[list[str]]:
        """Return the agents in groups whose networks can be trained as one."""
        groups = defaultdict(list)
        for name in names:
            shape = self._named[name].shape
            groups[max(len(shape.hidden), 1), shape.activation, shape.optimiser].append(name)
        return list(groups.values())

    def _job(
        self, request: StageRequest, names: list[str], inputs: Floats, places: Mapping[str, Ints]
    ) -> Job:
        labels, learned = self._labels, self._labels.folds != HELD_BACK
        offsets = request.heard.pooled if request.heard else np.full(self._encoded.shape, self._base)
        weights = labels.weights[learned] / labels.weights[learned].mean()
        return Job(
            tuple(
                _network_spec(self._named[name], places[name], self._directions[name], request)
                for name in names
            ),
            _schedule(self._named[names[0]], request, labels.weights[learned]),
            inputs.T[learned],
            self._encoded[..., learned],
            offsets[..., learned],
            weights=~np.array([self._abstains[name][learned] for name in names]) * weights.astype(np.float32),
            folds=labels.folds[learned],
            copies=request.recipe.copies,
            target=request.target,
        )

    def _keep(self, name: str, network: Network, stage: int) -> None:
        model = self.models[name]
        if (directions := self._directions[name]).any():
            if stage:
                network = _widened(network, directions != 0)
            elif network.can_go_against(directions):
                raise StateError(
                    f"The trainer did not keep {name} monotonic. Upgrade wocbots on the trainer."
                )
        self.models[name] = (
            replace(model, thoughts=(*model.thoughts, network)) if stage else replace(model, first=network)
        )

    def _opinions(self, name: str, by_fold: Floats) -> Floats:
        """Return each row's opinion from the copy that didn't learn it, or from all of them if it was held back."""
        opinions, folds = by_fold.mean(axis=0), self._labels.folds
        for fold, copy in enumerate(by_fold):
            np.copyto(opinions, copy, where=folds == fold)
        if not (np.isfinite(opinions) | self._abstains[name]).all():  # or it would pass for absent, unscored
            columns = ", ".join(f'"{each}"' for each in self._named[name].columns)
            raise InputError(
                f"{name} gave no finite opinion on some rows of {columns}. Check its settings or its model."
            )
        return np.where(self._abstains[name], np.nan, opinions).astype(np.float32)


def _network_spec(agent: Agent, inputs: Ints, directions: Ints, request: StageRequest) -> NetworkSpec:
    usual = round(request.recipe.hidden * request.target.outputs**0.5)
    hidden = agent.shape.hidden or (usual or 2 * len(inputs),)
    seed = crc32(f"{request.seed}/{agent.name}/{request.stage}".encode())
    is_monotonic = directions.any() and not request.stage
    return NetworkSpec(inputs, hidden, seed, tuple(directions.tolist()) if is_monotonic else ())


def _directions(encoder: Encoder, direction: int) -> Ints:
    """Return the direction of each input of a column. A blank has no place in the order, so its flag has none."""
    directions = np.full(encoder.width, direction)
    if isinstance(encoder, RisingEncoder) and encoder.flags_blanks:
        directions[-1] = 0
    return directions


def _widened(network: Network, unread: Bools) -> Network:
    """Return the network with weights of zero for those of its agent's own inputs that it was not trained on."""
    first, *later = network.layers
    weights = np.insert(first.weights, np.flatnonzero(unread) - np.arange(unread.sum()), 0, axis=1)
    return replace(network, layers=(Layer(weights, first.biases), *later))


def _schedule(agent: Agent, request: StageRequest, weights: Floats) -> Schedule:
    """Return the schedule. The steps follow the rows, and the weight decay the number of cases that they are worth."""
    optimiser, steps, batch, rate, _ = request.recipe.descent(len(weights), request.epochs)
    cases = max(round(weights.sum() * request.target.outputs), 1)  # a row teaches each output
    decay = request.recipe.descent(cases, request.epochs).weight_decay
    optimiser = agent.shape.optimiser or optimiser
    rate *= 5 if optimiser == "sgd" else 1  # its steps are not scaled up to unit size, as Adam's are
    return Schedule(
        agent.shape.activation, optimiser, steps, batch, rate, decay, request.seed + request.stage
    )


def _shifted(network: Network, score: PerOutput) -> Network:
    *hidden, last = network.layers
    return replace(
        network, layers=(*hidden, Layer(last.weights, last.biases + np.ravel(score).astype(np.float32)))
    )
