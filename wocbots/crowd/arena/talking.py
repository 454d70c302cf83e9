"""Interaction, truth and scoring policies: how an agent behaves in a meeting.

A *belief* is a certainty with a sign: +0.8 is yes with certainty 0.8, -0.8 is no, and NaN is an
agent with no opinion on the row. Arrays hold one entry for each row. The equations are those of
Grimes and Breen (2019).
"""

from dataclasses import dataclass

import numpy as np

from wocbots.crowd.pooling.trust import Record
from wocbots.data.arrays import Floats

MOST_CERTAIN = 0.99  # Table 2 allows 1.5, which would make equation 1 negative


@dataclass(frozen=True)
class Peer:
    """What an interaction policy knows of an agent."""

    name: str  # The name of the agent.
    record: Record  # The agent's scores and trust.


@dataclass(frozen=True)
class Stance:
    """An agent as another sees it in a meeting."""

    belief: Floats  # The agent's certainty on each row, from -1 to 1. A negative belief means no.
    trust: Floats  # The agent's trust score on each row, from 0 to 1.
    confidence: float | Floats  # A weighted sum of the agent's accuracy, precision and recall.
    prior_performance: float | Floats  # How the agent has done on outcomes, from 0.7 to 1.3.

    @property
    def certainty(self) -> Floats:
        return np.abs(self.belief)


def always(me: Peer, other: Peer) -> bool:
    return True


def selective(me: Peer, other: Peer, argument: str = "0.05") -> bool:
    """Decline agents whose accuracy is more than `argument` below one's own."""
    return other.record.prior_accuracy >= me.record.prior_accuracy - read_margin(argument)


def read_margin(text: str) -> float:
    if not -1 <= (margin := float(text)) <= 1:
        raise ValueError("accuracies differ by 1 at most")
    return margin


def truthful(opinion: Floats) -> Floats:
    return opinion


def deceiving(opinion: Floats) -> Floats:
    return -opinion


def agreement(one: Floats, other: Floats) -> Floats:
    """Return the paper's doAgree: +1 or -1, and 0 where either agent has no opinion."""
    product = one * other
    return (product > 0).astype(np.float64) - (product < 0)


def influence(listener: Stance, speaker: Stance) -> Floats:
    """Return how far the speaker moves the listener's certainty (equations 1 to 3)."""
    acceptance = 1 - listener.certainty
    return acceptance * speaker.confidence * speaker.trust * speaker.certainty * speaker.prior_performance


def persuaded(listener: Stance, speaker: Stance) -> Floats:
    """Return the listener's new belief (equation 4), which changes sides when its certainty falls under half (5)."""
    push = np.where(np.isnan(speaker.belief), 0, influence(listener, speaker))
    moved = listener.certainty + push * agreement(listener.belief, speaker.belief)
    certainty = np.clip(moved, 0.01, MOST_CERTAIN)
    return np.sign(listener.belief) * np.where(certainty < 0.5, certainty - 1, certainty)


def stubborn(listener: Stance, speaker: Stance) -> Floats:
    return listener.belief
