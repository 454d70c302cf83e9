"""Confidence levels. A level's *cut* is the least chance of being right that earns it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from wocbots.crowd.pooling.pool import Pool, Sample, Weights
from wocbots.crowd.pooling.roster import first_alone, sampled_opinions
from wocbots.data.arrays import Bools, Floats, Ints

ACCURACY_OF_LEVELS = (0.95, 0.85, 0.7)  # very high, high, medium
NEVER = 2.0
HARDLY_MISSED = 0.1  # of the crowd's sway
FEWEST_GAPS = 20  # in the sample, for second thoughts to have learned how to do without an agent

Cuts = tuple[float, float, float]


@dataclass(frozen=True)
class RosterCuts:
    cuts: Cuts
    if_lacking: Mapping[int, Cuts]  # for rows that lack an agent's opinion, where that is informative
    missed: float  # the part of the crowd's sway that is away
    unpractised: Floats  # (agents,) the sway of each present agent that had few gaps in training, or 0


def levels(probability: Floats, cuts: Cuts) -> Ints:
    """Return each probability's confidence level, from 0 for very high to 3 for low."""
    return _levels(np.maximum(probability, 1 - probability), cuts)


def _levels(sure: Floats, cuts: Cuts) -> Ints:
    level: Ints = (sure < np.array(cuts)[:, None]).sum(axis=0)
    return level


def levels_among(pool: Pool, weights: Weights, cuts: Cuts, scores: Floats, opinions: Floats) -> Ints:
    """Return the verdicts' levels, allowing for the roster that has these `weights` and for missing opinions."""
    said, sure = pool.target.decision_of(scores)
    if (sample := pool.sample) is None or weights.away.all():
        return _levels(sure, cuts)
    key = cuts, weights.away.tobytes()
    checked = pool.remembered(key, lambda: _checked_on(sample, pool, weights, cuts))
    # Second thoughts that hear an estimate, where training gave them an opinion, are surer than they should be.
    if (doubted := checked.missed + checked.unpractised @ np.isnan(opinions[0]) > HARDLY_MISSED).any():
        said_at_first, at_first = pool.target.decision_of(pool.log_odds(first_alone(pool, opinions), weights))
        sure = np.where(doubted, np.minimum(sure, np.where(said == said_at_first, at_first, 0.5)), sure)
    level = _levels(sure, checked.cuts)
    for place, tighter in checked.if_lacking.items():
        level = np.maximum(level, _levels(sure, tighter) * np.isnan(opinions[0, place]))
    return level


def _checked_on(sample: Sample, pool: Pool, weights: Weights, cuts: Cuts) -> RosterCuts:
    sway = (pool.weights * pool.spread).reshape(pool.stages, -1).sum(axis=0)
    sway /= sway.sum() or 1
    missed, gaps = float(sway @ weights.away), np.isnan(sample.opinions[0])
    unpractised = sway * (~weights.away & (gaps.sum(axis=1) < FEWEST_GAPS))
    if not (weights.away.any() or weights.telling.size):
        return RosterCuts(cuts, {}, missed, unpractised)
    opinions = sampled_opinions(sample, weights.away)
    scores = pool.log_odds(first_alone(pool, opinions) if missed > HARDLY_MISSED else opinions, weights)
    said, sure = pool.target.decision_of(scores)
    right = said == sample.labels
    if weights.away.any():
        cuts = tightened(cuts, sure, right)
    if_lacking = {
        place: tightened(cuts, sure[gaps[place]], right[gaps[place]]) for place in weights.telling.tolist()
    }
    return RosterCuts(cuts, if_lacking, missed, unpractised)


def tightened(cuts: Cuts, sure: Floats, right: Bools) -> Cuts:
    """Return the cuts, each raised until the rows at its level reach that level's accuracy."""
    order = np.argsort(-sure)
    sure, right = sure[order], right[order]
    raised = [NEVER]
    for cut, accuracy in zip(cuts, ACCURACY_OF_LEVELS, strict=True):
        band = (sure >= cut) & (sure < raised[-1])
        reached = right[band].cumsum() >= accuracy * np.arange(1, band.sum() + 1)
        reached &= np.diff(sure[band], append=0) < 0  # a cut can't part rows that are equally sure
        falls_short = band.any() and not reached[-1]
        raised.append(float(sure[band][reached].min(initial=raised[-1])) if falls_short else cut)
    return raised[1], raised[2], raised[3]
