"""The hidden-profile weather world: three indicators, equally telling, of which each player sees one.

The shapes are those of Pescetelli, Reichert and Rutherford (2022); the coefficients are ours.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from wocbots.data.arrays import Bools, Floats, sigmoid
from wocbots.errors import InputError

EFFECTS: dict[str, Callable[[Floats], Floats]] = {
    "humidity": lambda reading: 4 * reading - 2,
    "temperature": lambda reading: 2 - 4 * reading,
    "wind": lambda reading: np.clip(32 * (reading - 0.5) ** 2 - 2.5, -2, 2),
}
INDICATORS = tuple(EFFECTS)
GROUP_SIZES = (5, 3, 2)
TRAINING_ROUNDS = 110
INTERACTION_ROUNDS = 50


@dataclass(frozen=True)
class World:
    """The weather of a whole game, drawn before it starts. Every array has the shape (rounds,)."""

    readings: dict[str, Floats]  # by indicator: what a player is shown, from 0 to 1
    z_scores: dict[str, Floats]  # By indicator: its noisy push toward rain. No player sees it.
    chance: Floats
    rained: Bools


def draw_world(rounds: int, rng: np.random.Generator) -> World:
    readings: dict[str, Floats] = {indicator: rng.uniform(size=rounds) for indicator in INDICATORS}
    z_scores = {
        indicator: _z_scores(effect(readings[indicator]) + rng.normal(size=rounds))
        for indicator, effect in EFFECTS.items()
    }
    chance = sigmoid(sum(z_scores.values()))
    return World(readings, z_scores, chance, rained=rng.uniform(size=rounds) < chance)


def assign_indicators(group_sizes: Sequence[int], rng: np.random.Generator) -> list[str]:
    """Return each seat's indicator. Which indicator goes to which group, and who is in it, are both random."""
    if not 1 <= len(group_sizes) <= len(INDICATORS) or min(group_sizes) < 1:
        raise InputError(
            f"The weather has {len(INDICATORS)} indicators, so a team needs 1 to {len(INDICATORS)} groups "
            f"of at least one player, not {list(group_sizes)}. The paper's sizes are 5, 3 and 2."
        )
    assigned = np.repeat(rng.permutation(INDICATORS)[: len(group_sizes)], group_sizes)
    return [str(indicator) for indicator in rng.permutation(assigned)]


def ideal_log_odds(readings: Mapping[str, ArrayLike]) -> Floats:
    """Return the log-odds of rain for someone who knows the world's rules and sees only these indicators.

    The readings share any one shape, and so does the result. Given all three, this is the oracle.
    """
    signal, explained = np.zeros(()), 0.0
    for indicator, reading in readings.items():
        mean, variance = _moments(indicator)
        effect = EFFECTS[indicator](np.asarray(reading, np.float64))
        signal = signal + (effect - mean) / np.sqrt(variance + 1)
        explained += variance / (variance + 1)
    # The probit approximation to a sigmoid averaged over all that is unseen.
    return signal / np.sqrt(1 + np.pi / 8 * (len(INDICATORS) - explained))


@cache
def _moments(indicator: str) -> tuple[float, float]:
    effects = EFFECTS[indicator](np.linspace(0, 1, 10_001))
    return float(effects.mean()), float(effects.var())


def _z_scores(values: Floats) -> Floats:
    return (values - values.mean()) / (values.std() or 1)
