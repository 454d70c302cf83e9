"""A WoC-Bots agent in a player's seat: it learns its own indicator from feedback, and meets the others."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from wocbots.arrays import Floats, sigmoid

WAVES = 3
RIDGE = 2.0
NEWTON_STEPS = 8
FEWEST_OUTCOMES = 5


@dataclass
class TrackRecord:
    """How another seat's shown forecasts have turned out, as yes or no."""

    counts: Floats = field(default_factory=lambda: np.zeros((2, 2)))
    """By [said yes, was yes]."""

    def add(self, forecast: float, outcome: bool) -> None:
        self.counts[int(forecast >= 0.5), int(outcome)] += 1

    @property
    def weight(self) -> float:
        """Confidence times trust times prior performance. Trust is precision, as in the paper's Table 2."""
        counts = self.counts + 1 if self.counts.sum() >= FEWEST_OUTCOMES else np.ones((2, 2))
        accuracy = counts.trace() / counts.sum()
        precision, recall = counts[1, 1] / counts[1].sum(), counts[1, 1] / counts[:, 1].sum()
        confidence = 0.3 * accuracy + 0.5 * precision + 0.2 * recall
        return float(confidence * precision * (1 + 0.6 * (accuracy - 0.5)))


class Learner:
    """In each round call `forecast`, then `revise` if the others are shown, then `learn`.

    Only `learn` changes it, and nothing is random: replaying those calls restores it after a restart.
    `others` has the shape (others,), NaN where missing, with each seat in the same place in every round.
    """

    def __init__(self) -> None:
        self._readings: list[float] = []
        self._outcomes: list[bool] = []
        self._weights: Floats = np.zeros(WAVES + 1)
        self._track_records: defaultdict[int, TrackRecord] = defaultdict(TrackRecord)

    def forecast(self, reading: float) -> float:
        return float(sigmoid(_waves(reading) @ self._weights))

    def revise(self, first: float, others: Floats) -> float:
        """Meet each of the others in turn."""
        forecast = first
        for place in np.flatnonzero(~np.isnan(others)).tolist():
            forecast = _meet(forecast, others[place], self._track_records[place].weight)
        return forecast

    def learn(self, reading: float, outcome: bool, others: Floats | None = None) -> None:
        self._readings.append(reading)
        self._outcomes.append(outcome)
        self._weights = _ridge_logistic(_waves(self._readings), np.array(self._outcomes, np.float64))
        for place, forecast in enumerate(() if others is None else others):
            if not np.isnan(forecast):
                self._track_records[place].add(forecast, outcome)


def _meet(own: float, other: float, weight: float) -> float:
    """Equations 1 to 5, on a probability: the likelier side is the opinion, and its chance the certainty."""
    certainty = max(own, 1 - own)
    influence = (1 - certainty) * weight * max(other, 1 - other)
    agree = (own >= 0.5) == (other >= 0.5)
    certainty = float(np.clip(certainty + (influence if agree else -influence), 0.01, 0.99))
    return certainty if own >= 0.5 else 1 - certainty


def _waves(readings: ArrayLike) -> Floats:
    """Cosines of the reading, (..., WAVES + 1): enough for a slope or for wind's valley."""
    waves: Floats = np.cos(np.pi * np.multiply.outer(readings, np.arange(WAVES + 1)))
    return waves


def _ridge_logistic(inputs: Floats, labels: Floats) -> Floats:
    weights: Floats = np.zeros(inputs.shape[1])
    for _ in range(NEWTON_STEPS):
        chance = sigmoid(inputs @ weights)
        curvature = (inputs.T * chance * (1 - chance)) @ inputs + RIDGE * np.eye(len(weights))
        weights = weights + np.linalg.solve(curvature, inputs.T @ (labels - chance) - RIDGE * weights)
    return weights
