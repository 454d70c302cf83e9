"""Weighing opinions into one, so that agents who know the same thing count once.

Opinions come as (stages, agents, rows), with NaN where an agent gave none. Stage 0 holds first
opinions, and each later stage the second thoughts that correct the stages before it. A *voice* is
one agent at one stage; voices are numbered stage by stage.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wocbots.arrays import Bools, Floats, Ints, logit


@dataclass(frozen=True)
class Pool:
    agents: tuple[str, ...]
    base_rate: float
    weights: Floats  # (voices,), none negative
    neutral: Floats  # (voices,) the opinion that says no more than the base rate
    low: Floats  # (voices,) the range seen in training, to which every opinion is clipped
    high: Floats
    covariance: Floats  # (voices, voices), within a class

    @property
    def stages(self) -> int:
        return len(self.weights) // len(self.agents)

    def line_up(self, opinions: Mapping[str, Floats], rows: int) -> Floats:
        """Each author's opinions (stages, rows) in this pool's order. Strangers are left out."""
        lined_up = np.full((self.stages, len(self.agents), rows), np.nan, np.float32)
        for place, name in enumerate(self.agents):
            if name in opinions:
                lined_up[:, place] = opinions[name][: self.stages]
        return lined_up

    def evidence(self, opinions: Floats) -> Floats:
        """How far each voice is from neutral (voices, rows)."""
        voices = opinions[: self.stages].reshape(len(self.weights), -1)
        evidence: Floats = np.clip(voices, self.low[:, None], self.high[:, None]) - self.neutral[:, None]
        return evidence

    def completed(self, opinions: Floats) -> Floats:
        """The evidence (voices, rows), with what is missing estimated from what is there."""
        evidence = self.evidence(opinions)
        for missing, rows in gaps(np.isnan(evidence)):
            evidence[np.ix_(missing, rows)] = self._stand_ins(missing) @ evidence[np.ix_(~missing, rows)]
        return evidence

    def shares(self, opinions: Floats) -> Floats:
        """Each agent's part of the log-odds (agents, rows). A missing voice's goes to its stand-ins."""
        evidence = self.evidence(opinions)
        shares = self.weights[:, None] * evidence
        for missing, rows in gaps(np.isnan(evidence)):
            shares[np.ix_(missing, rows)] = 0
            credit = self.weights[missing] @ self._stand_ins(missing)
            shares[np.ix_(~missing, rows)] += credit[:, None] * evidence[np.ix_(~missing, rows)]
        by_agent: Floats = shares.reshape(self.stages, len(self.agents), -1).sum(axis=0)
        return by_agent

    def log_odds(self, opinions: Floats) -> Floats:
        pooled: Floats = logit(self.base_rate) + self.weights @ self.completed(opinions)
        return pooled

    def _stand_ins(self, missing: Bools) -> Floats:
        """The regression (missing, present) of missing voices on present ones."""
        precision = self._precision[missing]
        return -np.linalg.solve(precision[:, missing], precision[:, ~missing])

    @cached_property
    def _precision(self) -> Floats:
        """With the inverse at hand, a regression costs little when few voices are missing, as is usual."""
        return np.linalg.inv(self.covariance)


@dataclass(frozen=True)
class Listening:
    """What second thoughts hear. It is fixed at training, so newcomers and outcomes leave it alone."""

    pool: Pool
    voices: Ints  # heard one by one, beside the pooled opinion

    def hear(self, opinions: Floats) -> Floats:
        """(1 + voices, rows): the pooled log-odds, then the evidence of each voice listened to."""
        evidence = self.pool.completed(opinions)
        pooled = logit(self.pool.base_rate) + self.pool.weights @ evidence
        return np.vstack([pooled, evidence[self.voices]], dtype=np.float32)

    def hear_from(self, authors: Mapping[str, Floats], rows: int) -> Floats:
        """As `hear`, from each author's opinions (stages, rows)."""
        return self.hear(self.pool.line_up(authors, rows))

    def inputs(self, heard: Floats) -> Floats:
        """What was heard, scaled for a network."""
        scale = np.sqrt(self.pool.covariance.diagonal()[self.voices]) + 0.5
        centred = heard[0] - float(logit(self.pool.base_rate))
        return np.vstack([centred / 2, heard[1:] / scale[:, None].astype(np.float32)])


def gaps(missing: Bools) -> Iterator[tuple[Bools, Ints]]:
    """Each distinct way of being incomplete in (things, rows): which things lack, and in which rows."""
    rows = np.flatnonzero(missing.any(axis=0))
    if not len(rows):
        return
    packed = np.ascontiguousarray(np.packbits(missing[:, rows], axis=0).T)
    _, kinds, counts = np.unique(
        packed.view(f"V{packed.shape[1]}")[:, 0], return_inverse=True, return_counts=True
    )
    for group in np.split(rows[np.argsort(kinds, kind="stable")], np.cumsum(counts)[:-1]):
        yield missing[:, group[0]], group
