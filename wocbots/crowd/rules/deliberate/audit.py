"""Finding agents that do much worse than they did in training. Refitting weights alone doesn't stop a liar.

A second thought that missed someone whom it heard in training can't be held to its record. It then fails only by its
range, or by doing far worse than silence, so a milder lie passes for as long as that lasts.
"""

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from wocbots.crowd.pooling.pool import Pool
from wocbots.data.arrays import Bools, Floats, Ints
from wocbots.targets.target import Values

STANDARD_ERRORS = 5
STANDARD_ERRORS_OF_HARM = 8  # an honest thought that misses the one it leaned on does some harm too
STANDARD_ERRORS_OF_LOSS = 3  # above silence, for a voice that has also fallen short of its record
FEWEST_ROWS = 20  # of a class, to judge an agent on it
RARE_CLASS = 0.1  # of the rows
OUT_OF_RANGE_SHARE = 0.1
MORE_GAPS = 0.2  # of the rows
FAILING = ("its first opinions", "its second thoughts", "its second thoughts")


@dataclass(frozen=True)
class LabelledOpinions:
    """Opinions on rows whose outcomes are known, oldest first, with agents in the pool's order."""

    opinions: Floats  # (stages, agents, rows)
    counted: Bools  # (agents, rows): whether the others listened to it
    away: Bools  # (agents, rows): it was not asked, so its silence says nothing
    missed: Bools  # (agents, rows): it could not hear someone whom it heard in training
    labels: Values  # a count or an amount is for each unit of exposure
    exposures: Floats
    numbers: Ints  # of the outcomes
    decisions: Ints

    def take(self, rows: Ints | Bools | slice) -> "LabelledOpinions":
        return LabelledOpinions(*(getattr(self, each.name)[..., rows] for each in fields(self)))


