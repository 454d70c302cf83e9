"""The interface of a task. Code outside this package works through it, and never asks which task it has.

An opinion is a *score* on the scale of the task's link: a log-odds, a log or a standardised number.
A *mean* is the label that a score expects, and labels are *encoded* to that same scale.
All three are shaped (rows,) or, for a task with several outputs, (outputs, rows). Other axes come before those.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from wocbots.data.arrays import Bools, Floats, Ints, sigmoid, softmax
from wocbots.data.cells import Categories
from wocbots.data.columns.column import Labels
from wocbots.errors import InputError
from wocbots.targets.scales import Line, Scale

Values = NDArray[Any]  # (rows,) labels: booleans, places among the classes, or numbers
Details = tuple[Floats, ...]  # the figures (rows,) of verdicts beyond their chief one
PerOutput = float | Floats  # one figure, or a column (outputs, 1) of them


class Functions(NamedTuple):
    """What a gradient needs beyond arithmetic. The trainer passes torch's, so each formula is written once."""

    sigmoid: Callable[[Any], Any]
    softmax: Callable[[Any], Any]  # over the outputs
    exp: Callable[[Any], Any]


NUMPY = Functions(sigmoid, softmax, np.exp)


@dataclass(frozen=True)
class Prediction:
    """One row's verdict, spelled out as the proto message Verdict describes. It is empty if there is none."""

    prediction: str = ""
    probability: float | None = None
    probabilities: Mapping[str, float] = field(default_factory=dict)
    value: float | None = None
    lower: float | None = None
    upper: float | None = None


