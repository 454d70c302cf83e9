"""A pool's weights for those who are present. An outage says nothing about a row, so it must shift no one."""

from collections.abc import Container
from dataclasses import replace

import numpy as np

from wocbots.crowd.pooling.last_stage import LastStage
from wocbots.crowd.pooling.pool import Pool, Sample, Weights
from wocbots.crowd.pooling.regression import is_telling, regress
from wocbots.data.arrays import Bools, Floats, sigmoid

MOST_REFITTED = 32  # first opinions; those that count least keep the weight that they inherit
RIDGE = 1.0


def weights_among(pool: Pool, present: Container[str]) -> Weights:
    """Return the pool's weights for the agents present. They are computed when a roster is first seen."""
    away = np.array([name not in present for name in pool.agents])
    return pool.remembered(away.tobytes(), lambda: _without(pool, away))


def last_stage_among(stage: LastStage, pool: Pool, weights: Weights) -> LastStage:
    """Return the last stage for the roster that has these `weights`. It too is computed when a roster is first seen."""
    if (sample := pool.sample) is None or not weights.away.any():
        return stage
    return pool.remembered((stage, weights.away.tobytes()), lambda: _rescaled(stage, pool, sample, weights))


def sampled_opinions(sample: Sample, away: Bools) -> Floats:
    return np.where(away[:, None], np.nan, sample.opinions)


def first_alone(opinions: Floats) -> Floats:
    """Return the opinions with every second thought set to zero."""
    return np.concatenate([opinions[:1], np.zeros_like(opinions[1:])])


def _without(pool: Pool, away: Bools) -> Weights:
    if not away.any():
        return pool.with_everyone
    if pool.sample is None or away.all():
        return Weights(pool.weights, away, pool.missingness * ~away)
    return _refitted(pool, pool.sample, away)


def _refitted(pool: Pool, sample: Sample, away: Bools) -> Weights:
    """Refit the weights, so that on the sample the first opinions of those present come nearest to everyone's.

    Second thoughts take no part: those in the sample heard the absent, and would stand in too well.
    """
    agents, first = len(away), sample.opinions[0]
    target, evenly = sigmoid(pool.log_odds(first_alone(sample.opinions))), np.ones(len(sample.labels))
    opinions = first_alone(sampled_opinions(sample, away))
    evidence, voices = pool.completed(opinions), pool.weights.copy()
    voices[:agents] = pool.inherited(pool.weights, np.tile(away, pool.stages))[:agents].clip(0)
    missingness = pool.missingness * ~away
    # A gap may have said nothing new only because someone who is now away knew its cause.
    chance = sigmoid(pool.weighed(evidence, first, Weights(voices, away, missingness)))
    asked = np.broadcast_to(~away[:, None], first.shape)
    telling = missingness.any(axis=0) | is_telling(np.isnan(first) & asked, asked, chance, target, evenly)
    by_sway = np.argsort(-(voices * pool.spread)[:agents], kind="stable")
    chief, rest = np.split(by_sway[~away[by_sway]], [MOST_REFITTED])
    signed = np.vstack([evenly, ~np.isnan(first[telling]), np.isnan(first[telling])])
    prior = np.concatenate([voices[chief], [0], missingness[:, telling].ravel()])
    inputs, offset = np.vstack([evidence[chief], signed]), pool.base + voices[rest] @ evidence[rest]
    found = regress(inputs, target, evenly, offset, RIDGE, prior, len(signed))
    voices[chief], (shift,), effects = np.split(found, [len(chief), len(chief) + 1])
    missingness[:, telling] = effects.reshape(2, -1)
    return Weights(voices, away, missingness, float(shift))


def _rescaled(stage: LastStage, pool: Pool, sample: Sample, weights: Weights) -> LastStage:
    """Scale and shift what is left of the last stage, so that on the sample the verdicts come nearest to everyone's."""
    target = sigmoid(pool.log_odds(sample.opinions) + stage.shares(pool, sample.opinions).sum(axis=0))
    opinions, voices = sampled_opinions(sample, weights.away), len(stage.voices)
    # The shift is a constant in each voice's curve, and so goes to the shares of those who spoke.
    constants = np.diag((np.arange(len(stage.form)) < voices) / voices)
    forms = np.array([stage.weight * stage.form, constants])
    inputs = np.array(
        [replace(stage, form=each, weight=1.0).shares(pool, opinions).sum(axis=0) for each in forms]
    )
    pooled, evenly = pool.log_odds(opinions, weights), np.ones(len(target))
    found = regress(inputs, target, evenly, pooled, RIDGE, prior=np.array([1.0, 0.0]), signed=1)
    return replace(stage, form=np.tensordot(found, forms, 1), weight=1.0)
