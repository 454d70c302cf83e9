"""Fitting a pool to opinions whose outcomes are known."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from wocbots.crowd.pooling.pool import Pool, Sample, weighted_sum
from wocbots.crowd.pooling.regression import is_telling, regress
from wocbots.crowd.pooling.trust import Record, Trust
from wocbots.data.arrays import Bools, Floats, Ints
from wocbots.targets.binary import YES_OR_NO
from wocbots.targets.target import Target, Values

FIRST_RIDGE = 3.0
# Out of fold, a second thought is one noisy network's; when served, it is the mean of three. Weights fitted
# freely come out too low and too uneven, so they are drawn toward equal parts of a total.
THOUGHT_RIDGE = 100.0
THOUGHT_TOTAL = 1.4  # at each stage, among four agents or more
SAMPLED_OPINIONS = 24_000  # at each stage


def fit_pool(
    agents: tuple[str, ...],
    opinions: Floats,
    labels: Values,
    weights: Floats,
    target: Target = YES_OR_NO,
    monotonic: tuple[str, ...] = (),
) -> Pool:
    """Return a pool over out-of-fold opinions (stages, agents, rows), for labels and row weights (rows,)."""
    voices, encoded = target.by_voice(opinions).astype(np.float64), target.encode(labels)
    base_rate, neutral = target.average(encoded, weights), np.zeros(voices.shape[:-1])
    miscalibration = _miscalibration(voices[: len(agents)], encoded, weights, target)
    neutral[: len(agents)] = (target.base(base_rate) - miscalibration)[..., 0]
    # An absent agent's opinion of a number is best estimated over all the rows.
    classes = target.classes(labels) if target.has_classes else np.zeros(len(labels), int)
    by_output = voices.reshape(-1, len(agents), target.outputs, len(labels)).swapaxes(1, 2)
    unweighed = Pool(
        agents,
        base_rate,
        weights=np.zeros(len(voices)),
        neutral=neutral,
        low=np.fmin(np.fmin.reduce(voices, axis=-1), neutral),
        high=np.fmax(np.fmax.reduce(voices, axis=-1), neutral),
        covariance=np.mean(
            [[_covariance(each, classes, weights) for each in stage] for stage in by_output], axis=1
        ),
        missingness=np.zeros((2, len(agents), *target.shape)),
        sample=None,
        thought_prior=THOUGHT_TOTAL / max(len(agents), 4),
        thought_ridge=THOUGHT_RIDGE,
        target=target,
        shift=0.0,
        monotonic=monotonic,
    )
    pool = reweigh(unweighed, opinions, labels, weights)
    return replace(pool, sample=_sample(pool, opinions, labels, weights))


def reweigh(pool: Pool, opinions: Floats, labels: Values, weights: Floats, away: Bools | None = None) -> Pool:
    """Return the pool with its base rate and weights fitted afresh, each stage on top of those before.

    `away` is (agents, rows), and true where an agent was absent or suspended.
    """
    target, labels = pool.target, pool.target.encode(labels)
    base_rate = target.average(labels, weights)
    first, *thoughts = pool.completed(opinions).reshape(pool.stages, len(pool.agents), *labels.shape)
    base, spoke = target.base(base_rate), ~np.isnan(opinions[0])
    away = np.zeros_like(spoke) if away is None else away
    states = intercept = target.indicators(np.ones((int(target.needs_intercept), len(weights))))

    def fit(voices: Floats, ridge: float, prior: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the coefficients of the voices and of the states, and the scores that they add to the base."""
        evidence, prior = np.vstack([voices, states]), np.pad(prior, (0, len(states)))
        found = regress(evidence, labels, weights, base, ridge, prior, len(states), target)
        return found[: len(voices)], found[len(voices) :], weighted_sum(found, evidence)

    fitted, effects, pooled = fit(first, FIRST_RIDGE, np.zeros(len(first)))
    if (telling := is_telling(~spoke & ~away, ~away, base + pooled, labels, weights, target)).any():
        # Being away gets a coefficient too, which is then dropped, so that an outage bends no other.
        flags = np.vstack([spoke[telling], ~(spoke | away)[telling], away[telling]])
        states = np.vstack([intercept, target.indicators(flags)])
        fitted, effects, pooled = fit(first, FIRST_RIDGE, np.zeros(len(first)))
    for stage in thoughts:
        prior = np.append(1, np.full(len(stage), pool.thought_prior))
        found, more, pooled = fit(np.vstack([pooled[None], stage]), pool.thought_ridge, prior)
        fitted, effects = np.concatenate([found[0] * fitted, found[1:]]), found[0] * effects + more
    missingness = np.zeros((2, len(first), *target.shape))
    missingness[:, telling] = effects[len(intercept) :].reshape(3, -1, *target.shape)[:2]
    pooled -= weighted_sum(effects[: len(intercept)], intercept)
    shift = target.balance(base + pooled, labels, weights) if target.needs_intercept else 0.0
    return replace(pool, base_rate=base_rate, weights=fitted, missingness=missingness, shift=shift)