@dataclass(frozen=True)
class Target(ABC):
    """A task, with what it needs to know of the training labels."""

    outputs: int = 1
    centre: float = 0.0  # the mean and standard deviation of labels that are numbers
    spread: float = 1.0

    task: ClassVar[str]
    has_classes: ClassVar[bool] = False  # if so a verdict has a confidence level, and otherwise an interval
    has_threshold: ClassVar[bool] = False  # a verdict is one probability, which a threshold makes a label
    takes_exposure: ClassVar[bool] = False
    most_classes: ClassVar[int] = 0
    needs_intercept: ClassVar[bool] = True  # for pooled opinions to add up to the labels

    @classmethod
    def of(cls, labels: Labels) -> Self:
        """Return the target for these labels, before it has seen any rows."""
        return cls()

    def fitted(self, values: Values, weights: Floats) -> Self:
        """Return the target for these training labels."""
        return self

    @property
    def shape(self) -> tuple[int, ...]:
        """Return the shape of one row's score."""
        return (self.outputs,) if self.outputs > 1 else ()

    def at_stage(self, opinions: Floats, stage: int) -> Floats:
        """Return a view of one stage's scores. The first axis of `opinions` has each output of each stage in turn."""
        return opinions[stage * self.outputs : (stage + 1) * self.outputs] if self.shape else opinions[stage]

    def by_voice(self, opinions: Floats) -> Floats:
        """Return those opinions (stages * outputs, agents, rows) as (stages * agents, ..., rows)."""
        places, agents, rows = opinions.shape
        by_stage = opinions.reshape(places // self.outputs, self.outputs, agents, rows).swapaxes(1, 2)
        return by_stage.reshape(len(by_stage) * agents, *self.shape, rows)

    def indicators(self, flags: Bools | Floats) -> Floats:
        """Return flags (inputs, rows) as evidence (inputs * outputs, ..., rows), with a copy for each output."""
        copies = flags[:, None, None] * np.eye(self.outputs)[..., None]
        return copies.reshape(len(flags) * self.outputs, *self.shape, flags.shape[-1])

    @classmethod
    def stated_threshold(cls, threshold: float) -> float | None:
        """Return a threshold as callers are told it. Every release stores one, but only yes or no uses it."""
        return threshold if cls.has_threshold else None

    def require_yes_or_no(self, what: str) -> None:
        """Refuse something that works only where the answer is yes or no."""
        if not self.has_threshold:
            raise InputError(f"{what} works only for the task binary, and this crowd's task is {self.task}.")

    # Labels

    def faults(self, values: Floats) -> dict[str, Bools]:
        """Return each rule that a label must keep, with the labels that break it."""
        return {}

    @abstractmethod
    def typed(self, values: Floats) -> Values:
        """Return labels that were read or sent as floats in the type that training keeps them in."""

    @abstractmethod
    def encode(self, values: Values) -> Floats:
        """Return the labels on the scale of the means."""

    @abstractmethod
    def classes(self, values: Values) -> Ints:
        """Return the class of each label, from 0. Folds are stratified by it. A number is low or high."""

    def class_names(self, labels: Labels) -> Sequence[str]:
        """Return the words for each of those classes, as they follow "rows with"."""
        return [f'"{name}"' for name in labels.names]

    def sides(self, values: Values) -> Bools:
        """Return the labels as two classes, for the checks that look for leaks and repeated rows."""
        return self.classes(values) > 0

    @abstractmethod
    def summary(self, labels: Labels, values: Values) -> str:
        """Return a sentence on how the labels were read."""

    # The link and the loss

    @abstractmethod
    def mean(self, scores: PerOutput) -> Floats:
        """Return the encoded label that each score expects."""

    @abstractmethod
    def link(self, means: PerOutput, margin: float = 1e-6) -> Floats:
        """Return the scores of these means, kept finite by holding them `margin` away from any limit."""

    @abstractmethod
    def loss(self, scores: Floats, encoded: Floats) -> Floats:
        """Return each row's loss in nats, up to a term of the label alone. It is linear in the label."""

    @abstractmethod
    def gradient(self, scores: Any, encoded: Any, functions: Functions = NUMPY) -> Any:
        """Return the loss's derivative by each score."""

    @abstractmethod
    def curvature(self, scores: Floats) -> Floats:
        """Return the loss's expected second derivative by each score, or a bound that makes Newton's steps safe."""

    def information(self, evidence: Floats, scores: Floats, weights: Floats) -> Floats:
        """Return the loss's curvature (inputs, inputs) by the coefficients of evidence (inputs, ..., rows)."""
        scaled = evidence * np.sqrt(weights * self.curvature(scores))
        return scaled @ scaled.T

    def centred(self, scores: Floats) -> Floats:
        """Return the scores less any part that makes no difference to their means."""
        return scores

    def average(self, encoded: Floats, weights: Floats) -> PerOutput:
        """Return the mean label, which is the answer before any agent speaks."""
        means = np.average(encoded, axis=-1, weights=weights)
        return means[:, None] if self.shape else float(means)

    def base(self, average: PerOutput, margin: float = 1e-6) -> PerOutput:
        """Return the score of the mean label."""
        return self.link(average, margin) if self.shape else float(self.link(average, margin))

    def balance(self, scores: Floats, encoded: Floats, weights: Floats) -> PerOutput:
        """Return what must be added to the scores for their means to add up to the labels."""
        wanted, shift = self.base(self.average(encoded, weights)), 0.0 * scores[..., :1]
        for _ in range(20):
            shift = shift + (step := wanted - self.base(self.average(self.mean(scores + shift), weights)))
            if np.abs(step).max() < 1e-4:
                break
        return shift if self.shape else float(shift[0])

    # The decision

    @abstractmethod
    def figures(self, means: Floats) -> tuple[Floats, Details]:
        """Return each verdict's chief figure (rows,), and the details that its means give."""

    @abstractmethod
    def decision(self, figure: Floats, details: Details) -> tuple[Ints, Floats]:
        """Return the class that each verdict favours, and its chance of being right."""

    def decision_of(self, scores: Floats) -> tuple[Ints, Floats]:
        return self.decision(*self.figures(self.mean(scores)))

    def error_unit(self, figure: Floats) -> Floats:
        """Return the size against which the error of each predicted number is measured."""
        return np.full(figure.shape, self.spread)

    @abstractmethod
    def columns(
        self, labels: Labels, figure: Floats, details: Details, threshold: float | Floats
    ) -> dict[str, Floats | Categories]:
        """Return the columns that `predict` gives, starting with the prediction."""

    @abstractmethod
    def prediction(
        self, labels: Labels, figure: float, details: Sequence[float], threshold: float
    ) -> Prediction:
        """Return one row's verdict. `figure` is not NaN."""

    # Explanations

    @property
    def scale(self) -> Scale:
        """Return how opinions and shares are written."""
        return Scale()

    def line(self, scores: Floats, exposures: Floats | float = 1.0) -> Line:
        """Return the line along which the verdicts with these scores are explained."""
        return Line()

    @abstractmethod
    def is_positive(self, figure: Floats, moved: Floats, threshold: float) -> Bools:
        """Return whether each verdict is toward the positive end of its line, along which its shares `moved` it."""

    # Scores

    @abstractmethod
    def deviance(self, figure: Floats, details: Details, values: Values) -> Floats:
        """Return each verdict's deviance, which is 0 for a perfect one."""

    @abstractmethod
    def measures(self, figure: Floats, details: Details, values: Values, weights: Floats) -> dict[str, float]:
        """Return the scores that suit the task, beside the share of deviance explained."""
