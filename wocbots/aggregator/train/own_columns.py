"""The columns that come with the labels. An agent learns them as an in-house party's would, but in the aggregator."""

from collections.abc import Collection
from itertools import chain, count

import numpy as np
import pandas as pd

from wocbots.aggregator.train.plan import TrainingPlan
from wocbots.crowd.agent import Agent, abstains, columns_of
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.pooling.out_of_fold import OutOfFold
from wocbots.crowd.rules.registry import rules_of
from wocbots.data.arrays import Ints
from wocbots.data.cells import take, with_blank_row
from wocbots.data.checks.drift import profiles_of
from wocbots.data.checks.repeats import count_near_repeats
from wocbots.data.ids.near_misses import near_misses
from wocbots.data.spelling import fold
from wocbots.errors import InputError, StateError
from wocbots.learners.networks.learner import NetworkLearner
from wocbots.learners.networks.local_trainer import local_trainer
from wocbots.training.folds import require_overlap
from wocbots.training.repeats import is_split_at_random, require_no_near_repeats

NAME = "own"


def new_columns(plan: TrainingPlan, crowd: Crowd | None) -> list[str]:
    """Return those of the plan's columns that no agent of the crowd reads from requests yet."""
    known = {fold(column.name) for column in crowd.schema.columns} if crowd else set()
    return [column.name for column in plan.own_columns if fold(column.name) not in known]


def dropped_columns(plan: TrainingPlan, live: Crowd) -> list[str]:
    """Return notes on what training everyone again would lose. It may not lose all unasked."""
    given = {fold(column.name) for column in plan.own_columns}
    own = [agent for agent in live.agents if agent.in_aggregator]
    dropped = [name for name in columns_of(own) if fold(name) not in given]
    if dropped and not given:
        raise StateError(
            f"The crowd reads {', '.join(dropped)} from each request. Give them beside the labels, each with --own, "
            f'or first drop the agent "{own[0].name}" with `wocbots remove`.'
        )
    return [f'The live release reads "{name}" from each request, and this one does not.' for name in dropped]


def own_learner(
    plan: TrainingPlan, crowd: Crowd, rows: OutOfFold, taken: Collection[str]
) -> NetworkLearner | None:
    """Return a learner for the plan's new columns, if it has any. Its one agent has a name that is not `taken`."""
    if not (names := new_columns(plan, crowd)):
        return None
    table = take(with_blank_row({name: plan.own_cells[name] for name in names}), _places(plan, crowd, rows))
    if abstains(table, rules_of(crowd).recipe.needs_every_cell).all():
        raise InputError(f"There is nothing to learn from {', '.join(names)}: no row has them filled in.")
    if is_split_at_random(rows):
        require_no_near_repeats("the --own columns", count_near_repeats(table), "train --all")
    used = {*taken, *(agent.name for agent in crowd.agents)}
    name = next(each for each in chain([NAME], (f"{NAME}-{n}" for n in count(2))) if each not in used)
    # It has no port to be met at.
    agent = Agent(name, tuple(names), solitary=rules_of(crowd).meets_directly, in_aggregator=True)
    agent = agent.under(crowd.schema.constraints)
    for protected in (each for each in names if each not in agent.columns):
        raise InputError(f'"{protected}" is protected, so no agent may read it. Leave it out of --own.')
    columns = [column for column in plan.own_columns if column.name in names]
    # Torch is loaded at the first job, on the training's thread.
    return NetworkLearner([agent], columns, table, lambda job: local_trainer("cpu")(job), ids=rows.ids)


def _places(plan: TrainingPlan, crowd: Crowd, rows: OutOfFold) -> Ints:
    """Return each training row's place in the plan, or -1. The first rows of a crowd are the plan's."""
    if not crowd.agents:
        return np.arange(len(rows.ids))
    ids, times = tuple(plan.ids), plan.sampling.times
    given, wanted = pd.Index(ids), pd.Index(rows.ids)
    if crowd.schema.time_column and rows.times is not None:
        if times is None:
            raise InputError(
                f"The crowd's rows are dated, so --own needs --time {crowd.schema.time_column.name} too."
            )
        given = pd.MultiIndex.from_arrays([given, times])
        wanted = pd.MultiIndex.from_arrays([wanted, rows.times])
    if given.equals(wanted):
        return np.arange(len(ids))
    if not given.is_unique:
        raise InputError("An id has several rows, which can't be matched to those of training. Give --all.")
    places = given.get_indexer(wanted)
    require_overlap("The table with the --own columns", places >= 0, rows, near_misses(ids, rows.ids))
    return places


def with_own_columns(crowd: Crowd, learner: NetworkLearner, rows: OutOfFold) -> Crowd:
    """Return the trained crowd, which asks clients for the learner's columns too."""
    profiles = {**crowd.schema.profiles, **profiles_of(learner.table, learner.columns, rows.score_weights)}
    return crowd.with_schema(columns=(*crowd.schema.columns, *learner.columns), profiles=profiles)