def with_pool(
    records: Mapping[str, Record], pool: Pool, opinions: Floats, away: Bools | None = None
) -> Trust:
    """Trust under the default rules. Each agent's figure is its part of the mean size of all shares."""
    sizes = np.abs(pool.shares(opinions)).reshape(len(pool.agents), pool.target.outputs, -1).sum(axis=1)
    say = (sizes if away is None else sizes * ~away).mean(axis=1)
    parts = dict(zip(pool.agents, (say / (say.sum() or 1)).tolist(), strict=True))
    return Trust({name: replace(record, trust=parts[name]) for name, record in records.items()}, pool)


def _sample(pool: Pool, opinions: Floats, labels: Values, weights: Floats) -> Sample:
    """Take rows at even steps of weight through each label's scores, which is far steadier than a random draw."""
    rows = min(len(labels), max(500, min(SAMPLED_OPINIONS // len(pool.agents) // pool.target.outputs, 4000)))
    order = np.lexsort(
        [*np.atleast_2d(weighted_sum(pool.weights, np.nan_to_num(pool.evidence(opinions)))), labels]
    )
    steps = (np.arange(rows) + 0.5) / rows * weights.sum()
    chosen = order[np.searchsorted(weights[order].cumsum(), steps)]
    return Sample(opinions[..., chosen].astype(np.float32), labels[chosen])


def _miscalibration(first: Floats, encoded: Floats, weights: Floats, target: Target) -> Floats:
    """Return what each agent must add to its scores (agents, ..., 1) for their means to match its rows' labels."""
    counted = np.where(np.isnan(first), 0, weights)
    shift = np.zeros((*first.shape[:-1], 1))
    first = np.nan_to_num(first)
    for _ in range(20):
        excess = (counted * target.gradient(first + shift, encoded)).sum(axis=-1, keepdims=True)
        curvature = (counted * target.curvature(first + shift)).sum(axis=-1, keepdims=True)
        shift -= (step := np.clip(excess / (curvature + 1), -1, 1))
        if np.abs(step).max() < 1e-2:
            break
    return target.centred(shift)


def _covariance(voices: Floats, labels: Ints, weights: Floats) -> Floats:
    """Covariance within a class, pair by pair over the rows that both voices spoke on.

    Taken across classes it would make independent agents look like stand-ins for each other,
    and a crowd with one away would be overconfident.
    """
    spoke = ~np.isnan(voices)
    known, classes = np.where(spoke, voices, 0), np.eye(labels.max() + 1)[labels].T
    weighted, counts = (classes * weights).T, spoke * np.sqrt(weights)
    centred = (known - known @ weighted / np.maximum(spoke @ weighted, 1e-9) @ classes) * counts
    covariance: Floats = centred @ centred.T / weights.sum()
    if not spoke.all():
        values, vectors = np.linalg.eigh(covariance * weights.sum() / np.maximum(counts @ counts.T, 1))
        covariance = (vectors * np.maximum(values, 0)) @ vectors.T  # pairwise estimates need not be positive
    return covariance + np.diag(0.01 * covariance.diagonal() + 1e-6)
