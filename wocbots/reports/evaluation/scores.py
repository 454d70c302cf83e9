"""Asking a crowd about rows whose labels are known, and scoring its verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from wocbots.client.base import CrowdSource
from wocbots.crowd.answers import Description, Scores, Status
from wocbots.crowd.rules import Unit
from wocbots.crowd.rules.registry import rules_named, unit_named
from wocbots.crowd.tally import LEVELS
from wocbots.data.arrays import Bools, Floats, Ints, probability_loss
from wocbots.data.columns.column import Labels
from wocbots.data.headers import match_column
from wocbots.data.labels.rows import LabelledRows
from wocbots.errors import InputError
from wocbots.reports.evaluation.intervals import Estimate, mean_of, share_of
from wocbots.reports.page import Table
from wocbots.reports.short_names import short_names
from wocbots.training.roc_auc import roc_auc_interval
from wocbots.training.scores import score


@dataclass(frozen=True)
class Level:
    confidence: str
    share: float  # of all rows
    accuracy: float


@dataclass(frozen=True)
class Confusion:
    """How many rows of each label got each verdict."""

    true_positives: int
    misses: int
    undecided_positives: int
    false_alarms: int
    true_negatives: int
    undecided_negatives: int

    def table(self, labels: Labels) -> Table:
        yes, no = short_labels(labels)
        counts = {
            yes: (self.true_positives, self.misses, self.undecided_positives),
            no: (self.false_alarms, self.true_negatives, self.undecided_negatives),
        }
        rows = [[f'were "{label}"', *(f"{each:,}" for each in row)] for label, row in counts.items()]
        return Table(("", f'called "{yes}"', f'called "{no}"', "no verdict"), rows)


@dataclass(frozen=True)
class Evaluation:
    rows: LabelledRows
    without: Sequence[str]
    threshold: float
    base_rate: float  # of training, which stands in for a missing probability
    groups: Ints  # rows that share a number are one piece of evidence
    verdicts: pd.DataFrame
    status: Status  # of the release that was asked

    @property
    def release(self) -> int:
        return self.status.trust_version

    @property
    def away(self) -> list[str]:
        """Return the agents that could not answer. A crowd file has none of its parties' models, so they count."""
        return [
            each.name
            for each in self.status.members
            if each.state == "awaited" or (each.state == "stored" and each.party)
        ]

    @property
    def as_scored(self) -> Floats:
        return np.where(np.isnan(self.probability), self.base_rate, self.probability)

    @property
    def probability(self) -> Floats:
        return self.verdicts["probability"].to_numpy()

    @property
    def unit(self) -> Unit:
        return unit_named(rules_named(self.status.rules).unit)

    @property
    def decided(self) -> Bools:
        return ~np.isnan(self.probability)

    @property
    def called_positive(self) -> Bools:
        return self.probability >= self.threshold

    @property
    def right(self) -> Bools:
        return self.decided & (self.called_positive == self.rows.positive)

    @cached_property
    def scores(self) -> Scores:
        return score(self.probability, self.rows.positive, self.base_rate, self.threshold, groups=self.groups)

    @property
    def levels(self) -> list[Level]:
        """Return the share and accuracy of each confidence level that some row had."""
        given = {name: (self.verdicts["confidence"] == name).to_numpy() & self.decided for name in LEVELS}
        return [
            Level(name, float(has.mean()), float(self.right[has].mean()))
            for name, has in given.items()
            if has.any()
        ]

    @property
    def confusion(self) -> Confusion:
        calls = self.called_positive, self.decided & ~self.called_positive, ~self.decided
        sides = self.rows.positive, ~self.rows.positive
        return Confusion(*(int((side & call).sum()) for side in sides for call in calls))

    @cached_property
    def intervals(self) -> dict[str, tuple[float, float] | None]:
        """Return the 95% interval of each score, or None where the rows are too few."""
        labels, groups = self.rows.positive, self.groups
        low, high = self.scores.roc_auc_low, self.scores.roc_auc_high
        calls = (self.right == labels).astype(float)  # their ROC AUC is the balanced accuracy

        def right_among(rows: Bools | slice) -> tuple[float, float] | None:
            return _ends(share_of(self.right[rows], groups[rows]))

        return {
            "accuracy": right_among(slice(None)),
            "balanced_accuracy": roc_auc_interval(calls, labels, groups=groups),
            "precision": right_among(self.called_positive),
            "recall": right_among(labels),
            "roc_auc": None if low is None or high is None else (low, high),
            "log_loss": _ends(mean_of(probability_loss(self.as_scored, labels), groups)),
        }


def short_labels(labels: Labels) -> tuple[str, str]:
    """Return the positive and the negative label, shortened."""
    short = short_names([labels.positive, labels.negative])
    return short[labels.positive], short[labels.negative]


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
    threshold = description.threshold if threshold is None else threshold
    (verdicts,) = source.predict_batches(
        [rows.frame],
        without=without,
        id_column=id_column,
        threshold=threshold,
        what_if=True,
        release=release or None,
    )
    groups = _groups(rows, description.group_column, rows.id_column, description.id_column)
    return Evaluation(
        rows, without, threshold, description.base_rate, groups, verdicts, source.status(release)
    )


def _require_times(rows: LabelledRows, description: Description) -> None:
    if (column := description.time_column) and not match_column(rows.frame, column.name):
        raise InputError(
            f'{rows.source} has no column "{column.name}". Give each row its date there, or parties would answer '
            "from their latest rows, which may have come after the outcome."
        )


def _groups(rows: LabelledRows, *columns: str) -> Ints:
    """Number the rows by the first of these columns that the table has. Each blank is a group of its own."""
    own = np.arange(len(rows.positive))
    for header in filter(None, (name and match_column(rows.frame, name) for name in columns)):
        codes = pd.factorize(rows.frame[header].replace("", None))[0]
        return np.where(codes < 0, len(own) + own, codes)
    return own


def _ends(found: Estimate | None) -> tuple[float, float] | None:
    return None if found is None else (max(found.low, 0), found.high)
