"""Yes or no. A score is the log-odds of the positive label."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from wocbots.data.arrays import Bools, Floats, Ints, log_loss, logit, probability_loss, sigmoid
from wocbots.data.cells import Categories
from wocbots.data.columns.column import Labels
from wocbots.targets.target import NUMPY, Details, Functions, PerOutput, Prediction, Target, Values


class Binary(Target):
    task = "binary"
    has_classes = has_threshold = True
    most_classes = 2
    needs_intercept = False

    def faults(self, values: Floats) -> dict[str, Bools]:
        return {"a label is 0 or 1": ~np.isin(values, (0, 1))}

    def typed(self, values: Floats) -> Values:
        return values == 1

    def encode(self, values: Values) -> Floats:
        return values.astype(np.float64)

    def classes(self, values: Values) -> Ints:
        return values.astype(np.int8)

    def summary(self, labels: Labels, values: Values) -> str:
        return f'The positive label is "{labels.positive}" ({values.mean():.1%} of rows).'

    def mean(self, scores: PerOutput) -> Floats:
        return sigmoid(scores)

    def link(self, means: PerOutput, margin: float = 1e-6) -> Floats:
        return logit(means, margin)

    def loss(self, scores: Floats, encoded: Floats) -> Floats:
        return log_loss(scores, np.array(False)) - encoded * scores

    def gradient(self, scores: Any, encoded: Any, functions: Functions = NUMPY) -> Any:
        return functions.sigmoid(scores) - encoded

    def curvature(self, scores: Floats) -> Floats:
        chance = sigmoid(scores)
        return chance * (1 - chance)

    def figures(self, means: Floats) -> tuple[Floats, Details]:
        return means, ()

    def decision(self, figure: Floats, details: Details) -> tuple[Ints, Floats]:
        return (figure >= 0.5).view(np.int8), np.maximum(figure, 1 - figure)

    def columns(
        self, labels: Labels, figure: Floats, details: Details, threshold: float | Floats
    ) -> dict[str, Floats | Categories]:
        codes = np.where(np.isnan(figure), -1, figure >= threshold)
        return {"prediction": Categories(labels.names, codes), "probability": figure}

    def prediction(
        self, labels: Labels, figure: float, details: Sequence[float], threshold: float
    ) -> Prediction:
        return Prediction(labels.positive if figure >= threshold else labels.negative, figure)

    def is_positive(self, figure: Floats, moved: Floats, threshold: float) -> Bools:
        return figure >= threshold

    def deviance(self, figure: Floats, details: Details, values: Values) -> Floats:
        return 2 * probability_loss(figure, values)

    def measures(self, figure: Floats, details: Details, values: Values, weights: Floats) -> dict[str, float]:
        return {"log_loss": float(np.average(probability_loss(figure, values), weights=weights))}


YES_OR_NO = Binary()
