"""The tasks, by the names that `--task` takes."""

from collections.abc import Mapping, Sequence
from typing import Any

from wocbots.data.columns.column import Labels
from wocbots.errors import InputError, did_you_mean
from wocbots.targets.binary import Binary
from wocbots.targets.multiclass import Multiclass
from wocbots.targets.poisson import Poisson
from wocbots.targets.regression import Regression
from wocbots.targets.target import Target
from wocbots.targets.tweedie import Tweedie

_LISTED: tuple[type[Target], ...] = (Binary, Multiclass, Regression, Poisson, Tweedie)
TASKS = {each.task: each for each in _LISTED}
MOST_OUTPUTS = max(each.most_classes for each in _LISTED)


def task_named(name: str) -> type[Target]:
    if name not in TASKS:
        raise InputError(f'There is no task "{name}". {did_you_mean(str(name), TASKS)}')
    return TASKS[name]


def target_for(labels: Labels) -> Target:
    """Return the target of these labels. It can spell verdicts out, but must be `fitted` before it makes any."""
    return task_named(labels.task).of(labels)


def labels_among(target: str, classes: Sequence[str]) -> Labels:
    """Return the labels of a column that has these classes. Of two, the second is the positive one."""
    if not 2 <= len(classes) <= MOST_OUTPUTS:
        count = "1 class" if len(classes) == 1 else f"{len(classes):,} classes"
        raise InputError(f'"{target}" has {count}, and a crowd takes from 2 to {MOST_OUTPUTS}.')
    if len(classes) == 2:
        return Labels(target, classes[0], classes[1])
    return Labels(target, task=Multiclass.task, classes=tuple(classes))


def to_fields(target: Target) -> dict[str, Any]:
    """Return a target as it is stored and sent."""
    return {"task": target.task, **vars(target)}


def from_fields(fields: Mapping[str, Any]) -> Target:
    outputs, centre, spread = int(fields["outputs"]), float(fields["centre"]), float(fields["spread"])
    if not (1 <= outputs <= MOST_OUTPUTS and spread > 0):
        raise InputError(f"A target has from 1 to {MOST_OUTPUTS} outputs, and a spread above 0.")
    return task_named(fields["task"])(outputs, centre, spread)
