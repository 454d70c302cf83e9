"""What the aggregator has learned about each agent from opinions and outcomes.

The fields of a `Record` are described in protos/wocbots/v1/crowd.proto.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from wocbots.crowd.pooling.last_stage import LastStage
from wocbots.crowd.pooling.pool import Pool
from wocbots.data.arrays import Bools, Floats, Ints
from wocbots.errors import InputError
from wocbots.targets.binary import YES_OR_NO
from wocbots.targets.target import Target, Values

OUTCOMES_FOR_A_RECORD = 5


@dataclass(frozen=True)
class Record:
    """Scores on rows held out of training, then a count of how the agent has done since."""

    accuracy: float
    precision: float
    recall: float
    trust: float
    outcomes: int = 0
    right: int = 0
    suspended: str = ""

    @property
    def prior_accuracy(self) -> float:
        return self.right / self.outcomes if self.outcomes >= OUTCOMES_FOR_A_RECORD else self.accuracy

    @property
    def prior_performance(self) -> float:
        """Return the agent's past performance, from 0.7 to 1.3, where 1 is average."""
        return 1 + 0.6 * (self.prior_accuracy - 0.5) if self.outcomes >= OUTCOMES_FOR_A_RECORD else 1.0


@dataclass(frozen=True)
class ConfidenceWeights:
    accuracy: float = 0.3
    precision: float = 0.5
    recall: float = 0.2

    def __post_init__(self) -> None:
        weights = self.accuracy, self.precision, self.recall
        if not (min(weights) >= 0 and abs(sum(weights) - 1) < 1e-6):
            raise InputError("The confidence weights can't be negative, and must add up to 1.")


@dataclass(frozen=True)
class Advice:
    """How often one agent has heard another's opinion on a row with an outcome, and how often it was right."""

    heard: int = 0
    right: int = 0


@dataclass(frozen=True)
class Trust:
    records: Mapping[str, Record]
    pool: Pool | None = None  # under the default rules
    advice: Mapping[str, Mapping[str, Advice]] = field(default_factory=dict)  # paper rules: listener, speaker
    last_stage: LastStage | None = None  # on top of the pool, where training found that one helps

    @property
    def suspended(self) -> dict[str, str]:
        return {name: record.suspended for name, record in self.records.items() if record.suspended}


def first_record(
    opinions: Floats, labels: Values, weights: Floats | None = None, target: Target = YES_OR_NO
) -> Record:
    """Return an agent's record from its holdout first opinions. Trust starts at its precision (Table 2).

    Precision and recall are of the positive label, or a mean over several classes.
    """
    spoke, said, true = _said_and_true(opinions, labels, target)
    if not spoke.any():
        return Record(accuracy=0.5, precision=0.5, recall=0.5, trust=0.5)
    weights = np.ones(len(said)) if weights is None else weights[spoke]
    classes = np.arange(max(target.outputs, 2))[-target.outputs :, None]
    hits = ((said == classes) & (true == classes)) @ weights
    precision, recall = (
        float(np.mean(hits / np.maximum((each == classes) @ weights, 1e-300))) for each in (said, true)
    )
    return Record(float(np.average(said == true, weights=weights)), precision, recall, trust=precision)


def count_right(opinions: Floats, labels: Values, target: Target = YES_OR_NO) -> tuple[int, int]:
    """Return how many rows had an opinion or belief, and on how many it took the right side."""
    _, said, true = _said_and_true(opinions.astype(np.float64), labels, target)
    return len(said), int(np.sum(said == true))


def _said_and_true(opinions: Floats, labels: Values, target: Target) -> tuple[Bools, Ints, Ints]:
    """Return which rows had an opinion and, for those, the class that it favoured and the true one."""
    spoke = ~np.isnan(np.atleast_2d(opinions)[0])
    said, _ = target.decision_of(opinions[..., spoke])
    true, _ = target.decision(*target.figures(target.encode(labels[spoke])))
    return spoke, said, true
