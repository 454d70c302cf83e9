"""Table 2 and equations 6 and 7 of Grimes and Breen (2019). Equations 1 to 5 are the `influence` scoring policy."""

import numpy as np

from wocbots.crowd.arena.talking import MOST_CERTAIN
from wocbots.crowd.pooling.trust import Advice, ConfidenceWeights, Record
from wocbots.data.arrays import Floats

TRUST_STEP = 0.05


def confidence(record: Record, weights: ConfidenceWeights) -> float:
    accuracy, precision, recall = weights.accuracy, weights.precision, weights.recall
    return accuracy * record.accuracy + precision * record.precision + recall * record.recall


def first_belief(log_odds: Floats, record: Record) -> Floats:
    """Return the classifier's side as a belief, held with the certainty of Table 2."""
    skill = (record.accuracy + record.precision) / 2
    certainty = np.clip(skill * record.prior_performance, 0.5, MOST_CERTAIN)
    belief = np.where(log_odds >= 0, certainty, -certainty)
    return np.where(np.isnan(log_odds), np.nan, belief).astype(np.float32)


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
