"""Reading a table's labels for a task, and refusing those that don't suit it."""

from dataclasses import replace
from math import isfinite

import numpy as np
import pandas as pd

from wocbots.data.columns.column import Labels
from wocbots.data.headers import find_column, wrong_cell
from wocbots.data.labels.rows import LabelledRows
from wocbots.data.labels.sampling import Sampling, read_exposures
from wocbots.data.labels.typed import text_headers
from wocbots.data.labels.values import find_classes, find_labels, parse_labels
from wocbots.errors import InputError
from wocbots.targets.registry import TASKS, target_for, task_named


def labelled_rows(
    frame: pd.DataFrame,
    target: str,
    positive: str | None,
    id_column: str | None,
    task: str | None = None,
    exposure: str | None = None,
    label_range: tuple[float, ...] | None = None,
) -> LabelledRows:
    """Return the rows that have a label in the column `target`. With no `task`, it must hold two labels."""
    frame, kind = text_headers(frame), task_named(task or "binary")
    if kind.has_threshold:
        labels = find_labels(frame, target, positive)
    elif positive is not None:
        raise InputError(f"--positive names one of two labels, so it doesn't suit the task {kind.task}.")
    else:
        classes = find_classes(frame, target, kind.most_classes) if kind.has_classes else ()
        labels = Labels(find_column(frame, target), task=kind.task, classes=classes)
    exposure = "" if exposure is None else find_column(frame, exposure)
    labels = replace(labels, exposure=exposure, range=tuple(label_range or ()))
    require_sound(labels)
    return rows_labelled_as(frame, labels, id_column)


def rows_labelled_as(frame: pd.DataFrame, labels: Labels, id_column: str | None) -> LabelledRows:
    """Return the rows that have one of these labels, with their exposures if the labels have any."""
    values, target = parse_labels(frame, labels), target_for(labels)
    known = ~np.isnan(values)
    frame, values = frame[known], values[known]
    for rule, broken in target.faults(values).items():
        if broken.any():
            cells = frame[find_column(frame, labels.target)]
            raise wrong_cell(cells, int(broken.argmax()), f"{values[broken][0]:.15g}, but {rule}.")
    sampling = Sampling()
    if labels.exposure:
        header = find_column(frame, labels.exposure)
        sampling = Sampling(exposure_column=header, exposures=read_exposures(frame, header))
    header = find_column(frame, id_column) if id_column else ""
    return LabelledRows(frame, labels, target.typed(values), header, int((~known).sum()), sampling)


def require_sound(labels: Labels) -> None:
    """Refuse classes, an exposure or a range that don't suit the labels' task."""
    kind = task_named(labels.task)
    names = set(labels.names)
    if len(names) != len(labels.names) or not min(2, kind.most_classes) <= len(names) <= kind.most_classes:
        raise InputError(
            f"The labels name {len(labels.names)} classes, which the task {kind.task} can't take."
        )
    if labels.exposure and not kind.takes_exposure:
        suited = " or ".join(name for name, each in TASKS.items() if each.takes_exposure)
        raise InputError(f"--exposure is the time at risk of a count or an amount. It needs --task {suited}.")
    if labels.exposure == labels.target != "":
        raise InputError(f'"{labels.target}" is the label, so it can\'t be the exposure too.')
    if labels.range and kind.has_classes:
        raise InputError(f"--range limits labels that are numbers, so it doesn't suit the task {kind.task}.")
    if labels.range:
        low, high = labels.range if len(labels.range) == 2 else (0, 0)
        if not (isfinite(low) and isfinite(high) and low < high):
            raise InputError("A range is two numbers, with the lower first, such as 0:5000.")
