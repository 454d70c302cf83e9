"""The scale on which parties learn labels that are numbers: a range, and the labels' mean and deviation within it.

It is found once, from noisy counts and sums over one row of each person, and then kept in the ledger.

Later trainings keep that scale even if the labels drift, since the stored answers depend on it. Another --range makes
every label be summed, and paid for, again.
"""

import json
from dataclasses import astuple, dataclass, replace
from math import asinh, ceil, sqrt
from typing import Self

import numpy as np

from wocbots.data.arrays import Floats, Ints
from wocbots.privacy.budget import deviation_for
from wocbots.privacy.noise import Noise
from wocbots.targets.fractions import Fractions, fractions_of

FOR_THE_RANGE, FOR_THE_MOMENTS = 0.08, 0.02  # of a training's budget
# The search halves a span that is logarithmic between these sizes, on either side of 0.
SMALLEST, LARGEST, HALVINGS = 1e-6, 1e15, 22
BEYOND = 3.5  # labels that are left beyond each end, in deviations of the noise, so that it seldom misleads
MOST_BEYOND = 1 / 4  # of the people


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    centre: float = 0.5  # these two are fractions of the range
    spread: float = 0.5

    @classmethod
    def unpacked(cls, packed: bytes) -> Self:
        return cls(*json.loads(packed))

    def packed(self) -> bytes:
        return json.dumps(astuple(self)).encode()

    def levels_of(self, values: Floats, fractions: Fractions) -> Ints:
        within = (values.clip(self.low, self.high) - self.low) / (self.high - self.low)
        return np.rint(fractions.levels * within).astype(np.int8)

    def applied_to(self, fractions: Fractions) -> Fractions:
        return fractions_of(replace(fractions.target, centre=self.centre, spread=self.spread))


def share_for_scale(given: tuple[float, ...]) -> float:
    """Return the part of a training's budget that finding a scale takes, with this range or with none."""
    return FOR_THE_MOMENTS + (0 if given else FOR_THE_RANGE)


def fewest_to_find_range(fractions: Fractions, rho: float) -> int:
    """Return how many people it takes to find a range, in a training whose budget is `rho`."""
    return ceil(BEYOND * _search_deviation(fractions, rho) / MOST_BEYOND)


def find_scale(
    values: Floats, given: tuple[float, ...], fractions: Fractions, rho: float, noise: Noise
) -> Scale:
    """Return the scale of these labels, one for each person. It costs each `share_for_scale` of `rho`."""
    low, high = given or _range(values, fractions, rho, noise)
    low = 0 if fractions.starts_at_zero else low
    scale = Scale(low, max(high, low + SMALLEST * max(abs(low), 1)))
    top, deviation = fractions.levels**2, deviation_for(FOR_THE_MOMENTS * rho / 2, 1)
    within = scale.levels_of(values, fractions) / fractions.levels

    def mean(parts: Floats) -> float:
        """Return the mean of numbers from 0 to 1, kept as far from both as it is uncertain."""
        total = noise(np.rint(top * parts).astype(np.int64).sum(keepdims=True), top * deviation)[0] / top
        people = max(len(parts), 1)
        margin = np.clip(deviation / people, 1e-4, 0.5)
        return float(np.clip(total / people, margin, 1 - margin))

    centre = mean(within)
    furthest = max(centre, 1 - centre) ** 2
    variance = furthest * mean(np.square(within - centre) / furthest)
    return replace(scale, centre=centre, spread=sqrt(min(variance, centre * (1 - centre))))


def _range(values: Floats, fractions: Fractions, rho: float, noise: Noise) -> tuple[float, float]:
    """Search for both ends by bisection, with a noisy count of the labels beyond each guess."""
    deviation, span = _search_deviation(fractions, rho), asinh(LARGEST / SMALLEST)
    signed = np.array([values] if fractions.starts_at_zero else [-values, values])
    inner, outer = np.full(len(signed), -span), np.full(len(signed), span)
    for _ in range(HALVINGS):
        middle = (inner + outer) / 2
        beyond = noise((signed > SMALLEST * np.sinh(middle)[:, None]).sum(axis=1), deviation)
        inner, outer = np.where(beyond > BEYOND * deviation, [middle, outer], [inner, middle])
    ends = (SMALLEST * np.sinh(outer)).tolist()
    return -ends[0], ends[-1]


def _search_deviation(fractions: Fractions, rho: float) -> float:
    return deviation_for(FOR_THE_RANGE * rho / HALVINGS, 1 if fractions.starts_at_zero else sqrt(2))
