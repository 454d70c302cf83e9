"""Each task's labels as fractions from 0 to 1, which is how parties learn them while they stay hidden.

A class has a fraction of 0 or 1 for each output. A number is clipped to a range, and rounded to a *level* within it.
A party fits the fractions by quasi-likelihood with the task's own link, so its opinions are the task's scores.
"""

from dataclasses import dataclass
from math import sqrt
from typing import ClassVar

import numpy as np

from wocbots.data.arrays import Floats, Ints
from wocbots.targets.binary import YES_OR_NO
from wocbots.targets.numbers import Amounts
from wocbots.targets.poisson import Poisson
from wocbots.targets.regression import Regression
from wocbots.targets.target import PerOutput, Target

LEAST_UNEXPLAINED = 0.05  # of the variance of numbers, however much the scores vary
LEVELS_A_KIND = 12


@dataclass(frozen=True)
class Fractions:
    """The fractions of classes. A class's level is its place among them."""

    target: Target

    levels: ClassVar[int] = 1  # the whole number that is encrypted for a fraction of 1
    starts_at_zero: ClassVar[bool] = False  # whether the range must, because the scores multiply

    @property
    def reach(self) -> float:
        """Return how far one changed label can move a row's fractions. A change of class moves two of them."""
        return sqrt(min(self.target.outputs, 2))

    @property
    def unit_free(self) -> Target:
        """Return a target with the same link that holds nothing of the labels, by which such opinions are pooled."""
        return self.target

    def summands(self, levels: Ints) -> Ints:
        """Return the whole numbers (..., rows) that are encrypted."""
        return self.target.encode(levels).astype(np.int64)

    def kinds(self, levels: Ints) -> Ints:
        """Return indicators (kinds, rows) of a few kinds of label. Rows that have none are a kind too."""
        return np.atleast_2d(self.summands(levels))

    def base_rate(self, rates: Floats) -> PerOutput:
        """Return the mean fraction, given the share of the rows that each kind has."""
        return rates[:, None] / rates.sum() if self.target.shape else float(rates[0])

    def expected(self, scores: PerOutput) -> Floats:
        return self.target.mean(scores)

    def scores_of(self, expected: PerOutput) -> Floats:
        return self.target.link(expected)

    def slopes(self, expected: Floats) -> Floats:
        """Return how fast each expected fraction grows with its own score."""
        return expected * (1 - expected)

    def variances(self, expected: Floats) -> Floats:
        """Return how much each row's fraction varies about what is expected of it."""
        return self.slopes(expected)


class NumberFractions(Fractions):
    """The fractions of numbers. The target's centre and spread are fractions of the range too."""

    levels = 60  # which counts of up to 6 divide

    @property
    def unit_free(self) -> Target:
        return Regression()

    def summands(self, levels: Ints) -> Ints:
        return levels.astype(np.int64)

    def kinds(self, levels: Ints) -> Ints:
        """Return each row's kind. The lowest level is a kind of its own, since many labels may be 0."""
        kinds = np.arange(1 + self.levels // LEVELS_A_KIND)[:, None]
        return (np.ceil(levels / LEVELS_A_KIND) == kinds).astype(np.int64)

    def base_rate(self, rates: Floats) -> PerOutput:
        return self.target.centre

    def expected(self, scores: PerOutput) -> Floats:
        return self.target.centre + self.target.spread * self.target.mean(scores)

    def scores_of(self, expected: PerOutput) -> Floats:
        return self.target.link(self.target.encode(np.asarray(expected)))

    def slopes(self, expected: Floats) -> Floats:
        return np.full(expected.shape, self.target.spread)

    def variances(self, expected: Floats) -> Floats:
        """Share out the variance that the scores leave unexplained, in proportion to the slopes."""
        whole, slopes = self.target.spread**2, self.slopes(expected)
        return slopes * float(max(whole - expected.var(), LEAST_UNEXPLAINED * whole) / slopes.mean())


class AmountFractions(NumberFractions):
    starts_at_zero = True

    @property
    def unit_free(self) -> Target:
        return Poisson(centre=1.0)

    def expected(self, scores: PerOutput) -> Floats:
        # The limit keeps a wild row from counting for all.
        return np.minimum(self.target.centre * self.target.mean(scores), 2)

    def slopes(self, expected: Floats) -> Floats:
        return expected


def fractions_of(target: Target) -> Fractions:
    if target.has_classes:
        return Fractions(target)
    return AmountFractions(target) if isinstance(target, Amounts) else NumberFractions(target)


ZERO_OR_ONE = fractions_of(YES_OR_NO)
