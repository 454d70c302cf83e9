"""The aggregator's last stage: curves of one opinion and tables of two, which correct the pool's weighted sum.

No agent hears it, so it may be fitted to the exact labels at no cost in privacy. It is smooth, so that an opinion's
rounding error can't move a verdict.
"""

from dataclasses import dataclass

import numpy as np

from wocbots.crowd.pooling.pool import Pool
from wocbots.data.arrays import Floats, Ints
from wocbots.data.workspace import working_array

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
        evidence = pool.evidence(opinions)[self.voices].reshape(len(self.voices), -1)
        shapes = working_array((SHAPES, *evidence.shape), np.float64)
        spoke, squashed, squared, cubed, scores = shapes  # each is filled in place, which halves the time
        np.subtract(evidence, self.means[:, None], out=scores)
        scores /= self.deviations[:, None]
        np.copyto(scores, 0, where=(silent := np.isnan(scores)))
        np.logical_not(silent, out=spoke)
        np.tanh(scores, out=squashed, dtype=np.float32)  # as exact as the opinions are, and much quicker
        np.square(squashed, out=squared)
        np.multiply(squashed, squared, out=cubed)
        squared *= 2
        scores *= 0.5
        return shapes
