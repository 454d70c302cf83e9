"""What a training reports."""

from dataclasses import dataclass

from wocbots.crowd.answers.budget import BitsSent, LabelBudget
from wocbots.targets.measures import Measures


@dataclass(frozen=True)
class Scores:
    rows: int
    undecided: int  # rows with no verdict, which are scored as the base rate
    base_rate: float  # the share of these rows that is positive
    accuracy: float
    majority_accuracy: float  # of always giving the commoner label
    balanced_accuracy: float
    precision: float
    recall: float
    log_loss: float
    roc_auc: float | None = None  # needs both labels
    roc_auc_low: float | None = None  # its 95% interval, which needs two cases of each label
    roc_auc_high: float | None = None


@dataclass(frozen=True)
class Contribution:
    party: str
    rows: int  # of the training rows, that it had an opinion on
    adds: float  # to the ROC AUC or, for other tasks than binary, to the D²
    adds_low: float | None = None  # its 95% interval, which needs two cases of each label
    adds_high: float | None = None
    outcomes: int = 0  # the stored ones on which it was measured, beside the held-out rows


@dataclass(frozen=True)
class TrainingReport:
    rows: int
    trained: tuple[str, ...]  # the agents that it trained
    scores: Scores | None = None  # on rows that no stage of training saw; only for the task binary
    parties: tuple[Contribution, ...] = ()  # what each party that it trained adds
    notes: tuple[str, ...] = ()
    release: int = 0  # that it made
    live: bool = False  # whether that release went live
    scored_on: str = ""  # which rows the scores are of, in words, unless they were drawn at random
    threshold: float = 0.5  # the release's
    measures: Measures | None = None  # the task's own scores, on those same rows
    epsilon: float | None = None  # that it cost the worst-off person; None if no party learned from sums
    label_budget: LabelBudget | None = None  # the privacy that all trainings have spent
    question: str = ""
    bits: tuple[BitsSent, ...] = ()  # how much each party was told of the labels
    left_out: int = 0  # the people whom the ceiling kept out of the sums
