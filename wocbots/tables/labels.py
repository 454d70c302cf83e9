"""The column to predict: its two labels, and which of them is the positive one."""

from collections import Counter

import numpy as np
import pandas as pd

from wocbots.errors import InputError, did_you_mean
from wocbots.tables.arrays import Floats
from wocbots.tables.columns import Labels
from wocbots.tables.distinct import Distinct, distinct
from wocbots.tables.formulas import restore
from wocbots.tables.headers import find_column, source_of
from wocbots.tables.numerals import read_numbers
from wocbots.tables.spelling import canonical, fold

_YES = {"yes", "y", "true", "t", "positive", "pos", "+", "+ve", "ja", "oui", "si", "sí", "wahr", "vrai"}
_NO = {"no", "n", "false", "f", "negative", "neg", "-", "-ve", "nein", "non", "falsch", "faux"}
_SIDES = dict.fromkeys(_YES, 1) | dict.fromkeys(_NO, -1)


def find_labels(frame: pd.DataFrame, target: str, positive: str | None = None) -> Labels:
    header = find_column(frame, target)
    counts = _count_labels(distinct(frame[header]))
    where = f'Column "{header}" of {source_of(frame)}'
    if len(counts) != 2:
        raise InputError(f"{where} {_why_not_two(counts)}")
    negative, chosen = _in_order(list(counts))
    if positive is None or canonical(positive) == canonical(chosen):
        return Labels(str(header), negative, chosen)
    if canonical(positive) == canonical(negative):
        return Labels(str(header), chosen, negative)
    raise InputError(f'{where} has no label "{positive}". {did_you_mean(positive, counts)}')


def parse_labels(frame: pd.DataFrame, labels: Labels) -> Floats:
    """1 for the positive label, 0 for the negative and NaN for a blank."""
    values = distinct(frame[find_column(frame, labels.target)])
    known = {canonical(labels.negative): 0.0, canonical(labels.positive): 1.0}
    outcomes = np.array([known.get(canonical(restore(text)), np.nan) for text in values.texts.tolist()])
    advice = f'but the labels are "{labels.negative}" and "{labels.positive}". Use one, or empty the cell.'
    values.refuse(np.isnan(outcomes), lambda _: advice)
    return values.spread(outcomes, np.nan)


def _count_labels(values: Distinct) -> Counter[str]:
    """The rows of each label, under its commonest spelling."""
    rows = values.rows
    texts = [restore(text) for text in values.texts.tolist()]
    spellings: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for code in np.argsort(-rows, kind="stable"):
        counts[spellings.setdefault(canonical(texts[code]), texts[code])] += int(rows[code])
    return counts


def _in_order(pair: list[str]) -> list[str]:
    """The negative label, then the positive."""
    numbers = read_numbers(pd.Index(pair), ".")
    if not np.isnan(numbers).any():
        return [pair[index] for index in np.argsort(numbers)]
    return sorted(pair, key=lambda label: (_SIDES.get(canonical(label), 0), fold(label)))


def _why_not_two(counts: Counter[str]) -> str:
    if not counts:
        return "is all blank. Name the column that holds the outcomes."
    listed = ", ".join(f'"{label[:40]}" ({rows:,})' for label, rows in counts.most_common(5))
    if len(counts) == 1:
        return f"has only one label: {listed}. Training needs rows of both classes."
    more = " and more" if len(counts) > 5 else ""
    return f"has {len(counts):,} labels: {listed}{more}. A crowd answers yes or no, so merge them into two."
