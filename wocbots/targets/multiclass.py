"""One of several classes. A row has a score for each: the log of its probability, less the mean of those logs."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from wocbots.data.arrays import Bools, Floats, Ints, softmax
from wocbots.data.cells import Categories
from wocbots.data.columns.column import Labels
from wocbots.targets.target import NUMPY, Functions, PerOutput, Prediction, Target, Values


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

    def class_names(self, labels: Labels) -> Sequence[str]:
        return [f'"{name}"' for name in labels.names]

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
        return chances * (1 - chances)

    def information(self, evidence: Floats, scores: Floats, weights: Floats) -> Floats:
        chances = softmax(scores)
        scaled = evidence - np.einsum("ior,or->ir", evidence, chances)[:, None]
        scaled *= np.sqrt(weights * chances)
        flat = scaled.reshape(len(evidence), scores.size)
        return flat @ flat.T

    def centred(self, scores: Floats) -> Floats:
        return scores - scores.mean(axis=-2, keepdims=True)

    def calls(self, scores: Floats) -> Ints:
        return scores.argmax(axis=-2)

    def figures(self, means: Floats) -> tuple[Floats, Floats]:
        return means.max(axis=0), means

    def columns(
        self, labels: Labels, figure: Floats, details: Floats, threshold: float | Floats
    ) -> dict[str, Floats | Categories]:
        codes = np.where(np.isnan(figure), -1, details.argmax(axis=0))
        each = {f"probability_{name}": row for name, row in zip(labels.classes, details, strict=True)}
        return {"prediction": Categories(labels.classes, codes), "probability": figure, **each}

    def prediction(self, labels: Labels, figure: float, details: Floats, threshold: float) -> Prediction:
        each = dict(zip(labels.classes, details.tolist(), strict=True))
        return Prediction(labels.classes[details.argmax()], figure, each)

    def deviance(self, figure: Floats, details: Floats, values: Values) -> Floats:
        return -2 * np.log(details[values, np.arange(len(values))].clip(np.finfo(np.float64).eps))

    def measures(self, figure: Floats, details: Floats, values: Values, weights: Floats) -> dict[str, float]:
        right, totals = details.argmax(axis=0) == values, np.bincount(values, weights)
        recalls = np.bincount(values, weights * right)[totals > 0] / totals[totals > 0]
        return {
            "accuracy": float(np.average(right, weights=weights)),
            "balanced_accuracy": float(recalls.mean()),
            "log_loss": float(np.average(self.deviance(figure, details, values), weights=weights)) / 2,
        }
