"""The column to predict: its two labels and which is the positive one, or its classes, or its numbers."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from wocbots.data.arrays import Floats
from wocbots.data.columns.categories import are_flags, blanks_but
from wocbots.data.columns.column import Labels
from wocbots.data.columns.notation.numerals import read_numbers
from wocbots.data.columns.parsing import infer_numbers
from wocbots.data.distinct import Distinct, distinct
from wocbots.data.escaping import restore
from wocbots.data.headers import find_column, source_of
from wocbots.data.spelling import NO, YES, canonical, fold, narrow, truth
from wocbots.errors import InputError, did_you_mean

_SIDES = dict.fromkeys((*YES, "positive", "pos", "+", "+ve"), 1)
_SIDES |= dict.fromkeys((*NO, "negative", "neg", "-", "-ve"), -1)


def find_labels(frame: pd.DataFrame, target: str, positive: str | None = None) -> Labels:
    """Return the column's two labels. Unless the `positive` one is named, it is the later in order."""
    header = str(find_column(frame, target))
    first, second = find_classes(frame, target, most=2)
    labels = Labels(header, first, second)
    if positive is None or _outcome(positive, labels) == 1:
        return labels
    if _outcome(positive, labels) == 0:
        return Labels(header, second, first)
    hint = did_you_mean(positive, labels.names)
    raise InputError(f'Column "{header}" of {source_of(frame)} has no label "{positive}". {hint}')


def find_classes(frame: pd.DataFrame, target: str, most: int) -> tuple[str, ...]:
    """Return the column's labels in order. It must have from two to `most`."""
    header = find_column(frame, target)
    counts = _labels_of(frame[header])
    if not 2 <= len(counts) <= most:
        raise InputError(f'Column "{header}" of {source_of(frame)} {_why_unfit(counts, most)}')
    return tuple(_in_order(list(counts)))


def parse_labels(frame: pd.DataFrame, labels: Labels) -> Floats:
    """Return each label's place among the names, which is 1 for the positive label, or its number. A blank is NaN."""
    header = find_column(frame, labels.target)
    if not labels.names:
        return infer_numbers(frame, header)
    values = distinct(frame[header], blanks=blanks_but(tuple(map(_name, labels.names))))
    outcomes = np.array([_outcome(restore(text), labels) for text in values.texts.tolist()])
    *others, last = (f'"{name}"' for name in labels.names)
    advice = f"but the labels are {', '.join(others)} and {last}. Use one, or empty the cell."
    values.refuse(np.isnan(outcomes), lambda _: advice)
    return values.spread(outcomes, np.nan)


def _outcome(text: str, labels: Labels) -> float:
    """Return a label's place, or NaN. Where the labels are a yes and a no, any yes or no will do, as 1 for True."""
    name, names = _name(text), [_name(each) for each in labels.names]
    if name in names:
        return float(names.index(name))
    sides = [truth(each) for each in names]
    return float(sides.index(truth(name))) if set(sides) == {True, False} and truth(name) in sides else np.nan


def _name(label: str) -> str:
    return canonical(narrow(label))


def _labels_of(cells: "pd.Series[Any]") -> Counter[str]:
    """Count each label's rows. A declared category NA counts if a second label is lacking, and True counts as 1."""
    values = distinct(cells)
    counts = _count(values, _name)
    if len(counts) == 1 and isinstance(cells.dtype, pd.CategoricalDtype):
        return _count(distinct(cells, blanks=("",)), _name)
    if len(counts) > 2 and are_flags(pd.Index(map(_name, counts))):
        return _count(values, lambda label: truth(_name(label)))
    return counts


def _count(values: Distinct, key: Callable[[str], object]) -> Counter[str]:
    """Count each label's rows, under its commonest spelling."""
    rows = values.rows
    texts = [restore(text) for text in values.texts.tolist()]
    spellings: dict[object, str] = {}
    counts: Counter[str] = Counter()
    for code in np.argsort(-rows, kind="stable"):
        counts[spellings.setdefault(key(texts[code]), texts[code])] += int(rows[code])
    return counts


def _in_order(labels: list[str]) -> list[str]:
    """Return the labels by number or by name, with a negative one first and a positive one last."""
    numbers = read_numbers(pd.Index([narrow(label) for label in labels]), ".")
    if not np.isnan(numbers).any():
        return [labels[index] for index in np.argsort(numbers)]
    return sorted(labels, key=lambda label: (_SIDES.get(_name(label), 0), fold(label)))


def _why_unfit(counts: Counter[str], most: int) -> str:
    if not counts:
        return "is all blank. Name the column that holds the outcomes."
    listed = ", ".join(f'"{label[:40]}" ({rows:,})' for label, rows in counts.most_common(5))
    if len(counts) == 1:
        return f"has only one label: {listed}. Training needs rows of both classes."
    found = f"has {len(counts):,} labels: {listed}{' and more' if len(counts) > 5 else ''}."
    if most == 2:
        return (
            f"{found} If it should have two, correct the others. "
            "Otherwise give --task multiclass or, for numbers, --task regression, poisson or tweedie."
        )
    return (
        f"{found} A crowd takes up to {most} classes. "
        "Merge the rare ones or, if they are numbers, give --task regression."
    )
