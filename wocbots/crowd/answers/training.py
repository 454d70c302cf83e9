"""What a training reports.

The fields of these records are described in protos/wocbots/v1/aggregator.proto.
"""

from dataclasses import dataclass

from wocbots.crowd.answers.budget import BitsSent, LabelBudget
from wocbots.targets.measures import Measures


@dataclass(frozen=True)
class Scores:
    rows: int
    undecided: int
    base_rate: float
    accuracy: float
    majority_accuracy: float
    balanced_accuracy: float
    precision: float
    recall: float
    log_loss: float
    roc_auc: float | None = None
    roc_auc_low: float | None = None
    roc_auc_high: float | None = None


@dataclass(frozen=True)
class Contribution:
    party: str
    rows: int
    adds: float
    adds_low: float | None = None
    adds_high: float | None = None
    outcomes: int = 0


@dataclass(frozen=True)
class TrainingReport:
    rows: int
    trained: tuple[str, ...]
    scores: Scores | None = None
    parties: tuple[Contribution, ...] = ()
    notes: tuple[str, ...] = ()
    release: int = 0
    live: bool = False
    scored_on: str = ""
    threshold: float | None = None
    measures: Measures | None = None
    epsilon: float | None = None
    label_budget: LabelBudget | None = None
    question: str = ""
    bits: tuple[BitsSent, ...] = ()
    left_out: int = 0
