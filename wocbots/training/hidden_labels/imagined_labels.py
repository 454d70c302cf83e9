"""Labels made up from agents' opinions alone. Whatever is fitted to them tells no more than those opinions do.

To weigh opinions, a logistic pool needs of the labels only their sum with each opinion. An agent that is calibrated
says what its own sum is: about that of its probabilities. In the same way it says how many of the rows that it holds
are positive, so two agents who hold different rows show what having no record means.
"""

import numpy as np

from wocbots.data.arrays import Bools, Floats, logit, sigmoid

RIDGE = 3.0
FEWEST = 2  # rows of either label, however sure the opinions are


def imagined_labels(opinions: Floats) -> Bools:
    """Make up a label for each row from opinions (stages, agents, rows), which are NaN where there is none."""
    first, *thoughts = opinions.astype(np.float64)
    spoke = ~np.isnan(first)
    chances = np.nan_to_num(sigmoid(first))
    rates = (chances.sum(axis=1) + 0.5) / (spoke.sum(axis=1) + 1)
    base = np.full(first.shape[1], logit((chances.sum() + 0.5) / (spoke.sum() + 1)))
    pooled = _pooled(base, np.nan_to_num(first - logit(rates)[:, None]), chances, spoke)
    for stage in map(np.nan_to_num, thoughts):
        pooled = _pooled(pooled, stage, sigmoid(pooled + stage), spoke)
    return _drawn(sigmoid(pooled))


def _pooled(before: Floats, said: Floats, chances: Floats, spoke: Bools) -> Floats:
    """Add to `before` what each agent said (agents, rows), weighted, and a term for its having a record.

    `chances` are each agent's own probabilities.
    """
    from scipy.optimize import minimize  # slow to load, and only training needs it

    evidence = np.vstack([said, spoke])
    sums = (evidence * np.vstack([chances, chances])).sum(axis=1)
    bounds = [(0, None)] * len(said) + [(None, None)] * len(spoke)

    def loss(weights: Floats) -> tuple[float, Floats]:
        log_odds = before + weights @ evidence
        value = np.logaddexp(0, log_odds).sum() - weights @ sums + RIDGE / 2 * weights @ weights
        return value, evidence @ sigmoid(log_odds) - sums + RIDGE * weights

    found = minimize(loss, np.zeros(len(sums)), jac=True, bounds=bounds, method="L-BFGS-B")
    return before + found.x @ evidence


def _drawn(chances: Floats) -> Bools:
    """Draw labels systematically from the least likely row up, which strays far less than separate draws would."""
    order, labels = np.argsort(chances, kind="stable"), np.zeros(len(chances), bool)
    labels[order] = np.diff(np.rint(chances[order].cumsum()), prepend=0) > 0
    labels[order[:FEWEST]], labels[order[-FEWEST:]] = False, True
    return labels
