"""The aggregator's last stage: curves of one opinion and tables of two, which correct the pool's weighted sum.

No agent hears it, so it may be fitted to the exact labels at no cost in privacy. It is smooth, so that an opinion's
rounding error can't move a verdict.
"""

from dataclasses import dataclass

import numpy as np

from wocbots.crowd.pooling.pool import Pool
from wocbots.data.arrays import Floats, Ints

SHAPES = 5  # functions of one voice, of which curves and tables are made


@dataclass(frozen=True, eq=False)
class LastStage:
    """A quadratic form in the shapes of some of a pool's voices."""

    voices: Ints  # places in the pool
    means: Floats  # of those voices' evidence in training
    deviations: Floats
    # (shapes * voices, shapes * voices), symmetric. Its block for one voice is a curve, and for two a table.
    form: Floats
    weight: float = 1.0  # the only part that outcomes change

    def shares(self, pool: Pool, opinions: Floats) -> Floats:
        """Return what it adds to each agent's share (agents, ..., rows): its curves, and half of each of its tables.

        A curve or a table counts only in the rows on which its voices spoke.
        """
        shapes = self.shapes(pool, opinions)
        parts = (self.form @ shapes.reshape(len(self.form), shapes.shape[-1])).reshape(shapes.shape)
        authors = self.voices % len(pool.agents) == np.arange(len(pool.agents))[:, None]
        shares: Floats = (self.weight * authors) @ np.einsum("svr,svr->vr", shapes, parts)
        return pool.target.centred(shares.reshape(len(authors), *pool.target.shape, opinions.shape[-1]))

    def shapes(self, pool: Pool, opinions: Floats) -> Floats:
        """Return (shapes, voices, rows): 1, three powers of the opinion's tanh, and the opinion; all 0 for none.

        With several outputs, the rows come once for each, so all of them share the curves and the tables.
        """
        scores = (
            pool.evidence(opinions)[self.voices].reshape(len(self.voices), -1) - self.means[:, None]
        ) / self.deviations[:, None]
        spoke = ~np.isnan(scores)
        scores[~spoke] = 0
        squared = np.square(squashed := np.tanh(scores))
        return np.array([spoke, squashed, 2 * squared, squashed * squared, scores / 2])
