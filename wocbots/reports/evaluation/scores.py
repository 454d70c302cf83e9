"""Asking a crowd about rows whose labels are known, to score its verdicts."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from wocbots.client.base import CrowdSource
from wocbots.crowd.answers import Description
from wocbots.data.arrays import Ints
from wocbots.data.headers import match_column
from wocbots.data.labels.rows import LabelledRows
from wocbots.errors import InputError
from wocbots.reports.evaluation.classes import SeveralClasses
from wocbots.reports.evaluation.evaluation import Evaluation
from wocbots.reports.evaluation.numbers import Numbers
from wocbots.reports.evaluation.yes_or_no import YesOrNo
from wocbots.targets.registry import target_for


def evaluate(
    source: CrowdSource,
    rows: LabelledRows,
    without: Sequence[str] = (),
    threshold: float | None = None,
    release: int = 0,
) -> Evaluation:
    """Score a release on labelled rows. Release 0 means the live one."""
    id_column, description = rows.id_column or None, source.describe((), release)
    _require_times(rows, description)
    target = target_for(description.labels)
    kind: type[Evaluation] = SeveralClasses if target.has_classes else Numbers
    if target.has_threshold:
        kind, threshold = YesOrNo, description.threshold if threshold is None else threshold
    (verdicts,) = source.predict_batches(
        [_less_weights(rows, description)],
        without=without,
        id_column=id_column,
        threshold=threshold,
        what_if=True,
        release=release or None,
    )
    groups = _groups(rows, description.group_column, rows.id_column, description.id_column)
    return kind(rows, without, threshold, description.base_rate, groups, verdicts, source.status(release))


def _less_weights(rows: LabelledRows, description: Description) -> pd.DataFrame:
    """Return the rows without a column that holds only their weights, which would draw a note that nobody reads it."""
    read = [each.name for each in (*description.columns, description.time_column) if each]
    needed = filter(None, (*read, description.labels.exposure, rows.id_column, description.id_column))
    if (name := rows.sampling.weight_column) in {"", *(match_column(rows.frame, each) for each in needed)}:
        return rows.frame
    return rows.frame.drop(columns=name)


def _require_times(rows: LabelledRows, description: Description) -> None:
    if (column := description.time_column) and not match_column(rows.frame, column.name):
        raise InputError(
            f'{rows.source} has no column "{column.name}". Give each row its date there, or parties would answer '
            "from their latest rows, which may have come after the outcome."
        )


def _groups(rows: LabelledRows, *columns: str) -> Ints:
    """Number the rows by the first of these columns that the table has. Each blank is a group of its own."""
    own = np.arange(len(rows.values))
    for header in filter(None, (name and match_column(rows.frame, name) for name in columns)):
        codes = pd.factorize(rows.frame[header].replace("", None))[0]
        return np.where(codes < 0, len(own) + own, codes)
    return own
