"""Training agents from a table that one owner holds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from wocbots.casting import PlannedAgents
from wocbots.crowd import limits
from wocbots.crowd.agent import Model, sits_out
from wocbots.crowd.crowd import Crowd, Settings
from wocbots.crowd.out_of_fold import OutOfFold
from wocbots.errors import InputError
from wocbots.tables.arrays import Floats
from wocbots.tables.cells import Table, take, with_blank_row
from wocbots.tables.fingerprints import fingerprints, originals
from wocbots.tables.headers import match_column, source_of
from wocbots.tables.ids import read_ids, require_unique
from wocbots.tables.labelled import LabelledRows, rows_labelled_as
from wocbots.tables.matching import near_misses
from wocbots.tables.parsing import parse
from wocbots.training.folds import assign_folds, require_both_labels, require_overlap
from wocbots.training.job import Trainer
from wocbots.training.pipeline import Pipeline, Trained, empty_crowd
from wocbots.training.table_trainer import TableTrainer


@dataclass(frozen=True)
class Fitted:
    trained: Trained
    models: Mapping[str, Model]  # of the agents just trained


def require_trainable(rows: LabelledRows) -> None:
    limits.require_few_enough_to_train(len(rows.positive))
    require_both_labels(rows.labels, rows.positive)
    require_unique(rows.ids, rows.source)  # a row that is there twice would be both learned and held back


def fit_crowd(
    rows: LabelledRows,
    planned: PlannedAgents,
    settings: Settings,
    trainer: Trainer,
    progress: Callable[[str], None] = lambda doing: None,
    weights: Floats | None = None,
) -> Fitted:
    """For rows that have passed `require_trainable`."""
    ids = rows.ids
    table = parse(rows.frame, planned.columns)
    crowd = replace(empty_crowd(settings, rows.labels, rows.id_column), fingerprinted=tuple(planned.columns))
    prints, copied_from = fingerprints(table, ids, len(rows.positive)), originals(table, rows.positive)
    out_of_fold = assign_folds(crowd, ids, prints, rows.positive, weights, copied_from)
    return _train(crowd, out_of_fold, planned, table, trainer, progress)


def add_agents(
    crowd: Crowd,
    out_of_fold: OutOfFold,
    rows: LabelledRows,
    planned: PlannedAgents,
    trainer: Trainer,
    progress: Callable[[str], None] = lambda doing: None,
) -> Fitted:
    """Train newcomers on what `training_rows_in` gave. The other agents are not touched."""
    known = {column.name: column for column in crowd.columns}
    planned = replace(planned, columns=[known.get(column.name, column) for column in planned.columns])
    places = pd.Index(rows.ids).get_indexer(pd.Index(out_of_fold.ids)) if out_of_fold.ids else slice(-1)
    table = take(with_blank_row(parse(rows.frame, planned.columns)), places)
    return _train(crowd, out_of_fold, planned, table, trainer, progress)


def _train(
    crowd: Crowd,
    out_of_fold: OutOfFold,
    planned: PlannedAgents,
    table: Table,
    trainer: Trainer,
    progress: Callable[[str], None],
) -> Fitted:
    venue = crowd.settings.venue([*crowd.agents, *planned.agents])
    for agent in planned.agents:
        agent.policies.check_target(agent.name, venue)
        if sits_out({name: table[name] for name in agent.columns}, needs_every_cell=False).all():
            raise InputError(
                f'{agent.name} has nothing to learn from: every cell of "{agent.columns[0]}" is blank.'
            )
    learner = TableTrainer(planned.agents, planned.columns, table, trainer)
    crowd = replace(crowd, columns=tuple(dict.fromkeys([*crowd.columns, *planned.columns])))
    return Fitted(Pipeline(learner.learn, progress).train(crowd, out_of_fold, planned.agents), learner.models)


def training_rows_in(frame: pd.DataFrame, crowd: Crowd, out_of_fold: OutOfFold) -> LabelledRows:
    """The rows of `frame` that the crowd was trained on, in training's order and with its labels."""
    if not out_of_fold.ids:
        has_labels = match_column(frame, crowd.labels.target)
        rows = rows_labelled_as(frame, crowd.labels, None) if has_labels else None
        if rows is None or not np.array_equal(rows.positive, out_of_fold.labels):
            raise InputError(
                f"The crowd was fitted without --id, so {source_of(frame)} must hold the same "
                f"{len(out_of_fold.labels):,} rows in the same order, with their labels to check that by."
            )
        return rows
    ids = read_ids(frame, crowd.id_column)
    require_unique(ids, source_of(frame))
    places = pd.Index(ids).get_indexer(pd.Index(out_of_fold.ids))
    held = places >= 0
    require_overlap(source_of(frame), held, out_of_fold, near_misses(ids, out_of_fold.ids))
    return LabelledRows(frame.iloc[places[held]], crowd.labels, out_of_fold.labels[held], crowd.id_column)
