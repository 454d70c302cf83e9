"""Checking that reported outcomes are a fair sample before they change the weights.

Outcomes are held if they are one-sided, if their labels look swapped, or if their numbers are absurd. Held outcomes are
judged again with each later report. A real change of the rate passes once most decisions have their outcomes. A lie
that looks just like a swap of two classes holds the report, and suspends nobody.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from wocbots.crowd.crowd import Crowd
from wocbots.crowd.pooling.pool import Pool
from wocbots.crowd.rules.deliberate.audit import LabelledOpinions
from wocbots.crowd.rules.outcomes import ImplausibleOutcomesError
from wocbots.data.arrays import Bools, Floats, Ints, logit
from wocbots.data.columns.column import Labels
from wocbots.targets.binary import YES_OR_NO
from wocbots.targets.target import Target, Values

# Each is a factor in the odds of a class, or in a count or an amount. Its log is a distance between scores.
TOLERATED_FACTOR = 1.5  # by which missing outcomes may skew the rest, if that is under a fifth of a deviation
ABSURD_FACTOR = 10  # by which no report may move the mean of labels that are numbers
WIDTHS_BEYOND = 10  # the range of the training labels, past which a number is taken for a mistake
LOG_LIKELIHOOD_RATIO = 12  # chance reaches it about once in a million
LIE_OVER_SWAP = 1.25  # by which the one must explain more than the other, in covariance
BLOCK = 200  # outcomes
CONFIRMED, CONTRADICTED = 3, -4  # in standard errors of the correlation between opinions and labels


class TrainedOn(NamedTuple):
    """The training rows that the weights are refitted to."""

    opinions: Floats
    labels: Values
    exposures: Floats


@dataclass(frozen=True)
class Expectation:
    """One output of the rows whose outcomes are known, with what training says of it."""

    target: Target  # of that output alone
    labels: Floats  # encoded
    weights: Floats  # each row's exposure, over that of an average training row
    scores: Floats
    base_rate: float
    training_rows: int
    unexplained: float  # the variance of the crowd's errors, over that which the loss assumes

    @property
    def is_high(self) -> Bools:
        return self.labels > self.base_rate

    def surprise(self, rows: Bools, tolerance: float | None = None) -> int:
        """Return 1 if these rows' labels are clearly too high, -1 if they are clearly too low, and else 0.

        `tolerance` is a distance between scores. By default it is how far missing outcomes may skew the rest.
        """
        if not rows.any():
            return 0
        deviation = 1 / np.sqrt(self.target.curvature(self.target.link(np.array([self.base_rate])))[0])
        tolerance = tolerance or np.log(TOLERATED_FACTOR) * min(1, deviation / 2)
        rate = float(np.average(self.labels[rows], weights=self.weights[rows]))
        fair, tolerated = (self._nearest_rate(rate, rows, each) for each in (0, tolerance))
        return 0 if self._could_be_chance(rate, fair, rows) else int(np.sign(rate - tolerated))

    def evens_out(self, rows: Bools) -> bool:
        """Return whether these rows bring the others nearer to what was predicted."""
        excess = self.weights * (self.labels - self.target.mean(self.scores))
        return bool(abs(excess.sum()) <= abs(excess[~rows].sum()))

    def _nearest_rate(self, rate: float, rows: Bools, tolerance: float) -> float:
        """Return the rate nearest to `rate` that these rows could have, if they are off by up to the tolerance.

        A lender may report only on those whom it approved, whose rate is then the predicted one. If a party's data
        has drifted, the predictions are wrong, and the base rate still holds. Anything between the two is fair.
        """
        forecasts = self.scores[rows], np.full(rows.sum(), self.target.base(self.base_rate))
        means = [self.target.mean(each + side * tolerance) for each in forecasts for side in (-1, 1)]
        rates = np.average(means, axis=1, weights=self.weights[rows])
        return float(np.clip(rate, rates.min(), rates.max()))

    def _could_be_chance(self, rate: float, fair: float, rows: Bools) -> bool:
        """Run a likelihood-ratio test. The fair rate was itself estimated, from the training rows."""
        foreseen, least = self.target.loss(self.target.link(np.array([fair, rate]), 1e-9), np.full(2, rate))
        doubt = self.unexplained * (1 / self.weights[rows].sum() + 1 / self.training_rows)
        return bool(foreseen - least < LOG_LIKELIHOOD_RATIO * doubt)


def expectations(pool: Pool, known: LabelledOpinions, training: TrainedOn) -> Iterator[Expectation]:
    """Yield an expectation for each output. Each of several classes is judged as a yes, against all the others."""
    target, scores, unexplained = pool.target, pool.log_odds(known.opinions), 1.0
    labels, weights = target.encode(known.labels), known.exposures / training.exposures.mean()
    if not target.has_classes:
        fitted, exposures = pool.log_odds(training.opinions), training.exposures / training.exposures.mean()
        errors = exposures * target.gradient(fitted, target.encode(training.labels))
        unexplained = float(errors @ errors / (exposures @ target.curvature(fitted)))
    if target.shape:
        target, scores = YES_OR_NO, logit(target.mean(scores))
    outputs = zip(np.atleast_2d(labels), np.atleast_2d(scores), np.ravel(pool.base_rate), strict=True)
    for own, said, rate in outputs:
        yield Expectation(target, own, weights, said, float(rate), len(training.labels), unexplained)


def require_within_reach(known: LabelledOpinions, trained_labels: Values) -> None:
    """Raise if a number lies so far from the training labels that it alone would bend the weights."""
    given, low, high = known.labels * known.exposures, trained_labels.min(), trained_labels.max()
    margin = WIDTHS_BEYOND * (high - low)
    for row in np.flatnonzero((given < low - margin) | (given > high + margin)):
        whose = f"that of decision {known.decisions[row]}" if known.decisions[row] else "one"
        raise ImplausibleOutcomesError(
            f"{whose} is {given[row]:,.10g}, and the training labels were from {low:,.10g} to {high:,.10g}. "
            "Report it again with the right label. If it is right, train again."
        )


def require_same_scale(expected: Expectation, is_new: Bools) -> None:
    """Raise if the mean of the new numbers is absurd, even though no outcome is missing."""
    if not expected.evens_out(is_new) and (side := expected.surprise(is_new, np.log(ABSURD_FACTOR))):
        raise ImplausibleOutcomesError(
            f"they are far {'higher' if side > 0 else 'lower'} than the crowd expected. "
            "Check their unit, and report them again. If they are right, train again."
        )


def require_not_swapped(
    new: LabelledOpinions, scores: Floats, suspects: Collection[str], crowd: Crowd
) -> None:
    """Raise if the new outcomes count against the crowd and confirm no agent, or would suspend every agent.

    `scores` are the crowd's on these rows, and `suspects` are the agents that the audit would suspend.
    """
    accused, any_confirmed, is_reversed = set(suspects) - crowd.trust.suspended.keys(), False, False
    encoded, firsts = crowd.target.encode(new.labels), crowd.target.at_stage(new.opinions, 0)
    for pair in _pairs(crowd.target):
        labels, pooled, said = _contrast(pair, encoded, scores, firsts)
        confirmed = [first for first in said if _agreement(first, labels) > CONFIRMED]
        any_confirmed |= bool(confirmed)
        # Each block is judged apart too, or an honest report would cover for a swapped one that waits with it.
        blocks = [slice(None), *(slice(start, start + BLOCK) for start in range(0, len(labels), BLOCK // 2))]
        if any(
            _agreement(pooled[rows], labels[rows]) < CONTRADICTED
            and all(_agreement(first[rows], labels[rows]) < 0 for first in confirmed)
            for rows in blocks
        ):
            is_reversed |= not _is_a_lone_liar(crowd, accused, pair, encoded, firsts)
    if is_reversed or (accused and (not any_confirmed or len(suspects) == len(crowd.agents))):
        names = crowd.labels.names
        fault = (
            f'"{names[1]}" and "{names[0]}" were swapped' if len(names) == 2 else "the labels were mixed up"
        )
        raise ImplausibleOutcomesError(
            f"they contradict the agents, as they would if {fault}. "
            "Report them again with the right labels. If they are right, check the parties' data, and train again."
        )


def require_both_sides(
    expected: Expectation,
    decisions: Ints,
    is_new: Bools,
    unreported: Callable[[Ints], int],
    sides: tuple[str, str],
) -> None:
    """Raise if missing outcomes may have skewed the latest ones, or else all the known ones together.

    The latest may be one-sided if they even the others out, as repayments do that follow the defaults.
    `sides` are the words for the high labels and the low ones.
    """
    rows = _latest(expected.is_high, is_new)
    if expected.evens_out(rows) or not expected.surprise(rows):
        if expected.surprise(~is_new):
            return  # a real change of the rate has counted before
        rows = np.ones(len(rows), bool)
    if side := expected.surprise(rows):
        common, rare = sides[::side]
        rare_rows = int(np.sum(expected.is_high[rows] == (side < 0)))
        if rare_rows + unreported(decisions[rows]) > TOLERATED_FACTOR * rare_rows:
            raise ImplausibleOutcomesError(
                f"far more of them are {common} than the crowd expected, and other decisions have no outcome yet. "
                f"Report the {rare} outcomes too. If the rate has really changed, train again."
            )


def words_for_sides(labels: Labels) -> list[tuple[str, str]]:
    """Return the words for the high labels and the low ones, for each output."""
    if labels.classes:
        return [(f'"{name}"', f'non-"{name}"') for name in labels.classes]
    return [(f'"{labels.positive}"', f'"{labels.negative}"') if labels.names else ("high", "low")]


def _pairs(target: Target) -> list[tuple[int, ...]]:
    """Return the classes two at a time. A target with one output has a single, empty pair."""
    return list(combinations(range(target.outputs), 2)) or [()]


def _contrast(pair: tuple[int, ...], labels: Floats, *scores: Floats) -> Sequence[Floats]:
    """Return the labels of the rows that have either class, and each of the scores that should rise with them."""
    if not pair:
        return labels, *scores
    one, other = pair
    rows = labels[one] != labels[other]
    return labels[one, rows], *((each[one] - each[other])[..., rows] for each in scores)


def _is_a_lone_liar(
    crowd: Crowd, accused: set[str], pair: tuple[int, ...], labels: Floats, firsts: Floats
) -> bool:
    """Return whether one agent is accused, and its saying the opposite explains more than a swap of the pair does."""
    if not pair or len(accused) != 1:
        return False
    assert crowd.trust.pool is not None
    own, swapped = firsts[:, crowd.trust.pool.agents.index(min(accused))], labels.copy()
    swapped[list(pair)] = labels[list(pair[::-1])]
    own = np.nan_to_num(own - np.nanmean(own, axis=1, keepdims=True))
    return bool(np.vdot(-own, labels) > LIE_OVER_SWAP * np.vdot(own, swapped))


def _latest(is_high: Bools, is_new: Bools) -> Bools:
    """Return the new rows and, if they are all on one side, the unbroken run on that side before them.

    Defaults that are reported one at a time are then judged together.
    """
    in_run = np.logical_and.accumulate(is_high[::-1] == is_high[-1:])[::-1]
    return is_new | in_run if is_new.any() else is_new


def _agreement(opinions: Floats, labels: Floats) -> float:
    """Return how many standard errors the correlation of opinions and labels is above zero."""
    spoke = ~np.isnan(opinions)
    opinions, labels = opinions[spoke].astype(np.float64), labels[spoke]
    if len(labels) < 2 or not np.ptp(labels) or not np.ptp(opinions):
        return 0.0
    return float(np.corrcoef(opinions, labels)[0, 1] * np.sqrt(len(labels) - 1))
