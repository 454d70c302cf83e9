"""Weighing opinions into one, so that agents who know the same thing count once.

Opinions come as (stages, agents, rows), with NaN where an agent gave none. Stage 0 holds first
opinions, and each later stage the second thoughts that correct the stages before it. A *voice* is
one agent at one stage; voices are numbered stage by stage.

If the target has several outputs, each stage of the opinions has a place for each, and whatever is marked `...` has
an axis for them. A voice has one weight for all its outputs.

An agent may give none because it is *away*, which says nothing about the row, or because it was asked
and had no record. The second is *missingness*, and may say a good deal.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from wocbots.data.arrays import Bools, Floats, Ints
from wocbots.data.workspace import working_array
from wocbots.targets.target import PerOutput, Target, Values

T = TypeVar("T")

MOST_REMEMBERED = 256  # results for rosters, by one pool


@dataclass(frozen=True)
class Sample:
    """Training rows that stand for them all, by which a pool is calibrated for any roster."""

    opinions: Floats  # (stages, agents, rows), out of fold
    labels: Values


@dataclass(frozen=True)
class Weights:
    """How opinions add up to a score for one roster."""

    voices: Floats  # (voices,)
    away: Bools  # (agents,)
    missingness: Floats  # as a pool's, with zeros for those away
    shift: PerOutput = 0.0  # that keeps the mean verdict where it is with everyone

    @cached_property
    def telling(self) -> Ints:
        """The agents whose having a record or not says something."""
        return np.flatnonzero(self.missingness.any(axis=(0, *range(2, self.missingness.ndim))))

    def of_missingness(self, first: Floats) -> Floats:
        """Return what missingness adds for each telling agent (telling, ..., rows), given the first opinions."""
        spoke, abstained = self.missingness[:, self.telling, ..., None]
        lacking = np.isnan(first[self.telling])
        return np.where(np.expand_dims(lacking, tuple(range(1, spoke.ndim - 1))), abstained, spoke)


@dataclass(frozen=True)
class Pool:
    agents: tuple[str, ...]
    base_rate: PerOutput  # the mean label, as the target encodes it
    weights: Floats  # (voices,), none negative
    neutral: Floats  # (voices, ...) the opinion that says no more than the base rate
    low: Floats  # (voices, ...) the range seen in training, to which every opinion is clipped
    high: Floats
    covariance: Floats  # (stages, agents, agents), within a class
    # (2, agents, ...): the score that an agent adds by having a record of a row, and by having none.
    missingness: Floats
    sample: Sample | None  # without one, the weights are not calibrated for a roster
    # What each second thought's weight is drawn toward, and how hard. Outcomes refit by the same.
    thought_prior: float
    thought_ridge: float
    target: Target
    shift: PerOutput  # that makes the verdicts add up to the labels, if the target needs one
    # The agents whose first opinions follow a column's direction. Those opinions may only be added, never subtracted.
    monotonic: tuple[str, ...]

    @cached_property
    def monotonic_voices(self) -> Ints:
        return np.flatnonzero([name in self.monotonic for name in self.agents])

    @cached_property
    def with_everyone(self) -> Weights:
        return Weights(self.weights, np.zeros(len(self.agents), bool), self.missingness, self.shift)

    def unfitted_without(self, away: Bools) -> Weights:
        """Return the weights as they are, for a roster that lacks these agents."""
        return Weights(self.weights, away, (self.missingness.T * ~away[:, None]).T, self.shift)

    @cached_property
    def base(self) -> PerOutput:
        """The score of the mean label."""
        return self.target.base(self.base_rate)

    @cached_property
    def stages(self) -> int:
        return len(self.weights) // len(self.agents)

    @cached_property
    def spread(self) -> Floats:
        """Each voice's standard deviation within a class."""
        spread: Floats = np.sqrt(self.covariance.diagonal(axis1=1, axis2=2)).ravel()
        return spread

    def line_up(self, opinions: Mapping[str, Floats], rows: int) -> Floats:
        """Return each author's opinions (stages, rows) in this pool's order. Strangers are left out."""
        lined_up = working_array((self.stages * self.target.outputs, len(self.agents), rows), np.float32)
        lined_up.fill(np.nan)
        for place, name in enumerate(self.agents):
            if name in opinions:
                lined_up[:, place] = opinions[name][: len(lined_up)]
        return lined_up

    def evidence(self, opinions: Floats) -> Floats:
        """Return how far each voice is from neutral (voices, ..., rows)."""
        voices = self.target.by_voice(opinions[: self.stages * self.target.outputs])
        evidence = working_array(voices.shape, np.result_type(voices, self.low))
        np.minimum(np.maximum(voices, self.low[..., None], out=evidence), self.high[..., None], out=evidence)
        evidence -= self.neutral[..., None]
        return evidence

    def completed(self, opinions: Floats) -> Floats:
        """Return the evidence (voices, ..., rows), with what is missing estimated from what is there."""
        evidence = (whole := self.evidence(opinions)).reshape(len(self.weights), -1)
        for lacking, rows in gaps(np.isnan(evidence)):
            given = evidence.take(rows, axis=1)
            for missing, present, regression in self._stand_ins(lacking):
                evidence[missing[:, None], rows] = regression @ given[present]
        return whole

    def shares(self, opinions: Floats, weights: Weights | None = None) -> Floats:
        """Return each agent's part of the score (agents, ..., rows). A missing voice's goes to its stand-ins."""
        weights, evidence = (
            weights or self.with_everyone,
            self.evidence(opinions).reshape(len(self.weights), -1),
        )
        shares = self._by_agent(weights.voices, evidence)
        for lacking, rows in gaps(np.isnan(evidence)):
            given = evidence.take(rows, axis=1)
            given[lacking] = 0
            shares[:, rows] = self._by_agent(self.inherited(weights.voices, lacking), given)
        shares = shares.reshape(len(self.agents), *self.target.shape, opinions.shape[-1])
        if weights.telling.size:
            shares[weights.telling] += weights.of_missingness(opinions[0])
        if np.count_nonzero(weights.shift):  # those who spoke share it by weight
            parts = ~np.isnan(opinions[0]) * (weights.voices[: len(self.agents), None] + 1e-9)
            parts /= np.maximum(parts.sum(axis=0), 1e-9)
            shares += weights.shift * np.expand_dims(parts, tuple(range(1, shares.ndim - 1)))
        return shares

    def log_odds(self, opinions: Floats, weights: Weights | None = None) -> Floats:
        return self.weighed(self.completed(opinions), opinions[0], weights or self.with_everyone)

    def weighed(self, completed: Floats, first: Floats, weights: Weights) -> Floats:
        """Return the scores (..., rows) from completed evidence, and the first opinions as they were given."""
        pooled: Floats = self.base + weights.shift + weighted_sum(weights.voices, completed)
        return pooled + weights.of_missingness(first).sum(axis=0) if weights.telling.size else pooled

    def inherited(self, weights: Floats, lacking: Bools) -> Floats:
        """Return the weights (voices,), with those of the `lacking` voices passed to their stand-ins."""
        passed = np.where(lacking, 0, weights)
        for missing, present, regression in self._stand_ins(lacking):
            passed[present] += weights[missing] @ regression
        passed[self.monotonic_voices] = passed[self.monotonic_voices].clip(min=0)
        return passed

    def remembered(self, key: Hashable, work: Callable[[], T]) -> T:
        """Return the result of `work`, which is kept under this key for as long as the pool is."""
        if (result := self._remembered.get(key)) is None:
            if len(self._remembered) >= MOST_REMEMBERED:
                self._remembered.clear()
            result = self._remembered[key] = work()
        return result

    @cached_property
    def _remembered(self) -> dict[Hashable, Any]:
        return {}

    def _by_agent(self, weights: Floats, evidence: Floats) -> Floats:
        """Return the weighted evidence of each agent's voices, summed (agents, rows)."""
        shape = self.stages, len(self.agents)
        return np.einsum("sa,sar->ar", weights.reshape(shape), evidence.reshape(*shape, -1))

    def _stand_ins(self, lacking: Bools) -> Iterator[tuple[Ints, Ints, Floats]]:
        """Yield for each stage the voices missing, those present, and the regression (missing, present).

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
        """The inverse covariance, with which a regression costs little when few voices are missing."""
        return np.linalg.inv(self.covariance)


def weighted_sum(weights: Floats, evidence: Floats) -> Floats:
    """Return the sum (..., rows) of evidence (inputs, ..., rows) at these weights (inputs,)."""
    return weights @ evidence.swapaxes(0, -2)


def gaps(missing: Bools) -> Iterator[tuple[Bools, Ints]]:
    """Yield each distinct way of being incomplete in (things, rows): which things lack, and in which rows."""
    if not np.count_nonzero(missing):
        return
    rows = np.flatnonzero(missing.any(axis=0))
    if (missing == missing[:, :1]).all():  # a lone row, or someone away for the whole round
        yield missing[:, 0], rows
        return
    packed = np.packbits(missing.take(rows, axis=1), axis=0)
    order = np.lexsort(packed[::-1])
    packed = packed.take(order, axis=1)
    changes = np.flatnonzero((packed[:, 1:] != packed[:, :-1]).any(axis=0))
    for group in np.split(rows[order], changes + 1):
        yield missing[:, group[0]], group
