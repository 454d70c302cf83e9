"""Fitting a pool to opinions whose outcomes are known."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from wocbots.crowd.pool import Pool
from wocbots.crowd.trust import Record, Trust
from wocbots.tables.arrays import Bools, Floats, log_loss, logit, sigmoid

FIRST_RIDGE = 3.0
THOUGHT_RIDGE = 20.0  # second thoughts must earn more: stacked folds flatter them on small tables


def fit_pool(agents: tuple[str, ...], opinions: Floats, labels: Bools, weights: Floats) -> Pool:
    """A pool over out-of-fold opinions (stages, agents, rows), for labels and row weights (rows,)."""
    voices = opinions.reshape(-1, len(labels)).astype(np.float64)
    base_rate = float(np.average(labels, weights=weights))
    neutral = np.zeros(len(voices))
    neutral[: len(agents)] = logit(base_rate) - _miscalibration(voices[: len(agents)], labels, weights)
    unweighed = Pool(
        agents,
        base_rate,
        weights=np.zeros(len(voices)),
        neutral=neutral,
        low=np.fmin(np.fmin.reduce(voices, axis=1), neutral),
        high=np.fmax(np.fmax.reduce(voices, axis=1), neutral),
        covariance=np.array([_covariance(stage, labels) for stage in voices.reshape(opinions.shape)]),
    )
    return reweigh(unweighed, opinions, labels, weights)


def reweigh(pool: Pool, opinions: Floats, labels: Bools, weights: Floats) -> Pool:
    """The pool with its base rate and weights fitted afresh, each stage on top of those before."""
    base_rate = float(np.average(labels, weights=weights))
    first, *thoughts = pool.completed(opinions).reshape(pool.stages, len(pool.agents), -1)
    base = float(logit(base_rate))
    fitted: Floats = regress(first, labels, weights, base, FIRST_RIDGE, prior=np.zeros(len(first)))
    pooled: Floats = fitted @ first
    for stage in thoughts:
        evidence = np.vstack([pooled, stage])
        found = regress(evidence, labels, weights, base, THOUGHT_RIDGE, prior=np.eye(len(evidence))[0])
        fitted, pooled = np.concatenate([found[0] * fitted, found[1:]]), found @ evidence
    return replace(pool, base_rate=base_rate, weights=fitted)


def with_pool(records: Mapping[str, Record], pool: Pool, opinions: Floats) -> Trust:
    """Trust under the default rules. Each agent's figure is its part of the mean size of all shares."""
    say = np.abs(pool.shares(opinions)).mean(axis=1)
    parts = dict(zip(pool.agents, (say / (say.sum() or 1)).tolist(), strict=True))
    return Trust({name: replace(record, trust=parts[name]) for name, record in records.items()}, pool)


def regress(
    evidence: Floats, labels: Bools, weights: Floats, base: float, ridge: float, prior: Floats
) -> Floats:
    """Logistic regression with no negative coefficient, drawn toward `prior`, by projected Newton steps."""

    def loss(trial: Floats) -> float:
        penalty = ridge / 2 * np.sum((trial - prior) ** 2)
        return float(weights @ log_loss(base + trial @ evidence, labels) + penalty)

    fitted, best = prior.copy(), loss(prior)
    for _ in range(50):
        chance = sigmoid(base + fitted @ evidence)
        gradient = evidence @ (weights * (chance - labels)) + ridge * (fitted - prior)
        free, step = (fitted > 0) | (gradient < 0), np.zeros(len(fitted))
        scaled = evidence[free] * np.sqrt(weights * chance * (1 - chance))
        curvature = scaled @ scaled.T + ridge * np.eye(len(scaled))
        step[free] = _bounded_step(fitted[free], gradient[free], curvature)
        while (reached := loss(trial := np.maximum(fitted + step, 0))) > best and np.abs(step).max() > 1e-9:
            step /= 2
        fitted, best, gain = trial, reached, best - reached
        if gain < 1e-3:
            break
    return fitted


def _bounded_step(fitted: Floats, gradient: Floats, curvature: Floats) -> Floats:
    """Newton's step, with the coefficients held still that it would push from zero to below."""
    free = np.ones(len(fitted), bool)
    while True:
        step = np.zeros(len(fitted))
        step[free] = -np.linalg.solve(curvature[np.ix_(free, free)], gradient[free])
        stuck = (fitted <= 0) & (step < 0)
        if not stuck.any():
            return step
        free &= ~stuck


def _miscalibration(first: Floats, labels: Bools, weights: Floats) -> Floats:
    """What each agent must add to its log-odds for its mean probability to match its rows' labels."""
    counted = np.where(np.isnan(first), 0, weights)
    shift = np.zeros(len(first))
    first = np.nan_to_num(first)
    for _ in range(20):
        chance = sigmoid(first + shift[:, None])
        excess = (counted * (chance - labels)).sum(axis=1)
        gradient = (counted * chance * (1 - chance)).sum(axis=1)
        shift -= (step := np.clip(excess / (gradient + 1), -1, 1))
        if np.abs(step).max() < 1e-2:
            break
    return shift


def _covariance(voices: Floats, labels: Bools) -> Floats:
    """Covariance within a class, pair by pair over the rows that both voices spoke on.

    Taken across classes it would make independent agents look like stand-ins for each other,
    and a crowd with one away would be overconfident.
    """
    spoke = ~np.isnan(voices)
    known, classes = np.where(spoke, voices, 0), np.array([labels, ~labels], np.float64)
    centred = (known - known @ classes.T / np.maximum(spoke @ classes.T, 1) @ classes) * spoke
    covariance: Floats = centred @ centred.T / len(labels)
    if not spoke.all():
        counts = spoke.astype(np.float64)
        values, vectors = np.linalg.eigh(covariance * len(labels) / np.maximum(counts @ counts.T, 1))
        covariance = (vectors * np.maximum(values, 0)) @ vectors.T  # pairwise estimates need not be positive
    return covariance + np.diag(0.01 * covariance.diagonal() + 1e-6)
