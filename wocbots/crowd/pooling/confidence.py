"""Confidence levels, which say how sure a verdict is of its side of the threshold.

A threshold t says that a miss costs 1 - t where a false alarm costs t. Each case is weighed by that cost, and a
level promises an accuracy over the cases so weighed. At a threshold of one half, all cases weigh the same.
A level's *cut* is the least chance of being right, in that sense, that earns it.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from wocbots.crowd.pooling.pool import Pool, Sample, Weights
from wocbots.crowd.pooling.roster import first_alone, sampled_opinions
from wocbots.data.arrays import Bools, Floats, Ints
from wocbots.targets.target import Target, Values

ACCURACY_OF_LEVELS = (0.95, 0.85, 0.7)  # very high, high, medium
NEVER = 2.0
EVEN = 0.5  # the threshold for which training finds a crowd's cuts
HARDLY_MISSED = 0.1  # of the crowd's sway
FEWEST_GAPS = 20  # in the sample, for second thoughts to have learned how to do without an agent

Cuts = tuple[float, float, float]


@dataclass(frozen=True)
class ConfidenceScale:
    """What earns a crowd's verdicts their levels."""

    cuts: Cuts = (NEVER, NEVER, NEVER)  # of the top three levels
    # The probability from which confidence is measured whatever the threshold is; None to measure from the threshold.
    measured_from: float | None = None


@dataclass(frozen=True)
class RosterCuts:
    cuts: Cuts
    if_lacking: Mapping[int, Cuts]  # for rows that lack an agent's opinion, where that is informative
    missed: float  # the part of the crowd's sway that is away
    unpractised: Floats  # (agents,) the sway of each present agent that had few gaps in training, or 0


def levels(probability: Floats, cuts: Cuts, threshold: float = EVEN) -> Ints:
    """Return each probability's confidence level, from 0 for very high to 3 for low."""
    chance = _by_cost(probability, threshold)
    return _levels(np.maximum(chance, 1 - chance), cuts)


def costs_of_mistakes(labels: Values, threshold: float) -> Floats:
    """Return what a wrong verdict on each yes-or-no case would cost, with a mean of 1."""
    costs = np.where(labels, 1 - threshold, threshold)
    return costs / costs.mean()


def _by_cost(probability: Floats, threshold: float) -> Floats:
    """Return the positive label's share of each row's expected cost, which is one half at the threshold."""
    if threshold == EVEN:
        return probability
    yes = probability * (1 - threshold)
    return yes / (yes + (1 - probability) * threshold)


def _decision(target: Target, scores: Floats, threshold: float) -> tuple[Ints, Floats]:
    figure, details = target.figures(target.mean(scores))
    return target.decision(_by_cost(figure, threshold), details)


def _levels(sure: Floats, cuts: Cuts) -> Ints:
    level: Ints = (sure < np.array(cuts)[:, None]).sum(axis=0)
    return level


def levels_among(
    pool: Pool, weights: Weights, cuts: Cuts, scores: Floats, opinions: Floats, threshold: float = EVEN
) -> Ints:
    """Return the verdicts' levels, allowing for the roster that has these `weights` and for missing opinions."""
    said, sure = _decision(pool.target, scores, threshold)
    if (sample := pool.sample) is None or weights.away.all():
        return _levels(sure, cuts)
    key = cuts, threshold, weights.away.tobytes()
    checked = pool.remembered(key, lambda: _checked_on(sample, pool, weights, cuts, threshold))
    # Second thoughts that hear an estimate, where training gave them an opinion, are surer than they should be.
    if (doubted := checked.missed + checked.unpractised @ np.isnan(opinions[0]) > HARDLY_MISSED).any():
        first_scores = pool.log_odds(first_alone(pool, opinions), weights)
        said_at_first, at_first = _decision(pool.target, first_scores, threshold)
        sure = np.where(doubted, np.minimum(sure, np.where(said == said_at_first, at_first, 0.5)), sure)
    level = _levels(sure, checked.cuts)
    for place, tighter in checked.if_lacking.items():
        level = np.maximum(level, _levels(sure, tighter) * np.isnan(opinions[0, place]))
    return level


def _checked_on(sample: Sample, pool: Pool, weights: Weights, cuts: Cuts, threshold: float) -> RosterCuts:
    sway = (pool.weights * pool.spread).reshape(pool.stages, -1).sum(axis=0)
    sway /= sway.sum() or 1
    missed, gaps = float(sway @ weights.away), np.isnan(sample.opinions[0])
    unpractised = sway * (~weights.away & (gaps.sum(axis=1) < FEWEST_GAPS))
    costs = costs_of_mistakes(sample.labels, threshold)
    if threshold != EVEN:
        said, sure = _decision(pool.target, pool.log_odds(sample.opinions), threshold)
        cuts = earned_cuts(sure, said == sample.labels, costs)
    if not (weights.away.any() or weights.telling.size):
        return RosterCuts(cuts, {}, missed, unpractised)
    opinions = sampled_opinions(sample, weights.away)
    scores = pool.log_odds(first_alone(pool, opinions) if missed > HARDLY_MISSED else opinions, weights)
    said, sure = _decision(pool.target, scores, threshold)
    right = said == sample.labels
    if weights.away.any():
        cuts = tightened(cuts, sure, right, costs)
    if_lacking = {
        place: tightened(cuts, *(each[gaps[place]] for each in (sure, right, costs)))
        for place in weights.telling.tolist()
    }
    return RosterCuts(cuts, if_lacking, missed, unpractised)


def earned_cuts(sure: Floats, right: Bools, weights: Floats) -> Cuts:
    """Return how sure a verdict must be for each level, so that these rows of that level were as accurate."""
    order = np.argsort(-sure)[: int((~np.isnan(sure)).sum())]
    sure, weights, hits = sure[order], weights[order], (weights * right)[order]
    cuts = [NEVER]
    for accuracy in ACCURACY_OF_LEVELS:
        band = (sure >= accuracy) & (sure < cuts[-1])
        # Laplace's rule of succession, so that a few lucky rows earn no level.
        reached = np.flatnonzero((hits[band].cumsum() + 1) / (weights[band].cumsum() + 2) >= accuracy)
        cuts.append(float(sure[band][reached[-1]]) if len(reached) else cuts[-1])
    return cuts[1], cuts[2], cuts[3]


def tightened(cuts: Cuts, sure: Floats, right: Bools, weights: Floats | None = None) -> Cuts:
    """Return the cuts, each raised until the rows at its level reach that level's accuracy."""
    order = np.argsort(-sure)
    sure, right, weights = (
        sure[order],
        right[order],
        np.ones(len(sure)) if weights is None else weights[order],
    )
    raised = [NEVER]
    for cut, accuracy in zip(cuts, ACCURACY_OF_LEVELS, strict=True):
        band = (sure >= cut) & (sure < raised[-1])
        reached = (weights * right)[band].cumsum() >= accuracy * weights[band].cumsum()
        reached &= np.diff(sure[band], append=0) < 0  # a cut can't part rows that are equally sure
        falls_short = band.any() and not reached[-1]
        raised.append(float(sure[band][reached].min(initial=raised[-1])) if falls_short else cut)
    return raised[1], raised[2], raised[3]
