"""Names for the array types in signatures, and small functions of arrays, such as the logistic one and its loss."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def inverse(order: Ints) -> Ints:
    """Return the permutation that undoes this one."""
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return places


def sigmoid(log_odds: ArrayLike) -> Floats:
    return 0.5 + 0.5 * np.tanh(np.asarray(log_odds, np.float64) / 2)  # cannot overflow


def softmax(scores: ArrayLike) -> Floats:
    """Return the probabilities (..., classes, rows) whose logs are these scores, up to a term for each row."""
    scores = np.asarray(scores, np.float64)
    odds = np.exp(scores - scores.max(axis=-2, keepdims=True))
    return odds / odds.sum(axis=-2, keepdims=True)


def logit(probability: ArrayLike, margin: float = 1e-6) -> Floats:
    """Return the log-odds, kept finite by holding the probability `margin` away from 0 and 1."""
    held = np.clip(np.asarray(probability, np.float64), margin, 1 - margin)
    return np.log(held / (1 - held))


def log_loss(log_odds: Floats, labels: Bools) -> Floats:
    """Return each row's loss in nats. NaN, for no opinion, stays NaN."""
    against = np.where(labels, -log_odds, log_odds)
    return np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against)))  # np.logaddexp, several times faster


def probability_loss(probability: Floats, labels: Bools) -> Floats:
    """Return each row's log loss as scikit-learn scores it: a wrong certainty costs 36, not infinity."""
    given, margin = np.asarray(probability, np.float64), np.finfo(np.float64).eps
    return -np.log(np.clip(np.where(labels, given, 1 - given), margin, 1 - margin))


def entropy(rate: float) -> float:
    """Return the log loss of always answering with the true rate."""
    return float(log_loss(logit([rate, rate]), np.array([True, False])) @ [rate, 1 - rate])
