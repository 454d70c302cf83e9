"""Labels made up from agents' opinions alone. Whatever is fitted to them tells no more than those opinions do.

To weigh opinions, a pool needs of the labels only their sum with each opinion. An agent that is calibrated says what
its own sum is: about that of the labels which it expects. In the same way it says what the labels of the rows that it
holds add up to, so two agents who hold different rows show what having no record means.
"""

import numpy as np

from wocbots.crowd.pooling.pool import weighted_sum
from wocbots.data.arrays import Bools, Floats
from wocbots.targets.binary import YES_OR_NO
from wocbots.targets.target import Target, Values

RIDGE = 3.0
FEWEST = 2  # rows of each class, however sure the opinions are


def imagined_labels(opinions: Floats, target: Target = YES_OR_NO) -> Values:
    """Make up a label for each row from opinions (stages, agents, rows), which are NaN where there is none.

    The target is unit-free, so a number is simply the one that is expected.
    """
    spoke, voices = ~np.isnan(opinions[0]), target.by_voice(opinions).astype(np.float64)
    first, *thoughts = voices.reshape(-1, len(spoke), *voices.shape[1:])
    means, usual = np.nan_to_num(target.mean(first)), target.mean(np.zeros((*target.shape, 1)))
    totals, counts = means.sum(axis=-1, keepdims=True), (~np.isnan(first)).sum(axis=-1, keepdims=True)
    base = np.zeros(first.shape[1:]) + target.link((totals.sum(axis=0) + usual) / (spoke.sum() + 1))
    said = np.nan_to_num(first - target.link((totals + usual) / (counts + 1)))
    pooled = _pooled(base, said, means, spoke, target)
    for stage in map(np.nan_to_num, thoughts):
        pooled = _pooled(pooled, stage, target.mean(pooled + stage), spoke, target)
    means = target.mean(pooled)
    return target.typed(
        _classes(means if target.shape else np.array([1 - means, means])) if target.has_classes else means
    )


def _pooled(before: Floats, said: Floats, means: Floats, spoke: Bools, target: Target) -> Floats:
    """Add to `before` what each agent said (agents, ..., rows), weighted, and a term for its having a record.

    `means` are the labels that each agent expects.
    """
    from scipy.optimize import minimize  # slow to load, and only training needs it

    evidence = np.vstack([said, target.indicators(spoke)])
    flat = evidence.reshape(len(evidence), -1)
    expected = np.vstack([means, means.repeat(target.outputs, axis=0)])
    sums = (evidence * expected).reshape(flat.shape).sum(axis=1)
    bounds = [(0, None)] * len(said) + [(None, None)] * (len(evidence) - len(said))
    # The loss is linear in the label, so that of any labels can be corrected to these sums.
    some = target.encode(np.zeros(spoke.shape[1]))
    surplus = sums - flat @ some.ravel()

    def loss(weights: Floats) -> tuple[float, Floats]:
        scores = before + weighted_sum(weights, evidence)
        value = target.loss(scores, some).sum() - weights @ surplus + RIDGE / 2 * weights @ weights
        return value, flat @ target.gradient(scores, some).ravel() - surplus + RIDGE * weights

    found = minimize(loss, np.zeros(len(sums)), jac=True, bounds=bounds, method="L-BFGS-B")
    return before + weighted_sum(found.x, evidence)


def _classes(chances: Floats) -> Floats:
    """Draw each row's class from its chances (classes, rows): the last class first, and each from the rows left."""
    classes = np.zeros(chances.shape[1])
    for place in range(len(chances) - 1, 0, -1):
        left = np.flatnonzero(classes == 0)
        among_the_rest = chances[place, left] / chances[: place + 1, left].sum(axis=0).clip(1e-300)
        classes[left[_drawn(among_the_rest)]] = place
    return classes


def _drawn(chances: Floats) -> Bools:
    """Draw labels systematically from the least likely row up, which strays far less than separate draws would."""
    order, labels = np.argsort(chances, kind="stable"), np.zeros(len(chances), bool)
    labels[order] = np.diff(np.rint(chances[order].cumsum()), prepend=0) > 0
    labels[order[:FEWEST]], labels[order[-FEWEST:]] = False, True
    return labels
