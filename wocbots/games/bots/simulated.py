"""Simulated players: they learn their indicator gradually and imperfectly, and drift toward the others.

Each player has its own speed of learning, boldness, bias and wrong idea of its indicator's shape. To revise, it moves
20% to 60% of the way to the mean of the others. A player keeps no state, so the same seeds give the same answers.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from wocbots.data.arrays import Floats, sigmoid
from wocbots.games.world import TRAINING_ROUNDS, ideal_log_odds

NOISE = 0.10
CONFIDENCE_BOUND = 0.2
"""How far another forecast may lie from a bounded-confidence player's own and still influence it."""


@dataclass(frozen=True)
class SimulatedPlayer:
    indicator: str
    boldness: float  # multiplies the ideal log-odds
    bias: float
    shape_errors: tuple[float, ...]
    """A wrong idea of the indicator's shape, as the weights of cos(j pi x) for j = 1, 2, 3."""
    learning_rounds: float  # the time constant of learning
    noise: float
    revision_rate: float  # the share of the way that a revision moves toward the others
    confidence_bound: float

    def belief(self, round_number: ArrayLike, reading: ArrayLike) -> Floats:
        """Return the chance of rain before reporting noise. Rounds count from 1; arrays go element by element."""
        learned = 1 - np.exp(-np.asarray(round_number) / self.learning_rounds)
        angle = np.pi * np.asarray(reading)
        shape_error = sum(weight * np.cos(j * angle) for j, weight in enumerate(self.shape_errors, start=1))
        ideal = ideal_log_odds({self.indicator: reading})
        return sigmoid(learned * self.boldness * ideal + self.bias + shape_error)

    def forecast(self, round_number: int, reading: float, rng: np.random.Generator) -> float:
        """Return the first forecast of a round, from 0 to 1."""
        return float(self.forecasts(round_number, reading, rng))

    def forecasts(self, round_numbers: ArrayLike, readings: ArrayLike, rng: np.random.Generator) -> Floats:
        """Return the first forecasts of many rounds at once. Every shape is (rounds,)."""
        return np.clip(rng.normal(self.belief(round_numbers, readings), self.noise), 0, 1)

    def revise(self, first: float, others: Floats) -> float:
        """Return the final forecast, given those shown by the others: shape (others,), NaN where missing.

        A player who missed the first forecast (NaN) takes the others' mean, or NaN if there is none.
        """
        shown = others[~np.isnan(others)]
        if np.isnan(first):
            return float(shown.mean()) if shown.size else first
        near = shown[np.abs(shown - first) <= self.confidence_bound]
        return float(first + self.revision_rate * (near.mean() - first)) if near.size else first


def draw_player(
    indicator: str,
    rng: np.random.Generator,
    *,
    noise: float = NOISE,
    bounded: bool = False,
    training_rounds: int = TRAINING_ROUNDS,
) -> SimulatedPlayer:
    """Return a player with random traits, who learns faster in a shorter game.

    A `bounded` player is influenced only by forecasts near its own.
    """
    return SimulatedPlayer(
        indicator=indicator,
        boldness=float(np.exp(rng.normal(0, 0.3))),
        bias=rng.normal(0, 0.25),
        shape_errors=tuple(rng.normal(0, 0.2, size=3).tolist()),
        learning_rounds=rng.uniform(5, 25) * max(training_rounds, 1) / TRAINING_ROUNDS,
        noise=noise,
        revision_rate=rng.uniform(0.2, 0.6),
        confidence_bound=CONFIDENCE_BOUND if bounded else 1.0,
    )
