"""Asking a crowd about rows whose labels are known, and scoring its verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from wocbots.client.base import CrowdSource
from wocbots.crowd.answers import Scores, Status
from wocbots.crowd.tally import LEVELS
from wocbots.tables.arrays import Floats
from wocbots.tables.labelled import LabelledRows
from wocbots.training.scores import score


@dataclass(frozen=True)
class Level:
    confidence: str
    share: float  # of all rows
    accuracy: float


@dataclass(frozen=True)
class Evaluation:
    rows: LabelledRows
    without: Sequence[str]
    threshold: float
    base_rate: float  # of training, which stands in for a missing verdict
    scores: Scores
    levels: list[Level]  # those that some row had
    verdicts: pd.DataFrame
    status: Status  # of the release that was asked

    @property
    def release(self) -> int:
        return self.status.trust_version

    @property
    def away(self) -> list[str]:
        return [each.name for each in self.status.members if each.state == "awaited"]

    @property
    def as_scored(self) -> Floats:
        return np.where(np.isnan(self.probability), self.base_rate, self.probability)

    @property
    def probability(self) -> Floats:
        return self.verdicts["probability"].to_numpy()


def evaluate(
    source: CrowdSource,
    rows: LabelledRows,
    without: Sequence[str] = (),
    threshold: float = 0.5,
    release: int = 0,
) -> Evaluation:
    """Of that release, or else the live one."""
    id_column = rows.id_column or None
    verdicts = source.predict(
        rows.frame,
        without=without,
        id_column=id_column,
        threshold=threshold,
        what_if=True,
        release=release or None,
    )
    probability = verdicts["probability"].to_numpy()
    right = (probability >= threshold) == rows.positive
    given = {name: (verdicts["confidence"] == name).to_numpy() & ~np.isnan(probability) for name in LEVELS}
    levels = [
        Level(name, float(has.mean()), float(right[has].mean())) for name, has in given.items() if has.any()
    ]
    base_rate = source.describe((), release).base_rate
    scores = score(probability, rows.positive, base_rate, threshold)
    return Evaluation(rows, without, threshold, base_rate, scores, levels, verdicts, source.status(release))
