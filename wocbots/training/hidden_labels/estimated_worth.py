"""A party's worth, as the party itself may be told it.

The worth that the label holder sees is a score on real labels. A party chooses its opinions, so it could make that
figure tell of the labels that it likes, and no ledger would count it. This estimate uses no label. It comes from
opinions that were learned from noisy sums, and so costs no further privacy.
"""

import numpy as np

from wocbots.crowd.crowd import Crowd
from wocbots.crowd.pooling.weighing import fit_pool
from wocbots.data.arrays import Bools, Floats
from wocbots.targets.fractions import fractions_of
from wocbots.targets.target import Target, Values
from wocbots.training.hidden_labels.imagined_labels import imagined_labels

MOST_ROWS = 10_000


def estimated_worth(crowd: Crowd, opinions: Floats, party: str, in_house: bool) -> float | None:
    """Return the share of what the agents know together that would be lost without the party, from 0 to 1.

    `opinions` (stages, agents, rows) are those of the crowd's training. Agents that saw labels are left out, unless
    the party is `in_house`. If that leaves it no agent, the result is None.
    """
    counted = np.array([in_house or agent.name not in crowd.saw_labels for agent in crowd.agents])
    own = np.array([agent.party == party for agent in crowd.agents])[counted]
    if not own.any():
        return None
    if own.all():
        return 1.0
    target, opinions = fractions_of(crowd.target).unit_free, opinions[:, counted]
    # Sorted, since the file's order would settle ties, and may follow the labels.
    opinions = opinions[..., np.lexsort(np.concatenate(opinions))[:: opinions.shape[-1] // MOST_ROWS + 1]]
    labels = imagined_labels(opinions, target)
    # The others' second thoughts carry the party's opinions, so they count on neither side.
    apart = opinions.copy()
    apart[target.outputs :, ~own] *= 0
    everyone = np.ones(len(own), bool)
    whole = _explained(opinions, everyone, labels, target)
    lost = _explained(apart, everyone, labels, target) - _explained(apart, ~own, labels, target)
    return round(float(np.clip(lost / whole, 0, 1)), 2) if whole > 0 else 0.0


def _explained(opinions: Floats, agents: Bools, labels: Values, target: Target) -> float:
    """Return by how much pooling these agents lowers the mean loss."""
    opinions, encoded = opinions[:, agents], target.encode(labels)
    pool = fit_pool(tuple(map(str, range(agents.sum()))), opinions, labels, np.ones(len(labels)), target)
    base = np.zeros(encoded.shape) + pool.base
    scores = base + pool.shift + pool.shares(opinions).sum(axis=0)
    return float(np.mean(target.loss(base, encoded) - target.loss(scores, encoded)))
