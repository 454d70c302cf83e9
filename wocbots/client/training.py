"""Making a training's plan from a table and the options of `Client.train`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypedDict

import pandas as pd

from wocbots.aggregator.train.plan import TrainingPlan
from wocbots.crowd import limits
from wocbots.crowd.answers import TrainingColumns
from wocbots.crowd.crowd import Settings
from wocbots.crowd.explain.notes import listed
from wocbots.crowd.pushes import read_wordings
from wocbots.data.columns.column import Column
from wocbots.data.columns.constraints import PROTECTED, on_columns, stated_constraints
from wocbots.data.columns.inference import choose_columns
from wocbots.data.columns.parsing import parse
from wocbots.data.headers import find_column, match_column
from wocbots.data.labels.rows import LabelledRows
from wocbots.data.spelling import fold
from wocbots.errors import InputError
from wocbots.targets.reading import labelled_rows


class TrainKeywords(TypedDict, total=False):
    """What `train` takes beside the rows, their label and their id. Some are as in the gRPC API's TrainRequest.

    `task`, `exposure`, `range`, `group`, `time` and `weight` are the live release's unless they are given.
    Give "" to drop one of those columns.
    """

    task: str | None  # The task: "binary", "multiclass", "regression", "poisson" or "tweedie".
    exposure: str | None  # The column that holds the time at risk of each count or amount.
    range: tuple[float, float] | None  # The least and the greatest number that agents learn from.
    group: str | None  # The column of groups. No group is both learned from and scored on.
    time: str | None  # The column of dates. The scores are then from the latest rows.
    weight: str | None  # The column that says how much each row counts.
    own: Sequence[str]  # The columns that will come with each request, for the aggregator's own agent.
    everyone: bool
    candidate: bool
    settings: Settings | None
    threshold: float | None
    costs: tuple[float, float] | None
    reasons: Mapping[str, object] | None  # The words that reasons use for each `own` column.
    epsilon: float | None
    # The direction of some `own` or parties' columns: "increasing" or "decreasing". Later trainings keep these.
    monotonic: Mapping[str, str] | None
    protected: Sequence[str]  # The columns that no agent may read, now or in later trainings.
    unconstrained: Sequence[str]  # The columns that are no longer to be monotonic or protected.


@dataclass(frozen=True)
class TrainOptions:
    task: str | None = None
    exposure: str | None = None
    range: tuple[float, float] | None = None
    group: str | None = None
    time: str | None = None
    weight: str | None = None
    own: Sequence[str] = ()
    everyone: bool = False
    candidate: bool = False
    settings: Settings | None = None
    threshold: float | None = None
    costs: tuple[float, float] | None = None
    reasons: Mapping[str, object] | None = None
    epsilon: float | None = None
    monotonic: Mapping[str, str] | None = None
    protected: Sequence[str] = ()
    unconstrained: Sequence[str] = ()

    def rows(
        self, frame: pd.DataFrame, target: str, positive: str | None, id_column: str, live: TrainingColumns
    ) -> LabelledRows:
        """Return the rows that have a label, read for the task that is given or kept."""
        task, exposure, span = self.task, self.exposure, tuple(self.range or ())
        if (kept := live.labels) and fold(kept.target) == fold(target) and task in (None, kept.task):
            task = kept.task
            exposure = kept.exposure if exposure is None else exposure
            span = span or kept.range
        return labelled_rows(frame, target, positive, id_column, task, exposure or None, span)

    def plan(self, rows: LabelledRows, live: TrainingColumns) -> tuple[TrainingPlan, list[str]]:
        """Return the plan for these rows, and notes on how they were read."""
        frame, retrains = rows.frame, self.everyone or self.candidate or not live.labels
        own = [self.own] if isinstance(self.own, str) else self.own
        constraints = stated_constraints((self.monotonic or {}).items(), self.protected, self.unconstrained)
        kept = [name for name in live.own if on_columns(constraints, [name]).get(name) != PROTECTED]
        if retrains and not own and all(match_column(frame, name) for name in kept):
            own = kept
        unread = list(on_columns(constraints, frame.columns))
        # A newcomer learns from the crowd's stored rows, so it needs these columns only to tell rows apart.
        needed = retrains or len(set(rows.ids)) < len(frame)
        rows = rows.sampled_by(
            _given_or_kept(rows, "--group", self.group, live.group, needed),
            _given_or_kept(rows, "--time", self.time, live.time, needed),
            _given_or_kept(rows, "--weight", self.weight, live.weight, retrains),
        )
        rows.require_distinct()
        limits.require_few_enough_to_train(len(rows.ids))
        columns, notes = _own_columns(rows, own, [*live.own, *unread])
        plan = TrainingPlan(
            rows.ids,
            rows.values,
            rows.labels,
            rows.id_column,
            rows.sampling,
            columns,
            parse(rows.frame, columns),
            everyone=self.everyone,
            candidate=self.candidate,
            settings=self.settings,
            threshold=self.threshold,
            costs=self.costs,
            wordings=read_wordings(self.reasons, frame.columns.tolist(), "`reasons`") if self.reasons else {},
            epsilon=self.epsilon,
            constraints=constraints,
            unread_columns=unread,
        )
        return plan, [*rows.notes, *notes]


def _given_or_kept(rows: LabelledRows, flag: str, given: str | None, kept: str, needed: bool) -> str | None:
    """Return the column that was given, or else the one that the live release was trained with."""
    if given is not None or not kept:
        return given or None
    if (header := match_column(rows.frame, kept)) is None and needed:
        raise InputError(
            f'The crowd was trained with {flag} "{kept}", and {rows.source} has no such column. '
            f'Add it, name another with {flag}, or train without one by giving {flag} "".'
        )
    return header


def _own_columns(
    rows: LabelledRows, names: Sequence[str], already_read: Sequence[str]
) -> tuple[Sequence[Column], list[str]]:
    """Return the columns of these names, with notes on how they are read and on the columns that go unused."""
    reserved = rows.labels.target, rows.id_column, *rows.sampling.columns
    headers = list(dict.fromkeys(find_column(rows.frame, each) for each in names))
    for header in set(headers).intersection(reserved):
        raise InputError(
            f'"{header}" is the label, the id, or the group, time, weight or exposure, so no agent may read it. '
            "Leave it out of --own."
        )
    columns = choose_columns(rows.frame, headers, keep_all=True)[0] if headers else []
    notes = [f'"{column.name}" is read from each request, as a {column.reading}.' for column in columns]
    if unused := [name for name in rows.frame.columns if name not in (*reserved, *headers, *already_read)]:
        notes.append(
            f"No agent learns from {listed(unused)} in {rows.source}. "
            "To use a column that will come with each request, name it with --own."
        )
    return columns, notes
