"""Pooling people's forecasts: a weighted sum of their log-odds, which leaves equal weights only on evidence.

Forecasts are (questions, forecasters) with NaN where missing, and every question has at least one.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import softmax

from wocbots.data.arrays import Bools, Floats, logit, sigmoid
from wocbots.games.bots.logistic import fit_posterior

# Forecasts are kept this far from 0 and 1, which people say far more often than they are that sure.
MARGIN = 0.05
FOLDS = 5
# Pairs of prior standard deviations: of the correction that everyone shares, and of the differences between
# people. Half of the prior goes to no correction at all, so a short history changes the weights little.
SCALES = ((0.0, 0.0), *product((0.5, 2.0), (0.0, 0.25, 0.5, 1.0, 2.0, 4.0)))
PRIOR = np.array([len(SCALES) - 1] + [1] * (len(SCALES) - 1))


@dataclass(frozen=True)
class ForecastPool:
    weights: Floats  # (forecasters,) weights on log-odds. With no history, they are equal and add up to 1.
    bias: float

    def forecast(self, forecasts: Floats) -> Floats:
        """Return the pooled probability of each question."""
        return sigmoid(_log_odds(forecasts) @ self.weights + self.bias)


def fit_pool(forecasts: Floats, outcomes: Bools) -> ForecastPool:
    """Fit ridge regressions toward the mean log-odds, one for each of SCALES, and average them by their evidence."""
    log_odds = _log_odds(forecasts)
    consensus, people = log_odds.mean(axis=1), log_odds.shape[1]
    # The regression runs along the departures' own axes, of which there are no more than questions.
    axes = np.linalg.svd(log_odds - consensus[:, None], full_matrices=False).Vh
    axes = axes - axes.mean(axis=1, keepdims=True)
    inputs = np.column_stack([np.ones(len(consensus)), consensus, log_odds @ axes.T])
    scales = np.array([[shared, shared, *[own / np.sqrt(people)] * len(axes)] for shared, own in SCALES])
    posteriors = [fit_posterior(inputs * scale, outcomes, offset=consensus) for scale in scales]
    credence = softmax(np.log(PRIOR) + [each.log_evidence for each in posteriors])
    bias, stretch, *along_axes = credence @ (scales * [each.weights for each in posteriors])
    return ForecastPool((1 + stretch) / people + np.array(along_axes) @ axes, float(bias))


def cross_validate(forecasts: Floats, outcomes: Bools, seed: int = 0) -> Floats:
    """Return each question's pooled forecast, from a fit that saw neither its forecasts nor its outcome."""
    folds = np.random.default_rng(seed).permutation(len(outcomes)) % FOLDS
    pooled = np.empty(len(outcomes))
    for held in (folds == fold for fold in np.unique(folds)):
        pooled[held] = fit_pool(forecasts[~held], outcomes[~held]).forecast(forecasts[held])
    return pooled


def _log_odds(forecasts: Floats) -> Floats:
    """Return the forecasts' log-odds. Someone who did not answer is given the mean of those who did."""
    log_odds = logit(forecasts, MARGIN)
    return np.where(np.isnan(log_odds), np.nanmean(log_odds, axis=1, keepdims=True), log_odds)
