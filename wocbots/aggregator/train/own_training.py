"""Training an agent of the aggregator's own beside the parties', on columns that came with the labels."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count

import numpy as np
import pandas as pd

from wocbots.crowd.agent import Agent, columns_of, sits_out
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.pooling.out_of_fold import OutOfFold
from wocbots.crowd.rules.registry import rules_of
from wocbots.data.arrays import Floats, Ints
from wocbots.data.cells import Table, take, with_blank_row
from wocbots.data.checks.drift import profiles_of
from wocbots.data.checks.repeats import count_near_repeats
from wocbots.data.columns.column import Column
from wocbots.data.ids.near_misses import near_misses
from wocbots.data.spelling import fold
from wocbots.errors import InputError, StateError
from wocbots.learners.networks.learner import TableTrainer
from wocbots.learners.networks.local_trainer import local_trainer
from wocbots.learners.rethinking import Rethink, Rethinker
from wocbots.learners.stage import StageRequest, StageTrainer
from wocbots.rpc.messages.train_requests import unpack_own, unpack_sampling
from wocbots.training.folds import require_overlap
from wocbots.training.pipeline import Pipeline, Trained, Walker
from wocbots.training.unstated_groups import is_split_at_random, require_no_near_repeats
from wocbots.training.walk import TrainingWalk
from wocbots.v1 import aggregator_pb2 as pb

NAME = "own"


@dataclass(frozen=True)
class OwnNewcomer:
    agent: Agent
    columns: Sequence[Column]
    table: Table  # with a row for each training row


def new_columns(request: pb.TrainRequest, crowd: Crowd | None) -> list[str]:
    """Those of the request that no agent of the crowd reads from requests yet."""
    known = {fold(column.name) for column in crowd.columns} if crowd else set()
    return [column.name for column in request.own_columns if fold(column.name) not in known]


def dropped_columns(request: pb.TrainRequest, live: Crowd) -> list[str]:
    """Notes on what training everyone again would lose. It may not lose all unasked."""
    given = {fold(column.name) for column in request.own_columns}
    dropped = [name for name in columns_of(map(live.agent, live.own)) if fold(name) not in given]
    if dropped and not given:
        raise StateError(
            f"The crowd reads {', '.join(dropped)} from each request. Give them beside the labels, each with --own, "
            f'or first drop the agent "{next(iter(live.own))}" with `wocbots remove`.'
        )
    return [f'The live release reads "{name}" from each request, and this one does not.' for name in dropped]


def own_newcomer(
    request: pb.TrainRequest, crowd: Crowd, rows: OutOfFold, taken: Collection[str]
) -> OwnNewcomer | None:
    """An agent for the request's new columns, if it has any, under a name that is not `taken`."""
    if not (names := new_columns(request, crowd)):
        return None
    columns, table = unpack_own(request)
    table = take(with_blank_row({name: table[name] for name in names}), _places(request, crowd, rows))
    if sits_out(table, rules_of(crowd).recipe.needs_every_cell).all():
        raise InputError(f"There is nothing to learn from {', '.join(names)}: no row has them filled in.")
    if is_split_at_random(rows):
        require_no_near_repeats("the --own columns", count_near_repeats(table), "train --all")
    used = {*taken, *(agent.name for agent in crowd.agents)}
    name = next(each for each in chain([NAME], (f"{NAME}-{n}" for n in count(2))) if each not in used)
    agent = Agent(name, tuple(names), solitary=rules_of(crowd).meets_directly)  # it has no port to be met at
    return OwnNewcomer(agent, [column for column in columns if column.name in names], table)


def _places(request: pb.TrainRequest, crowd: Crowd, rows: OutOfFold) -> Ints:
    """Each training row's place in the request, or -1. The first rows of a crowd are the request's."""
    if not crowd.agents:
        return np.arange(len(rows.ids))
    ids, times = tuple(request.ids), unpack_sampling(request).times
    given, wanted = pd.Index(ids), pd.Index(rows.ids)
    if crowd.time_column and rows.times is not None:
        if times is None:
            raise InputError(
                f"The crowd's rows are dated, so --own needs --time {crowd.time_column.name} too."
            )
        given, wanted = (
            pd.MultiIndex.from_arrays([given, times]),
            pd.MultiIndex.from_arrays([wanted, rows.times]),
        )
    if given.equals(wanted):
        return np.arange(len(ids))
    if not given.is_unique:
        raise InputError("An id has several rows, which can't be matched to those of training. Give --all.")
    places = given.get_indexer(wanted)
    require_overlap("The table with the --own columns", places >= 0, rows, near_misses(ids, rows.ids))
    return places


class OwnStages:
    """Takes the `newcomer`, if there is one, through each stage here, and all others to their nodes."""

    def __init__(
        self, newcomer: OwnNewcomer | None, nodes: StageTrainer, walker: Walker, rethinker: Rethinker
    ) -> None:
        self._agents = [newcomer.agent] if newcomer else []
        self._columns = newcomer.columns if newcomer else []
        self._nodes = nodes
        self._walker = walker
        self._rethinker = rethinker
        self._table = table = newcomer.table if newcomer else {}
        # Torch is loaded at the first job, on the training's thread.
        self._learner = TableTrainer(
            self._agents, self._columns, table, lambda job: local_trainer("cpu")(job)
        )

    def train(
        self,
        crowd: Crowd,
        rows: OutOfFold,
        others: Sequence[Agent],
        progress: Callable[[str], object],
        without: Mapping[str, Floats],
    ) -> Trained:
        profiles = {**crowd.profiles, **profiles_of(self._table, self._columns, rows.score_weights)}
        crowd = replace(crowd, columns=(*crowd.columns, *self._columns), profiles=profiles)
        trained = Pipeline(self._learn, progress, self._walk, self._rethink, without).train(
            crowd, rows, [*self._agents, *others]
        )
        return replace(trained, crowd=replace(trained.crowd, own={**crowd.own, **self._learner.models}))

    def _learn(self, request: StageRequest) -> dict[str, Floats]:
        names = [agent.name for agent in self._agents if agent.name in request.agents]
        return {
            **(self._learner.learn(replace(request, agents=names)) if names else {}),
            **self._nodes(request),
        }

    def _rethink(self, request: Rethink) -> dict[str, Floats]:
        held_back, names = self._learner.held_back(request.folds), self._learner.models.keys() & request.heard
        own = {
            name: held_back.reading(name).second_thought(request.stage, request.heard[name]) for name in names
        }
        return {**own, **self._rethinker(request)}

    def _walk(self, crowd: Crowd, newcomers: Collection[str]) -> TrainingWalk:
        """The aggregator hears everyone, so its own agents need no walk to meet those who accept them."""
        own = {*crowd.own, *(agent.name for agent in self._agents)}
        agents = tuple(replace(each, solitary=True) if each.name in own else each for each in crowd.agents)
        met = self._walker(replace(crowd, agents=agents), newcomers)
        everyone = {agent.name for agent in agents}
        heard = {name: everyone.difference(met.unheard[name]) for name in own.intersection(newcomers)}
        return replace(met, heard=met.heard | heard)
