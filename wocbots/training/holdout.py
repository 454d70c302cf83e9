"""Scores and confidence levels from rows that no stage of training saw."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from wocbots.crowd.arena.policies import Policies
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.pooling.confidence import ACCURACY_OF_LEVELS, NEVER, Cuts
from wocbots.crowd.rules.registry import rules_of
from wocbots.crowd.tally import tally
from wocbots.crowd.transcript import round_context
from wocbots.data.arrays import Bools, Floats


@dataclass(frozen=True)
class HoldoutRun:
    """A crowd trained as the real one is, but with some rows held back, and its opinions on those."""

    crowd: Crowd
    opinions: Floats  # (stages, agents, rows)
    labels: Bools
    weights: Floats  # in the scores, with a mean of 1

    def probability(self, without: Collection[str] = ()) -> Floats:
        """Return its verdicts, NaN where there is none. Agents keep to the default policies here."""
        honest = tuple(replace(agent, policies=Policies()) for agent in self.crowd.agents)
        crowd, rules = replace(self.crowd, agents=honest), rules_of(self.crowd)
        context = round_context(crowd, rules.excluded(crowd, without))
        said = self.opinions[:, [agent.name in context.roster for agent in crowd.agents]]
        return tally(crowd, rules.replay(crowd, context, said)).verdicts.probability


def confidence_cuts(holdout: HoldoutRun) -> Cuts:
    """Return how sure a verdict must be for each level, so that the held-back rows of that level were as accurate."""
    probability = holdout.probability()
    sure = np.maximum(probability, 1 - probability)
    order = np.argsort(-sure)[: int((~np.isnan(sure)).sum())]
    sure, weights = sure[order], holdout.weights[order]
    right = weights * ((probability >= 0.5) == holdout.labels)[order]
    cuts = [NEVER]
    for accuracy in ACCURACY_OF_LEVELS:
        band = (sure >= accuracy) & (sure < cuts[-1])
        # Laplace's rule of succession, so that a few lucky rows earn no level.
        reached = np.flatnonzero((right[band].cumsum() + 1) / (weights[band].cumsum() + 2) >= accuracy)
        cuts.append(float(sure[band][reached[-1]]) if len(reached) else cuts[-1])
    return cuts[1], cuts[2], cuts[3]
