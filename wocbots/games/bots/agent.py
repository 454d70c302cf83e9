"""A WoC-Bots agent in a player's seat: it learns its own indicator from feedback, and meets the others.

Its final forecasts are overconfident, since the paper's equations count every agreeing voice as fresh evidence.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from wocbots.crowd.arena.talking import Stance, persuaded
from wocbots.crowd.pooling.trust import OUTCOMES_FOR_A_RECORD, ConfidenceWeights, first_record
from wocbots.crowd.rules.paper.equations import confidence
from wocbots.data.arrays import Floats, sigmoid
from wocbots.games.bots.logistic import fit_posterior

WAVES = 3
PRIOR_SD = 0.7

History = list[tuple[float, bool]]  # a seat's shown forecasts, each with its outcome


class AgentPlayer:
    """An agent that plays. In each round call `forecast`, then `revise` if the others are shown, then `learn`.

    Only `learn` changes it, and nothing is random: replaying those calls restores it after a restart.
    `others` has the shape (others,), NaN where missing, with each seat in the same place in every round.
    """

    def __init__(self) -> None:
        self._readings: list[float] = []
        self._outcomes: list[bool] = []
        self._weights: Floats = np.zeros(WAVES + 1)
        self._histories: defaultdict[int, History] = defaultdict(list)

    @property
    def rounds_learned(self) -> int:
        return len(self._outcomes)

    def forecast(self, reading: float) -> float:
        return float(sigmoid(_waves(reading) @ self._weights))

    def revise(self, first: float, others: Floats) -> float:
        """Return the final forecast, after meeting each of the others in turn by equations 1 to 5."""
        own = _stance(first, [])
        for place, forecast in enumerate(others):
            own = replace(own, belief=persuaded(own, _stance(forecast, self._histories[place])))
        belief = own.belief.item()
        return belief if belief > 0 else 1 + belief

    def learn(self, reading: float, outcome: bool, others: Floats | None = None) -> None:
        self._readings.append(reading)
        self._outcomes.append(bool(outcome))
        self._weights = fit_posterior(_waves(self._readings), np.array(self._outcomes)).weights
        for place, forecast in enumerate(() if others is None else others):
            if not np.isnan(forecast):
                self._histories[place].append((forecast, bool(outcome)))


def _stance(forecast: float, history: History) -> Stance:
    """Return a forecast as a stance: the likelier side, with its chance as certainty. A short history is ignored."""
    said, happened = np.reshape(history if len(history) >= OUTCOMES_FOR_A_RECORD else [], (-1, 2)).T
    record = first_record(said - 0.5, happened == 1)
    record = replace(record, outcomes=len(said), right=round(record.accuracy * len(said)))
    return Stance(
        belief=np.array([forecast if forecast >= 0.5 else forecast - 1]),
        trust=np.array([record.trust]),
        confidence=confidence(record, ConfidenceWeights()),
        prior_performance=record.prior_performance,
    )


def _waves(readings: ArrayLike) -> Floats:
    """Return cosines of the reading, (..., WAVES + 1). They are enough to fit a slope, or the wind's U shape."""
    return PRIOR_SD * np.cos(np.pi * np.multiply.outer(readings, np.arange(WAVES + 1)))
