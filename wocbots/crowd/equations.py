"""Equations 1 to 7 of Grimes and Breen (2019).

A *belief* is a certainty with a sign: +0.8 is yes with certainty 0.8, -0.8 is no, and NaN is an
agent with no opinion on the row. Arrays hold one entry for each row.
"""

from dataclasses import dataclass

import numpy as np

from wocbots.crowd.pooling.trust import Advice, Record
from wocbots.data.arrays import Floats
from wocbots.errors import InputError

TRUST_STEP = 0.05
MOST_CERTAIN = 0.99  # Table 2 allows 1.5, which would make equation 1 negative


@dataclass(frozen=True)
class Stance:
    """An agent as another sees it in a meeting."""

    belief: Floats
    trust: Floats
    confidence: float | Floats
    prior_performance: float | Floats

    @property
    def certainty(self) -> Floats:
        return np.abs(self.belief)


@dataclass(frozen=True)
class ConfidenceWeights:
    accuracy: float = 0.3
    precision: float = 0.5
    recall: float = 0.2

    def __post_init__(self) -> None:
        weights = self.accuracy, self.precision, self.recall
        if not (min(weights) >= 0 and abs(sum(weights) - 1) < 1e-6):
            raise InputError("The confidence weights can't be negative, and must add up to 1.")


def confidence(record: Record, weights: ConfidenceWeights) -> float:
    accuracy, precision, recall = weights.accuracy, weights.precision, weights.recall
    return accuracy * record.accuracy + precision * record.precision + recall * record.recall


def first_belief(log_odds: Floats, record: Record) -> Floats:
    """Return the classifier's side as a belief, held with the certainty of Table 2."""
    skill = (record.accuracy + record.precision) / 2
    certainty = np.clip(skill * record.prior_performance, 0.5, MOST_CERTAIN)
    belief = np.where(log_odds >= 0, certainty, -certainty)
    return np.where(np.isnan(log_odds), np.nan, belief).astype(np.float32)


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


def trust_weighted_votes(prior_accuracy: float | Floats, trust: Floats) -> Floats:
    """Return an agent's number of votes (equation 6)."""
    return (prior_accuracy + trust) / 2 * 100


def trust_change(advice: Advice, prior_performance: float, do_agree: Floats) -> Floats:
    """Return what a listener adds to a speaker's trust (equation 7), which is 0 with no past advice to judge by."""
    correct = advice.right / advice.heard if advice.heard else 0.0
    return TRUST_STEP * min(correct * prior_performance, 1.0) * do_agree


def adjusted(trust: Floats, change: Floats) -> Floats:
    return np.clip(trust + change, 0, 1)


def lasting(trust: float, changes: Floats) -> float:
    """Return a trust score after each row's change has been made to it in turn."""
    for change in changes.tolist():
        trust = min(max(trust + change, 0.0), 1.0)
    return trust
