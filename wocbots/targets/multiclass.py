"""One of several classes. A row has a score for each: the log of its probability, less the mean of those logs."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from wocbots.data.arrays import Bools, Floats, Ints, softmax
from wocbots.data.cells import Categories
from wocbots.data.columns.column import Labels
from wocbots.targets.scales import Line
from wocbots.targets.target import NUMPY, Details, Functions, PerOutput, Prediction, Target, Values


class Multiclass(Target):
    task = "multiclass"
    has_classes = True
    most_classes = 20

    @classmethod
    def of(cls, labels: Labels) -> Self:
        return cls(len(labels.classes))

    def faults(self, values: Floats) -> dict[str, Bools]:
        return {f"a label is a place among {self.outputs} classes": ~np.isin(values, range(self.outputs))}

    def typed(self, values: Floats) -> Values:
        return values.astype(np.int8)

    def encode(self, values: Values) -> Floats:
        return (values == np.arange(self.outputs)[:, None]).astype(np.float64)

    def classes(self, values: Values) -> Ints:
        return values

    def sides(self, values: Values) -> Bools:
        """Return the later classes against the earlier, cut as near to the middle row as can be."""
        before = np.bincount(values, minlength=self.outputs).cumsum()
        return values > np.abs(before - len(values) / 2).argmin()

    def summary(self, labels: Labels, values: Values) -> str:
        shares = zip(self.class_names(labels), self.encode(values).mean(axis=1), strict=True)
        return f"The classes are {', '.join(f'{name} ({share:.1%})' for name, share in shares)}."

    def mean(self, scores: PerOutput) -> Floats:
        return softmax(scores)

    def link(self, means: PerOutput, margin: float = 1e-6) -> Floats:
        return self.centred(np.log(np.maximum(means, margin)))

    def loss(self, scores: Floats, encoded: Floats) -> Floats:
        below_top = scores - scores.max(axis=-2, keepdims=True)
        return np.log(np.exp(below_top).sum(axis=-2)) - (encoded * below_top).sum(axis=-2)

    def gradient(self, scores: Any, encoded: Any, functions: Functions = NUMPY) -> Any:
        return functions.softmax(scores) - encoded

    def curvature(self, scores: Floats) -> Floats:
        chances = softmax(scores)
        return 2 * chances * (1 - chances)  # since the other classes' scores move too

    def information(self, evidence: Floats, scores: Floats, weights: Floats) -> Floats:
        chances = softmax(scores)
        scaled = evidence - np.einsum("ior,or->ir", evidence, chances)[:, None]
        scaled *= np.sqrt(weights * chances)
        flat = scaled.reshape(len(evidence), scores.size)
        return flat @ flat.T

    def centred(self, scores: Floats) -> Floats:
        return scores - scores.mean(axis=-2, keepdims=True)

    def decision(self, figure: Floats, details: Details) -> tuple[Ints, Floats]:
        return np.argmax(details, axis=0), figure

    def figures(self, means: Floats) -> tuple[Floats, Details]:
        return means.max(axis=0), tuple(means)

    def columns(
        self, labels: Labels, figure: Floats, details: Details, threshold: float | Floats
    ) -> dict[str, Floats | Categories]:
        codes = np.where(np.isnan(figure), -1, np.argmax(details, axis=0))
        each = {f"probability_{name}": row for name, row in zip(labels.classes, details, strict=True)}
        return {"prediction": Categories(labels.classes, codes), "probability": figure, **each}

    def prediction(
        self, labels: Labels, figure: float, details: Sequence[float], threshold: float
    ) -> Prediction:
        each = dict(zip(labels.classes, details, strict=True))
        return Prediction(labels.classes[np.argmax(details)], figure, each)

    def line(self, scores: Floats, exposures: Floats | float = 1.0) -> Line:
        """Return the log-odds of the likeliest class against the runner-up, which are linear in the scores."""
        return Line(compared=np.argsort(-scores, axis=0, kind="stable")[:2])

    def is_positive(self, figure: Floats, moved: Floats, threshold: float) -> Bools:
        return np.ones(len(figure), bool)

    def deviance(self, figure: Floats, details: Details, values: Values) -> Floats:
        return -2 * np.log(np.choose(values, details).clip(np.finfo(np.float64).eps))

    def measures(self, figure: Floats, details: Details, values: Values, weights: Floats) -> dict[str, float]:
        right, totals = np.argmax(details, axis=0) == values, np.bincount(values, weights)
        recalls = np.bincount(values, weights * right)[totals > 0] / totals[totals > 0]
        return {
            "accuracy": float(np.average(right, weights=weights)),
            "balanced_accuracy": float(recalls.mean()),
            "log_loss": float(np.average(self.deviance(figure, details, values), weights=weights)) / 2,
        }
