"""The ridge regression from which every weight comes."""

import numpy as np

from wocbots.crowd.pooling.pool import weighted_sum
from wocbots.data.arrays import Bools, Floats
from wocbots.targets.binary import YES_OR_NO
from wocbots.targets.target import Target, Values

TELLING_ERRORS = 2  # standard errors, short of which missingness is taken to be at random


def regress(
    evidence: Floats,
    labels: Values,
    weights: Floats,
    base: float | Floats,
    ridge: float,
    prior: Floats,
    signed: int = 0,
    target: Target = YES_OR_NO,
) -> Floats:
    """Fit coefficients for evidence (inputs, ..., rows), drawn toward `prior`, by projected Newton steps.

    The labels are encoded, and may be means. No coefficient is negative, but for the last `signed` ones.
    """

    def loss(trial: Floats) -> float:
        scores, penalty = base + weighted_sum(trial, evidence), ridge / 2 * np.sum((trial - prior) ** 2)
        return float(weights @ target.loss(scores, labels) + penalty)

    floor = np.repeat([0, -np.inf], [len(prior) - signed, signed])
    fitted, best = prior.copy(), loss(prior)
    for _ in range(50):
        scores = base + weighted_sum(fitted, evidence)
        by_row = weights * target.gradient(scores, labels)
        gradient = evidence.reshape(len(prior), by_row.size) @ by_row.ravel() + ridge * (fitted - prior)
        free, step = (fitted > floor) | (gradient < 0), np.zeros(len(fitted))
        curvature = target.information(evidence[free], scores, weights) + ridge * np.eye(free.sum())
        step[free] = _bounded_step((fitted <= floor)[free], gradient[free], curvature)
        while (reached := loss(trial := np.maximum(fitted + step, floor))) > best and abs(step).max() > 1e-9:
            step /= 2
        fitted, best, gain = trial, reached, best - reached
        if gain < 1e-3:
            break
    return fitted


def is_telling(
    missing: Bools, asked: Bools, scores: Floats, labels: Floats, weights: Floats, target: Target
) -> Bools:
    """Return whether each agent's missing opinions predict the label, beyond what the `scores` already do.

    It is the score test for adding that fact to a regression.
    """
    telling, variance = np.zeros(len(asked), bool), weights * target.curvature(scores)
    gradient = weights * target.gradient(scores, labels)
    for place in np.flatnonzero(missing.any(axis=1)):
        share = variance @ missing[place] / np.maximum(variance @ asked[place], 1e-300)
        centred = (missing[place] - share[..., None]) * asked[place]
        error = np.sqrt(np.vecdot(centred**2, variance))
        telling[place] = np.any(abs(np.vecdot(centred, gradient)) > TELLING_ERRORS * error)
    return telling


def _bounded_step(at_floor: Bools, gradient: Floats, curvature: Floats) -> Floats:
    """Return Newton's step, holding still the coefficients that it would push from zero to below."""
    free = np.ones(len(gradient), bool)
    while True:
        step = np.zeros(len(gradient))
        step[free] = -np.linalg.solve(curvature[np.ix_(free, free)], gradient[free])
        stuck = at_floor & (step < 0)
        if not stuck.any():
            return step
        free &= ~stuck
