"""Finding agents that do much worse than they did in training. Refitting weights alone doesn't stop a liar."""

from dataclasses import dataclass

import numpy as np

from wocbots.arrays import Bools, Floats, Ints, log_loss, logit
from wocbots.crowd.pool import Pool

STANDARD_ERRORS = 5
FEWEST_ROWS = 20  # of a class, to judge an agent on it
FAILING = ("its first opinions", "its second thoughts", "its second thoughts")


@dataclass(frozen=True)
class Experience:
    """Opinions on rows whose outcomes are known, oldest first, with agents in the pool's order."""

    opinions: Floats  # (stages, agents, rows)
    heeded: Bools  # (agents, rows): whether the others listened to it
    labels: Bools

    def take(self, rows: Ints | Bools | slice) -> "Experience":
        return Experience(self.opinions[..., rows], self.heeded[:, rows], self.labels[rows])


class Auditor:
    """Holds each voice's record, which is its loss within each class on the training rows."""

    def __init__(self, pool: Pool, opinions: Floats, labels: Bools) -> None:
        self._pool = pool
        losses = self._losses(opinions, labels)
        self._records = [_summary(losses[..., side]) for side in (labels, ~labels)]

    def suspects(self, recent: Experience) -> dict[int, str]:
        """The agents, by place, that fell far short of their record on these rows, and how.

        Each class is judged apart, so a shift in the base rate is nobody's fault. Once an agent is
        suspected at one stage, later stages are judged only on rows where nobody listened to it.
        """
        found: dict[int, str] = {}
        for stage in range(self._pool.stages):
            clean = recent.take(recent.heeded[list(found)].sum(axis=0) == 0)
            opinions = clean.opinions.copy()
            opinions[:, list(found)] = np.nan
            losses = self._losses(opinions, clean.labels)
            for place in np.flatnonzero(self._falls_short(losses, clean.labels)[stage]):
                found[int(place)] = (
                    f"suspended because {FAILING[stage]} have lately been far worse than in training"
                )
        return found

    def _falls_short(self, losses: Floats, labels: Bools) -> Bools:
        """(stages, agents)."""
        short = np.zeros(losses.shape[:2], bool)
        overall = np.zeros(losses.shape[:2])
        shares = self._pool.base_rate, 1 - self._pool.base_rate
        for side, share, (rows_then, mean_then, variance_then) in zip(
            (labels, ~labels), shares, self._records, strict=True
        ):
            rows, mean, variance = _summary(losses[..., side])
            error = np.sqrt(
                np.maximum(variance, variance_then) / np.maximum(rows, 1)
                + variance_then / np.maximum(rows_then, 1)
            )
            short |= (np.minimum(rows, rows_then) >= FEWEST_ROWS) & (
                mean - mean_then > STANDARD_ERRORS * error + 1e-6
            )
            overall += share * mean
        short[1:] &= (
            overall[1:] > 0
        )  # a second thought may rightly help less when a partner is away, but not harm
        return short

    def _losses(self, opinions: Floats, labels: Bools) -> Floats:
        """(stages, agents, rows): a first opinion's loss, and what a second thought adds to the crowd's."""
        pool = self._pool
        shape = pool.stages, len(pool.agents), len(labels)
        evidence = pool.evidence(opinions).reshape(shape)
        base = logit(pool.base_rate)
        weighed = (pool.weights[:, None] * pool.completed(opinions)).reshape(shape).sum(axis=1, keepdims=True)
        before = base + weighed.cumsum(axis=0) - weighed
        losses = log_loss(before + evidence, labels)
        losses[1:] -= log_loss(before[1:], labels)
        return losses


def _summary(losses: Floats) -> tuple[Ints, Floats, Floats]:
    """The count, mean and variance over the rows that each voice spoke on."""
    rows = (~np.isnan(losses)).sum(axis=-1)
    mean = np.nansum(losses, axis=-1) / np.maximum(rows, 1)
    return rows, mean, np.nansum((losses - mean[..., None]) ** 2, axis=-1) / np.maximum(rows - 1, 1)
