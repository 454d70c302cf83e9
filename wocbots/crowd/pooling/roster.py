"""A pool's weights for those who are present. An outage says nothing about a row, so it must shift no one."""

from collections.abc import Container
from dataclasses import replace
from functools import partial

import numpy as np

from wocbots.crowd.pooling.last_stage import LastStage
from wocbots.crowd.pooling.pool import Pool, Sample, Weights, gaps, weighted_sum
from wocbots.crowd.pooling.regression import is_telling, regress
from wocbots.data.arrays import Bools, Floats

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


def stretch_among(pool: Pool, opinions: Floats) -> Floats:
    """Return how many times greater than usual each row's error is expected to be, given who had no opinion on it."""
    stretch = np.ones(opinions.shape[-1])
    if sample := pool.sample:
        for lacking, rows in gaps(np.isnan(opinions[0])):
            stretch[rows] = pool.remembered(
                ("stretch", lacking.tobytes()), partial(_stretch, pool, sample, lacking)
            )
    return stretch


def first_alone(pool: Pool, opinions: Floats) -> Floats:
    """Return the opinions with every second thought set to zero."""
    return np.concatenate([opinions[: pool.target.outputs], np.zeros_like(opinions[pool.target.outputs :])])


def _without(pool: Pool, away: Bools) -> Weights:
    if not away.any():
        return pool.with_everyone
    if pool.sample is None or away.all():
        return pool.unfitted_without(away)
    return _refitted(pool, pool.sample, away)


def _refitted(pool: Pool, sample: Sample, away: Bools) -> Weights:
    """Refit the weights, so that on the sample the first opinions of those present come nearest to everyone's.

    Second thoughts take no part: those in the sample heard the absent, and would stand in too well.
    """
    agents, first, target = len(away), sample.opinions[0], pool.target
    wanted = target.mean(pool.log_odds(first_alone(pool, sample.opinions)))
    evenly = np.ones(len(sample.labels))
    opinions = first_alone(pool, sampled_opinions(sample, away))
    evidence, voices = pool.completed(opinions), pool.weights.copy()
    voices[:agents] = pool.inherited(pool.weights, np.tile(away, pool.stages))[:agents].clip(0)
    inherited = replace(pool.unfitted_without(away), voices=voices)
    # A gap may have said nothing new only because someone who is now away knew its cause.
    scores, missingness = pool.weighed(evidence, first, inherited), inherited.missingness
    asked = np.broadcast_to(~away[:, None], first.shape)
    telling = is_telling(np.isnan(first) & asked, asked, scores, wanted, evenly, target)
    telling[inherited.telling] = True
    by_sway = np.argsort(-(voices * pool.spread)[:agents], kind="stable")
    chief, rest = np.split(by_sway[~away[by_sway]], [MOST_REFITTED])
    signed = target.indicators(np.vstack([evenly, ~np.isnan(first[telling]), np.isnan(first[telling])]))
    prior = np.concatenate([voices[chief], np.zeros(target.outputs), missingness[:, telling].ravel()])
    offset = pool.base + pool.shift + weighted_sum(voices[rest], evidence[rest])
    found = regress(
        np.vstack([evidence[chief], signed]), wanted, evenly, offset, RIDGE, prior, len(signed), target
    )
    voices[chief], shift, effects = np.split(found, [len(chief), len(chief) + target.outputs])
    missingness[:, telling] = effects.reshape(2, -1, *target.shape)
    return Weights(voices, away, missingness, pool.shift + shift.reshape(*target.shape, 1))


def _stretch(pool: Pool, sample: Sample, lacking: Bools) -> float:
    """Return how much the sample's errors grow when they lose what only these agents' first opinions say."""
    target, opinions = pool.target, sampled_opinions(sample, lacking)
    scores = pool.log_odds(sample.opinions)
    lost = pool.log_odds(first_alone(pool, sample.opinions))
    lost -= pool.log_odds(first_alone(pool, opinions), pool.unfitted_without(lacking))
    usual, now = (
        target.deviance(*target.figures(target.mean(each)), sample.labels).sum()
        for each in (scores, scores - lost)
    )
    return max(float(np.sqrt(now / usual)), 1.0) if usual else 1.0


def _rescaled(stage: LastStage, pool: Pool, sample: Sample, weights: Weights) -> LastStage:
    """Scale and shift what is left of the last stage, so that on the sample the verdicts come nearest to everyone's."""
    wanted = pool.target.mean(
        pool.log_odds(sample.opinions) + stage.shares(pool, sample.opinions).sum(axis=0)
    )
    opinions, voices = sampled_opinions(sample, weights.away), len(stage.voices)
    # The shift is a constant in each voice's curve, and so goes to the shares of those who spoke.
    constants = np.diag((np.arange(len(stage.form)) < voices) / voices)
    forms = np.array([stage.weight * stage.form, constants])
    inputs = np.array(
        [replace(stage, form=each, weight=1.0).shares(pool, opinions).sum(axis=0) for each in forms]
    )
    pooled, evenly = pool.log_odds(opinions, weights), np.ones(len(sample.labels))
    found = regress(inputs, wanted, evenly, pooled, RIDGE, np.array([1.0, 0.0]), signed=1, target=pool.target)
    return replace(stage, form=np.tensordot(found, forms, 1), weight=1.0)
