"""Any number, under squared error. A score counts standard deviations from the mean label."""

from typing import Any

import numpy as np

from wocbots.data.arrays import Floats
from wocbots.targets.numbers import Numbers
from wocbots.targets.scales import AddedAmounts, Line, Scale, decimals_for
from wocbots.targets.target import NUMPY, Details, Functions, PerOutput, Values


class Regression(Numbers):
    task = "regression"

    def encode(self, values: Values) -> Floats:
        return (values - self.centre) / self.spread

    def decode(self, means: Floats) -> Floats:
        return self.centre + self.spread * means

    def mean(self, scores: PerOutput) -> Floats:
        return np.asarray(scores, np.float64)

    def link(self, means: PerOutput, margin: float = 1e-6) -> Floats:
        return np.asarray(means, np.float64)

    def loss(self, scores: Floats, encoded: Floats) -> Floats:
        return scores * (scores / 2 - encoded)

    def gradient(self, scores: Any, encoded: Any, functions: Functions = NUMPY) -> Any:
        return scores - encoded

    def curvature(self, scores: Floats) -> Floats:
        return np.ones(np.shape(scores))

    @property
    def scale(self) -> Scale:
        return AddedAmounts(decimals_for(self.spread))

    def line(self, scores: Floats, exposures: Floats | float = 1.0) -> Line:
        return Line(self.spread, np.full(len(scores), self.centre))

    def deviance(self, figure: Floats, details: Details, values: Values) -> Floats:
        return np.square(values - figure)
