"""The ridge logistic regression from which every weight comes."""

import numpy as np

from wocbots.data.arrays import Bools, Floats, log_loss, sigmoid

TELLING_ERRORS = 2  # standard errors, short of which missingness is taken to be at random


def regress(
    evidence: Floats,
    labels: Bools | Floats,
    weights: Floats,
    base: float | Floats,
    ridge: float,
    prior: Floats,
    signed: int = 0,
) -> Floats:
    """Fit coefficients for evidence (inputs, rows), drawn toward `prior`, by projected Newton steps.

    A label may be a probability. No coefficient is negative, but for the last `signed` ones.
    """

    def loss(trial: Floats) -> float:
        log_odds, penalty = base + trial @ evidence, ridge / 2 * np.sum((trial - prior) ** 2)
        return float(weights @ (log_loss(log_odds, np.array(False)) - labels * log_odds) + penalty)

    floor = np.repeat([0, -np.inf], [len(prior) - signed, signed])
    fitted, best = prior.copy(), loss(prior)
    for _ in range(50):
        chance = sigmoid(base + fitted @ evidence)
        gradient = evidence @ (weights * (chance - labels)) + ridge * (fitted - prior)
        free, step = (fitted > floor) | (gradient < 0), np.zeros(len(fitted))
        scaled = evidence[free] * np.sqrt(weights * chance * (1 - chance))
        curvature = scaled @ scaled.T + ridge * np.eye(len(scaled))
        step[free] = _bounded_step((fitted <= floor)[free], gradient[free], curvature)
        while (reached := loss(trial := np.maximum(fitted + step, floor))) > best and abs(step).max() > 1e-9:
            step /= 2
        fitted, best, gain = trial, reached, best - reached
        if gain < 1e-3:
            break
    return fitted


def is_telling(
    missing: Bools, asked: Bools, chance: Floats, labels: Bools | Floats, weights: Floats
) -> Bools:
    """Return whether each agent's missing opinions predict the label, beyond what `chance` already does.

    It is the score test for adding that fact to a regression.
    """
    telling, variance = np.zeros(len(asked), bool), weights * chance * (1 - chance)
    for place in np.flatnonzero(missing.any(axis=1)):
        share = variance @ missing[place] / (variance @ asked[place] or 1)
        centred = (missing[place] - share) * asked[place]
        score = centred @ (weights * (labels - chance))
        telling[place] = abs(score) > TELLING_ERRORS * np.sqrt(centred**2 @ variance)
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
