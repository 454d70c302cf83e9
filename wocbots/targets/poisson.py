"""A count, such as of claims, whose variance grows as its mean does."""

from typing import Any

import numpy as np

from wocbots.data.arrays import Bools, Floats
from wocbots.targets.numbers import LARGEST_LOG, Amounts
from wocbots.targets.target import NUMPY, Details, Functions, Values


class Poisson(Amounts):
    task = "poisson"

    def faults(self, values: Floats) -> dict[str, Bools]:
        whole = "a count is a whole number. For amounts, give --task tweedie, and for rates give --exposure"
        return super().faults(values) | {whole: values % 1 != 0}

    def loss(self, scores: Floats, encoded: Floats) -> Floats:
        return (self.mean(scores) - encoded * scores) / self.dispersion

    def gradient(self, scores: Any, encoded: Any, functions: Functions = NUMPY) -> Any:
        return (functions.exp(scores.clip(-LARGEST_LOG, LARGEST_LOG)) - encoded) / self.dispersion

    def curvature(self, scores: Floats) -> Floats:
        return self.mean(scores) / self.dispersion

    def deviance(self, figure: Floats, details: Details, values: Values) -> Floats:
        return 2 * (values * np.log(np.where(values > 0, values / figure, 1)) - values + figure)
