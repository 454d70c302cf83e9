"""Logistic regression for a handful of outcomes, where the prior matters as much as the data."""

from dataclasses import dataclass

import numpy as np

from wocbots.data.arrays import Bools, Floats, log_loss, sigmoid

MOST_STEPS = 50
TOLERANCE = 1e-6


@dataclass(frozen=True)
class Posterior:
    weights: Floats  # (inputs,) the most probable
    log_evidence: float  # how well this prior foresaw the outcomes, by Laplace's approximation


def fit_posterior(inputs: Floats, outcomes: Bools, offset: Floats | float = 0.0) -> Posterior:
    """Fit weights to inputs (rows, inputs). Each weight's prior is N(0, 1), so scaling an input scales its prior."""

    def loss(weights: Floats) -> float:
        return float(log_loss(offset + inputs @ weights, outcomes).sum() + weights @ weights / 2)

    weights: Floats = np.zeros(inputs.shape[1])
    for _ in range(MOST_STEPS):
        chance = sigmoid(offset + inputs @ weights)
        curvature = (inputs.T * chance * (1 - chance)) @ inputs + np.eye(len(weights))
        step = np.linalg.solve(curvature, inputs.T @ (outcomes - chance) - weights)
        if np.abs(step).max() < TOLERANCE:
            break
        while loss(weights + step) > loss(weights):  # Newton's method overshoots where forecasts are extreme
            step = step / 2
        weights = weights + step
    return Posterior(weights, -loss(weights) - np.linalg.slogdet(curvature).logabsdet / 2)
