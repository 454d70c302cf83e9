"""What the tasks whose labels are numbers share. A verdict is the expected label, with an interval."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from wocbots.data.arrays import Bools, Floats, Ints
from wocbots.data.cells import Categories
from wocbots.data.columns.column import Labels
from wocbots.targets.scales import Factors, Line, Scale
from wocbots.targets.target import Details, PerOutput, Prediction, Target, Values

LARGEST = 1e100  # so that sums of squares can't overflow
LARGEST_LOG = 30.0  # of a mean, in multiples of the mean label


class Numbers(Target):
    """Labels are scaled so that a score of 0 expects their mean, and no setting depends on their unit."""

    def fitted(self, values: Values, weights: Floats) -> Self:
        centre = float(np.average(values, weights=weights))
        spread = float(np.sqrt(np.average(np.square(values - centre), weights=weights)))
        return replace(self, centre=centre, spread=spread or 1.0)

    def faults(self, values: Floats) -> dict[str, Bools]:
        return {f"a label is a number within {LARGEST:g} of zero": ~(np.abs(values) <= LARGEST)}

    def typed(self, values: Floats) -> Values:
        return values.astype(np.float64)

    @abstractmethod
    def decode(self, means: Floats) -> Floats:
        """Return means in the labels' own unit."""

    def classes(self, values: Values) -> Ints:
        middle = np.median(values)
        return (values > middle if middle < values.max() else values >= middle).astype(np.int8)

    def class_names(self, labels: Labels) -> Sequence[str]:
        return "a low value", "a high value"

    def summary(self, labels: Labels, values: Values) -> str:
        span = f"from {values.min():,.6g} to {values.max():,.6g}"
        return f'"{labels.target}" is read as a number {span}, with a mean of {values.mean():,.6g}.'

    def decision(self, figure: Floats, details: Details) -> tuple[Ints, Floats]:
        """Return whether each number is above the mean label. That is all that an agent's record counts."""
        return (figure >= self.centre).view(np.int8), np.ones(len(figure))

    def figures(self, means: Floats) -> tuple[Floats, Details]:
        """Return the predicted numbers, each as both ends of its interval, which the crowd's errors then widen."""
        numbers = self.decode(means)
        return numbers, (numbers, numbers)

    def columns(
        self, labels: Labels, figure: Floats, details: Details, threshold: float | Floats
    ) -> dict[str, Floats | Categories]:
        return {"prediction": figure, "lower": details[0], "upper": details[1]}

    def prediction(
        self, labels: Labels, figure: float, details: Sequence[float], threshold: float
    ) -> Prediction:
        return Prediction(repr(figure), value=figure, lower=details[0], upper=details[1])

    def is_positive(self, figure: Floats, moved: Floats, threshold: float) -> Bools:
        return moved >= 0

    def measures(self, figure: Floats, details: Details, values: Values, weights: Floats) -> dict[str, float]:
        errors, (lower, upper) = values - figure, details

        def average(each: Floats | Bools) -> float:
            return float(np.average(each, weights=weights))

        found = {
            "mean_absolute_error": average(np.abs(errors)),
            "root_mean_squared_error": average(np.square(errors)) ** 0.5,
            "mean_prediction": average(figure),
            "mean_label": average(values),
        }
        if (lower < upper).any():
            found["interval_coverage"] = average((lower <= values) & (values <= upper))
            found["interval_width"] = average(upper - lower)
        return found


class Amounts(Numbers):
    """Numbers that are never negative. A score is the log of the mean, so the agents' shares multiply."""

    takes_exposure = True

    def fitted(self, values: Values, weights: Floats) -> Self:
        fitted = super().fitted(values, weights)
        return replace(fitted, centre=fitted.centre or 1.0)

    @property
    def dispersion(self) -> float:
        """Return the variance of the encoded labels. The loss is divided by it, to count evidence in nats."""
        return (self.spread / self.centre) ** 2

    def faults(self, values: Floats) -> dict[str, Bools]:
        return super().faults(values) | {f"{self.task} labels can't be negative": values < 0}

    def encode(self, values: Values) -> Floats:
        return values / self.centre

    def decode(self, means: Floats) -> Floats:
        return means * self.centre

    @property
    def scale(self) -> Scale:
        return Factors()

    def line(self, scores: Floats, exposures: Floats | float = 1.0) -> Line:
        return Line(origin=np.log(self.centre * exposures))

    def error_unit(self, figure: Floats) -> Floats:
        return figure

    def mean(self, scores: PerOutput) -> Floats:
        return np.exp(np.clip(scores, -LARGEST_LOG, LARGEST_LOG, dtype=np.float64))

    def link(self, means: PerOutput, margin: float = 1e-6) -> Floats:
        return np.log(np.maximum(means, margin))
