"""Scores and confidence levels from rows that no stage of training saw."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from wocbots.crowd.arena.policies import Policies
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.pooling.confidence import NEVER, Cuts, earned_cuts
from wocbots.crowd.pooling.out_of_fold import OutOfFold
from wocbots.crowd.rules.registry import rules_of
from wocbots.crowd.tally import Tally, tally
from wocbots.crowd.transcript import round_context
from wocbots.data.arrays import Bools, Floats
from wocbots.targets.target import Values


@dataclass(frozen=True)
class HoldoutRun:
    """A crowd trained as the real one is, but with some rows held back, and its opinions on those."""

    crowd: Crowd
    opinions: Floats  # (stages, agents, rows)
    labels: Values  # as they were given
    weights: Floats  # in the scores, with a mean of 1
    exposures: Floats | None = None

    def probability(self, without: Collection[str] = ()) -> Floats:
        """Return its verdicts' chief figures, NaN where there is no verdict."""
        return self.tallied(without).verdicts.probability

    def tallied(self, without: Collection[str] = ()) -> Tally:
        """Return the tally of its opinions. Agents keep to the default policies here."""
        honest = tuple(replace(agent, policies=Policies()) for agent in self.crowd.agents)
        crowd, rules = replace(self.crowd, agents=honest), rules_of(self.crowd)
        context = round_context(crowd, rules.excluded(crowd, without))
        said = self.opinions[:, [agent.name in context.roster for agent in crowd.agents]]
        table = {} if self.exposures is None else {crowd.labels.exposure: self.exposures}
        return tally(crowd, rules.replay(crowd, context, said), table)


def holdout_run(crowd: Crowd, rows: OutOfFold, chosen: Bools) -> HoldoutRun:
    """Return the crowd with the holdout run's opinions on the chosen rows."""
    weights = (np.ones(len(chosen)) if rows.score_weights is None else rows.score_weights)[chosen]
    exposures = None if rows.exposures is None else rows.exposures[chosen]
    said, labels = rows.holdout.opinions[..., chosen], rows.given_labels[chosen]
    return HoldoutRun(crowd, said, labels, weights / weights.mean(), exposures)


def confidence_cuts(holdout: HoldoutRun) -> Cuts:
    """Return how sure a verdict must be for each level, so that the held-back rows of that level were as accurate."""
    if not (target := holdout.crowd.target).has_classes:
        return NEVER, NEVER, NEVER
    verdicts = holdout.tallied().verdicts
    said, sure = target.decision(verdicts.probability, verdicts.details)
    return earned_cuts(sure, said == holdout.labels, holdout.weights)
