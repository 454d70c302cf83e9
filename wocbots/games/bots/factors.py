"""A team's forecasts as one factor for each source, which each player follows with a loading of their own."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from wocbots.data.arrays import Floats, Ints

FITTING_STEPS = 8
SWEEPS = 4
PRIOR_ROUNDS = 4  # the weight of the team's typical loading in each player's own
SMALLEST_VARIANCE = 1e-5
# Prior standard deviations, in typical loadings: of a player's slope around 1, and of each of two bends around 0.
SLOPE_DEVIATION, BEND_DEVIATION = 0.45, 0.3
SLOPES = np.linspace(-1, 3, 41)
# The evidence needed to leave a source with one player, whose noise alone could look like a source.
LONE_SOURCE_NATS = 4


@dataclass(frozen=True)
class Factors:
    """A fitted factor model, in which each factor has a variance of 1.

    The model describes departures. A departure is a forecast less its player's mean, or NaN if it is missing.
    """

    clusters: Ints  # (players,) from 0
    loadings: Floats  # (players,) none negative
    typical: float  # a player's typical loading
    noise: float  # the variance that the factors leave unexplained

    def likelihood(self, departures: Floats) -> tuple[Floats, Floats]:
        """Return `pull` and `precision` in each factor's log-likelihood, `pull * f - precision * f² / 2`."""
        loadings = np.eye(self.clusters.max() + 1)[self.clusters] * self.loadings[:, None]
        answered = ~np.isnan(departures)  # (..., players)
        return np.nan_to_num(departures) @ loadings / self.noise, answered @ loadings**2 / self.noise

    def posterior(self, departures: Floats) -> tuple[Floats, Floats]:
        """Return each factor's mean and variance, if it is normal."""
        pull, precision = self.likelihood(departures)
        return pull / (1 + precision), 1 / (1 + precision)


def fit_factors(departures: Floats, clusters: Ints) -> Factors:
    """Fit the loadings by expectation-maximisation, to departures of the shape (rounds, players)."""
    answered, filled = (~np.isnan(departures)).astype(float), np.nan_to_num(departures)
    covariance = filled.T @ filled / np.maximum(answered.T @ answered, 1)
    variance, unshared = covariance.diagonal().mean(), np.linalg.eigvalsh(covariance)[: -clusters.max() - 1]
    noise = max(unshared.mean() if len(unshared) else variance / 2, SMALLEST_VARIANCE)
    typical = np.sqrt(max(variance - noise, SMALLEST_VARIANCE))
    factors = Factors(clusters, np.full(len(clusters), typical), typical, noise)
    prior = PRIOR_ROUNDS * noise / typical**2
    for _ in range(FITTING_STEPS):
        mean, spread = (each[:, clusters] for each in factors.posterior(departures))
        precision = (answered * (mean**2 + spread)).sum(axis=0) + prior
        loadings = ((filled * mean).sum(axis=0) + prior * typical) / precision
        factors = Factors(clusters, np.maximum(loadings, 0), typical, noise)
    return factors


def regroup(departures: Floats, clusters: Ints) -> Ints:
    """Move each player to the source that best explains them, by the others' forecasts. No source is left empty."""
    clusters, players = clusters.copy(), np.arange(len(clusters))
    for _ in range(SWEEPS):
        before, factors = clusters.copy(), fit_factors(departures, clusters)
        for player in players:
            others = np.bincount(clusters[players != player], minlength=clusters.max() + 1)
            if others.all():
                means, spreads = factors.posterior(np.where(players == player, np.nan, departures))
                evidence = [
                    _log_evidence(departures[:, player], *each, factors)
                    for each in zip(means.T, spreads.T, strict=True)
                ]
                clusters[player] = np.argmax(evidence + LONE_SOURCE_NATS * (others == 1))
        if np.array_equal(before, clusters):
            break
    return clusters


def _log_evidence(departures: Floats, factor: Floats, spread: Floats, team: Factors) -> float:
    """Return the log-evidence that a player follows this factor."""
    # The curve may be bent, because a player who misreads an indicator still depends on that indicator.
    answered, slopes = ~np.isnan(departures), team.typical * SLOPES
    factor, rounds = factor[answered], answered.sum()
    residuals = departures[answered] - np.outer(slopes, factor)  # (slopes, rounds)
    noises = team.noise + slopes**2 * spread[answered].mean()  # with what the others leave unknown
    # Cosines of the ranks are orthogonal, so each bend is integrated out by itself.
    angle = np.pi * (rankdata(factor) - 0.5) / rounds
    bends = np.cos(np.outer(angle, [2, 3])) * BEND_DEVIATION * team.typical
    curvatures, pulls = 1 + (bends**2).sum(axis=0) / noises[:, None], residuals @ bends / noises[:, None]
    misfits = (residuals**2).sum(axis=1) / noises + rounds * np.log(noises)
    slope_penalties = ((SLOPES - 1) / SLOPE_DEVIATION) ** 2
    misfits += (np.log(curvatures) - pulls**2 / curvatures).sum(axis=1) + slope_penalties
    return float(np.logaddexp.reduce(-misfits / 2))
