"""Training agents from a table that one owner holds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from wocbots.casting import PlannedAgents
from wocbots.crowd import limits
from wocbots.crowd.agent import Model, abstains
from wocbots.crowd.crowd import Crowd, Settings
from wocbots.crowd.pooling.out_of_fold import OutOfFold
from wocbots.data.arrays import Ints
from wocbots.data.cells import Table, take, with_blank_row
from wocbots.data.checks.drift import profiles_of
from wocbots.data.checks.repeats import count_near_repeats
from wocbots.data.columns.parsing import parse
from wocbots.data.headers import match_column, source_of
from wocbots.data.ids.canonical import read_ids
from wocbots.data.ids.fingerprints import fingerprints
from wocbots.data.ids.near_misses import near_misses
from wocbots.data.labels.rows import LabelledRows
from wocbots.data.labels.sampling import Sampling, read_times, require_distinct_rows
from wocbots.errors import InputError
from wocbots.learners.networks.job import Trainer
from wocbots.learners.networks.learner import NetworkLearner
from wocbots.targets.reading import rows_labelled_as
from wocbots.training.constraints import require_keepable
from wocbots.training.folds import assign_folds, require_enough_groups, require_every_class, require_overlap
from wocbots.training.pipeline import Pipeline, Trained, empty_crowd
from wocbots.training.repeats import (
    groups_noticed,
    is_split_at_random,
    require_no_near_repeats,
    with_counts_repeated,
)

MOST_TRIED_ABSENT = 8  # agents, for the intervals' sake. Among more, no one agent is missed much.


@dataclass(frozen=True)
class Fitted:
    trained: Trained
    models: Mapping[str, Model]  # of the agents just trained
    notes: tuple[str, ...] = ()


def require_trainable(rows: LabelledRows) -> None:
    limits.require_few_enough_to_train(len(rows.values))
    if rows.sampling.weights is None:  # or else a row may be many cases
        require_every_class(rows.labels, rows.values)
    rows.require_distinct()
    require_enough_groups(rows.labels, rows.values, rows.sampling)


def fit_crowd(
    rows: LabelledRows,
    planned: PlannedAgents,
    settings: Settings,
    trainer: Trainer,
    progress: Callable[[str], None] = lambda doing: None,
    label_weights: Sequence[float] = (),
) -> Fitted:
    """Fit a crowd to rows that passed `require_trainable`. `label_weights`, one for each class, bear on no score."""
    ids, labels, sampling = rows.ids, rows.values, rows.sampling
    crowd = empty_crowd(settings, rows.labels, rows.id_column, sampling)
    timed = [each for each in [crowd.schema.time_column] if each and each.name in rows.frame]
    crowd = crowd.with_schema(fingerprinted=(*planned.columns, *timed))
    table: Table = parse(rows.frame, planned.columns)
    prints = fingerprints({**table, **parse(rows.frame, timed)}, ids, len(labels))
    # An id is one case, whatever it weighs.
    places, sampling = (
        (None, sampling) if ids else with_counts_repeated(table, crowd.target.sides(labels), sampling)
    )
    if places is not None:
        table, labels, prints = take(table, places), labels[places], prints[places]
    require_every_class(rows.labels, labels)
    notes: tuple[str, ...] = ()
    if sampling.groups is None and len(set(ids)) == len(ids):
        groups, notes = groups_noticed(table, crowd.target.sides(labels))
        sampling = replace(sampling, groups=groups)
    out_of_fold = replace(
        assign_folds(crowd, ids, prints, labels, sampling, label_weights), source_rows=places
    )
    return replace(_train(crowd, out_of_fold, planned, table, trainer, progress), notes=notes)


def add_agents(
    crowd: Crowd,
    out_of_fold: OutOfFold,
    rows: LabelledRows,
    places: Ints,
    planned: PlannedAgents,
    trainer: Trainer,
    progress: Callable[[str], None] = lambda doing: None,
) -> Fitted:
    """Train newcomers on what `training_rows_in` gave. The other agents are not touched."""
    known = {column.name: column for column in crowd.schema.columns}
    planned = replace(planned, columns=[known.get(column.name, column) for column in planned.columns])
    table = parse(rows.frame, planned.columns)
    if is_split_at_random(out_of_fold):
        require_no_near_repeats(rows.source, count_near_repeats(table), "fit")
    return _train(crowd, out_of_fold, planned, take(with_blank_row(table), places), trainer, progress)


def _train(
    crowd: Crowd,
    out_of_fold: OutOfFold,
    planned: PlannedAgents,
    table: Table,
    trainer: Trainer,
    progress: Callable[[str], None],
) -> Fitted:
    crowd = crowd.with_schema(constraints=planned.constraints)
    require_keepable(crowd, planned.agents)
    venue = crowd.settings.venue([*crowd.agents, *planned.agents])
    for agent in planned.agents:
        agent.policies.check_target(agent.name, venue)
        if abstains({name: table[name] for name in agent.columns}, needs_every_cell=False).all():
            raise InputError(
                f'{agent.name} has nothing to learn from: every cell of "{agent.columns[0]}" is blank.'
            )
    learner = NetworkLearner(planned.agents, planned.columns, table, trainer, ids=out_of_fold.ids)
    columns = tuple(dict.fromkeys([*crowd.schema.columns, *planned.columns]))
    profiles = profiles_of(table, planned.columns, out_of_fold.score_weights)
    crowd = crowd.with_schema(columns=columns, profiles={**profiles, **crowd.schema.profiles})
    tries_absences = not crowd.target.has_classes and len(planned.agents) <= MOST_TRIED_ABSENT
    return Fitted(
        Pipeline([learner], progress, measures_parties=tries_absences).train(crowd, out_of_fold),
        learner.models,
    )


def training_rows_in(frame: pd.DataFrame, crowd: Crowd, out_of_fold: OutOfFold) -> tuple[LabelledRows, Ints]:
    """Return the rows of `frame` that the crowd was trained on, and each training row's place among them, or -1."""
    if not out_of_fold.ids:
        return _in_the_same_order(frame, crowd, out_of_fold)
    ids, timed = read_ids(frame, crowd.schema.id_column), crowd.schema.time_column
    given, wanted, sampling = pd.Index(ids), pd.Index(out_of_fold.ids), Sampling()
    if timed and out_of_fold.times is not None and match_column(frame, timed.name):
        sampling = Sampling(time_column=timed, times=(times := read_times(frame, timed)))
        given = pd.MultiIndex.from_arrays([given, times])
        wanted = pd.MultiIndex.from_arrays([wanted, out_of_fold.times])
    advice = f'Give each row its time, in "{timed.name}".' if timed else ""
    require_distinct_rows(ids, sampling, source_of(frame), advice)
    places = given.get_indexer(wanted)
    held = places >= 0
    require_overlap(source_of(frame), held, out_of_fold, near_misses(ids, out_of_fold.ids))
    rows = LabelledRows(
        frame.iloc[places[held]], crowd.labels, out_of_fold.given_labels[held], crowd.schema.id_column
    )
    return rows, np.where(held, held.cumsum() - 1, -1)


def _in_the_same_order(
    frame: pd.DataFrame, crowd: Crowd, out_of_fold: OutOfFold
) -> tuple[LabelledRows, Ints]:
    places = (
        np.arange(len(out_of_fold.labels)) if out_of_fold.source_rows is None else out_of_fold.source_rows
    )
    rows = rows_labelled_as(frame, crowd.labels, None) if match_column(frame, crowd.labels.target) else None
    if (
        rows is None
        or len(rows.values) != places[-1] + 1
        or not np.allclose(rows.values[places], out_of_fold.given_labels, rtol=1e-9, atol=0)
    ):
        raise InputError(
            f"The crowd was fitted without --id, so {source_of(frame)} must hold the same "
            f"{places[-1] + 1:,} rows in the same order, with their labels to check that by."
        )
    return rows, places