class Auditor:
    """Holds each voice's record, which is its loss within each stratum of the training rows.

    Each class is a stratum, but the rare ones share one. Labels that are numbers have just one.
    """

    def __init__(self, pool: Pool, opinions: Floats, labels: Values, exposures: Floats) -> None:
        self._pool, self._rates = pool, np.ones(1)
        if pool.target.has_classes:
            rates = np.ravel(pool.base_rate)
            self._rates = rates if pool.target.shape else np.append(1 - rates, rates)
        places = np.where(self._rates < RARE_CLASS, -1, np.arange(len(self._rates)))
        _, self._stratum_of = np.unique(places, return_inverse=True)
        self._shares = np.bincount(self._stratum_of, self._rates)
        losses = self._losses(opinions, np.zeros(opinions.shape[1:], bool), labels, exposures)
        self._usual_gaps = np.isnan(opinions[0]).mean(axis=1)
        self._records = [_summary(losses[..., rows]) for rows in self._strata(labels)]

    def suspects(self, recent: LabelledOpinions) -> dict[int, str]:
        """Return the agents, by place, that fell far short of their record on these rows, and how.

        Each class is judged apart, so a shift in the base rate is nobody's fault. Once an agent is
        suspected at one stage, later stages are judged only on rows where nobody listened to it.
        """
        found: dict[int, str] = {}
        failing = None
        for stage in range(self._pool.stages):
            failing = self._failing(recent, list(found)) if failing is None else failing
            if places := np.flatnonzero(failing[stage]).tolist():
                reason = f"suspended because {FAILING[stage]} have lately been far worse than in training"
                found, failing = found | dict.fromkeys(places, reason), None
        return found

    def _failing(self, recent: LabelledOpinions, suspects: list[int]) -> Bools:
        """Flag the voices (stages, agents) that fail on the rows where nobody listened to the suspects."""
        clean = recent.take(recent.counted[suspects].sum(axis=0) == 0)
        opinions, away = clean.opinions.copy(), clean.away.copy()
        opinions[:, suspects], away[suspects] = np.nan, True
        losses = self._losses(opinions, away, clean.labels, clean.exposures)
        unlike_training = np.zeros(losses.shape, bool)
        unlike_training[1:] = clean.missed | self._heard_new_gaps(clean)
        failing = self._falls_short(np.where(unlike_training, np.nan, losses), clean.labels)
        if unlike_training.any():
            failing |= self._does_harm(np.where(unlike_training, losses, np.nan), clean.labels)
        return failing | self._out_of_range(opinions)

    def _heard_new_gaps(self, rows: LabelledOpinions) -> Bools:
        """Flag (agents, rows) where another agent had no record, and lately lacks far more than in training."""
        gaps = np.isnan(rows.opinions[0]) & ~rows.away
        share = gaps.sum(axis=1) / np.maximum((~rows.away).sum(axis=1), 1)
        gaps &= (share > self._usual_gaps + MORE_GAPS)[:, None]
        return gaps.sum(axis=0) > gaps

    def _falls_short(self, losses: Floats, labels: Values) -> Bools:
        """Flag the voices (stages, agents) that are clearly worse than their record in a class, and do harm overall.

        Harm is doing clearly worse than silence, or having twice the loss. When the rows drift, or only approved
        applicants have outcomes, an honest agent does worse on one class but better on another.
        """
        worse = np.zeros(losses.shape[:2], bool)
        now, then, doubt = np.zeros((3, *worse.shape))
        for rows, record in zip(self._strata(labels), self._records, strict=True):
            recent, share = _summary(losses[..., rows]), rows.sum() / max(len(labels), 1)
            variance = np.maximum(recent.variance, record.variance)
            squared_error = variance / np.maximum(recent.rows, 1) + record.variance / np.maximum(
                record.rows, 1
            )
            enough = np.minimum(recent.rows, record.rows) >= FEWEST_ROWS
            worse |= enough & (recent.mean - record.mean > STANDARD_ERRORS * np.sqrt(squared_error) + 1e-6)
            now, then = now + share * recent.mean, then + share * record.mean
            doubt += share**2 * recent.variance / np.maximum(recent.rows, 1)
        harmful = now > STANDARD_ERRORS_OF_LOSS * np.sqrt(doubt)
        if self._pool.target.has_classes:  # with numbers, a change of their level can double anyone's loss
            silence = -np.log(self._rates.clip(1e-9))[self._classes(labels)].sum() / max(len(labels), 1)
            harmful |= silence + now > 2 * (silence + then)
        return worse & harmful

    def _does_harm(self, losses: Floats, labels: Values) -> Bools:
        """Flag the voices (stages, agents) that are clearly worse than silence, at the class balance of training."""
        shares = self._shares[:, None, None]
        rows, means, variances = np.stack(
            [_summary(losses[..., each]) for each in self._strata(labels)], axis=1
        )
        squared_error = (shares**2 * variances / np.maximum(rows, 1)).sum(axis=0)
        harm = (shares * means).sum(axis=0)
        return (rows >= FEWEST_ROWS).all(axis=0) & (
            harm > STANDARD_ERRORS_OF_HARM * np.sqrt(squared_error) + 1e-6
        )

    def _out_of_range(self, opinions: Floats) -> Bools:
        """Flag the voices (stages, agents) that are often far outside their training range.

        Clipping hides much of that from the loss.
        """
        pool = self._pool
        shape = pool.stages, len(pool.agents), pool.target.outputs
        low, high = (bound.reshape(*shape, 1) for bound in (pool.low, pool.high))
        margin = (high - low) / 2 + 1
        voices = pool.target.by_voice(opinions).reshape(*shape, opinions.shape[-1])
        outside = ((voices < low - margin) | (voices > high + margin)).any(axis=2).sum(axis=-1)
        return outside >= np.maximum(
            FEWEST_ROWS, OUT_OF_RANGE_SHARE * (~np.isnan(voices[:, :, 0])).sum(axis=-1)
        )

    def _classes(self, labels: Values) -> Ints:
        target = self._pool.target
        return target.classes(labels) if target.has_classes else np.zeros(len(labels), int)

    def _strata(self, labels: Values) -> Bools:
        """Return which rows are in each stratum (strata, rows)."""
        return self._stratum_of[self._classes(labels)] == np.arange(len(self._shares))[:, None]

    def _losses(self, opinions: Floats, away: Bools, labels: Values, exposures: Floats) -> Floats:
        """Return what each voice alone adds to the loss of the stages before it (stages, agents, rows).

        Where having no record moves a verdict, saying so is judged as a first opinion is.
        """
        pool, target = self._pool, self._pool.target
        shape = pool.stages, len(pool.agents), *target.shape, len(labels)
        weighed = (pool.weights * pool.completed(opinions).T).T.reshape(shape).sum(axis=1, keepdims=True)
        before = pool.base + weighed.cumsum(axis=0) - weighed
        evidence, telling = pool.evidence(opinions).reshape(shape), pool.with_everyone.telling
        unasked = np.expand_dims(away[telling], (1,) * len(target.shape))
        of_gaps = np.where(unasked, np.nan, pool.with_everyone.of_missingness(opinions[0]))
        before[1:] += pool.shift + np.nansum(of_gaps, axis=0)
        evidence[0, telling] = np.where(np.isnan(evidence[0, telling]), of_gaps, evidence[0, telling])
        encoded, weights = target.encode(labels), exposures * len(labels) / (exposures.sum() or 1)
        return weights * (target.loss(before + evidence, encoded) - target.loss(before, encoded))


class Summary(NamedTuple):
    """The count, mean and variance of each voice's losses, over the rows that it spoke on."""

    rows: Ints
    mean: Floats
    variance: Floats


def _summary(losses: Floats) -> Summary:
    rows = (~np.isnan(losses)).sum(axis=-1)
    mean = np.nansum(losses, axis=-1) / np.maximum(rows, 1)
    return Summary(rows, mean, np.nansum((losses - mean[..., None]) ** 2, axis=-1) / np.maximum(rows - 1, 1))
