"""An amount that is often zero, such as a year's claims. Its variance grows as its mean to the power 1.5."""

from typing import Any

import numpy as np

from wocbots.data.arrays import Floats
from wocbots.targets.numbers import LARGEST_LOG, Amounts
from wocbots.targets.target import NUMPY, Details, Functions, Values


class Tweedie(Amounts):
    task = "tweedie"

    def loss(self, scores: Floats, encoded: Floats) -> Floats:
        root = np.sqrt(self.mean(scores))
        return 2 * (root + encoded / root) / self.dispersion

    def gradient(self, scores: Any, encoded: Any, functions: Functions = NUMPY) -> Any:
        root = functions.exp(scores.clip(-LARGEST_LOG, LARGEST_LOG) / 2)
        return (root - encoded / root) / self.dispersion

    def curvature(self, scores: Floats) -> Floats:
        return np.sqrt(self.mean(scores)) / self.dispersion

    def deviance(self, figure: Floats, details: Details, values: Values) -> Floats:
        return 4 * np.square(np.sqrt(values) - np.sqrt(figure)) / np.sqrt(figure)
