"""Weighing opinions into one, so that agents who know the same thing count once.

Opinions come as (stages, agents, rows), with NaN where an agent gave none. Stage 0 holds first
opinions, and each later stage the second thoughts that correct the stages before it. A *voice* is
one agent at one stage; voices are numbered stage by stage.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wocbots.tables.arrays import Bools, Floats, Ints, logit


@dataclass(frozen=True)
class Pool:
    agents: tuple[str, ...]
    base_rate: float
    weights: Floats  # (voices,), none negative
    neutral: Floats  # (voices,) the opinion that says no more than the base rate
    low: Floats  # (voices,) the range seen in training, to which every opinion is clipped
    high: Floats
    covariance: Floats  # (stages, agents, agents), within a class

    @cached_property
    def base(self) -> float:
        """The base rate's log-odds."""
        return float(logit(self.base_rate))

    @cached_property
    def stages(self) -> int:
        return len(self.weights) // len(self.agents)

    @cached_property
    def spread(self) -> Floats:
        """Each voice's standard deviation within a class."""
        spread: Floats = np.sqrt(self.covariance.diagonal(axis1=1, axis2=2)).ravel()
        return spread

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
        evidence: Floats = voices.clip(self.low[:, None], self.high[:, None])
        evidence -= self.neutral[:, None]
        return evidence

    def completed(self, opinions: Floats) -> Floats:
        """The evidence (voices, rows), with what is missing estimated from what is there."""
        evidence = self.evidence(opinions)
        for lacking, rows in gaps(np.isnan(evidence)):
            given = evidence.take(rows, axis=1)
            for missing, present, regression in self._stand_ins(lacking):
                evidence[missing[:, None], rows] = regression @ given[present]
        return evidence

    def shares(self, opinions: Floats) -> Floats:
        """Each agent's part of the log-odds (agents, rows). A missing voice's goes to its stand-ins."""
        evidence = self.evidence(opinions)
        shares = self._by_agent(self.weights, evidence)
        for lacking, rows in gaps(np.isnan(evidence)):
            weights, given = self.weights.copy(), evidence.take(rows, axis=1)
            for missing, present, regression in self._stand_ins(lacking):
                weights[present] += self.weights[missing] @ regression
            given[lacking] = 0
            shares[:, rows] = self._by_agent(weights, given)
        return shares

    def log_odds(self, opinions: Floats) -> Floats:
        pooled: Floats = self.base + self.weights @ self.completed(opinions)
        return pooled

    def _by_agent(self, weights: Floats, evidence: Floats) -> Floats:
        """The weighted evidence of each agent's voices, summed (agents, rows)."""
        shape = self.stages, len(self.agents)
        return np.einsum("sa,sar->ar", weights.reshape(shape), evidence.reshape(*shape, -1))

    def _stand_ins(self, lacking: Bools) -> Iterator[tuple[Ints, Ints, Floats]]:
        """For each stage: the voices missing, those present, and the regression (missing, present).

        Only voices of the same stage stand in. In training a second thought echoes the first
        opinions that it heard, but it knows nothing of one that was never given.
        """
        voices = np.arange(len(self.weights)).reshape(self.stages, -1)
        for stage, missing in enumerate(lacking.reshape(voices.shape)):
            precision, present = self._precision[stage][missing], ~missing
            regression = -np.linalg.solve(precision[:, missing], precision[:, present])
            yield voices[stage][missing], voices[stage][present], regression

    @cached_property
    def _precision(self) -> Floats:
        """With the inverse at hand, a regression costs little when few voices are missing, as is usual."""
        return np.linalg.inv(self.covariance)


def gaps(missing: Bools) -> Iterator[tuple[Bools, Ints]]:
    """Each distinct way of being incomplete in (things, rows): which things lack, and in which rows."""
    rows = np.flatnonzero(missing.any(axis=0))
    if not len(rows):
        return
    if (missing == missing[:, :1]).all():  # a lone row, or someone away for the whole round
        yield missing[:, 0], rows
        return
    packed = np.packbits(missing.take(rows, axis=1), axis=0)
    order = np.lexsort(packed[::-1])
    packed = packed.take(order, axis=1)
    changes = np.flatnonzero((packed[:, 1:] != packed[:, :-1]).any(axis=0))
    for group in np.split(rows[order], changes + 1):
        yield missing[:, group[0]], group
