"""Checking that reported outcomes are a fair sample before they change the weights. docs/releases.md has the rules."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np

from wocbots.crowd.crowd import Crowd
from wocbots.crowd.rules.deliberate.audit import LabelledOpinions
from wocbots.crowd.rules.outcomes import ImplausibleOutcomesError
from wocbots.data.arrays import Bools, Floats, Ints, logit, sigmoid
from wocbots.data.columns.column import Labels

TOLERATED_ODDS = 1.5  # the factor by which missing outcomes may have skewed the odds of the positive label
LOG_LIKELIHOOD_RATIO = 12  # chance reaches it about once in a million
BLOCK = 200  # outcomes
CONFIRMED, CONTRADICTED = 3, -4  # in standard errors of the correlation between opinions and labels


@dataclass(frozen=True)
class Expectation:
    """What training says of the rows whose outcomes are known."""

    log_odds: Floats
    base_rate: float
    training_rows: int

    def surprise(self, labels: Bools, rows: Bools) -> int:
        """Return 1 if these rows have clearly too many positives, -1 if they have clearly too few, and else 0."""
        if not rows.any():
            return 0
        rate = float(labels[rows].mean())
        fair, tolerated = (self._nearest_rate(rate, rows, odds) for odds in (1, TOLERATED_ODDS))
        return (
            0
            if _could_be_chance(rate, fair, int(rows.sum()), self.training_rows)
            else int(np.sign(rate - tolerated))
        )

    def _nearest_rate(self, rate: float, rows: Bools, odds: float) -> float:
        """Return the rate nearest to `rate` that these rows could have, if their odds are off by up to that factor.

        A lender may report only on those whom it approved, whose rate is then the predicted one. If a party's data
        has drifted, the predictions are wrong, and the base rate still holds. Anything between the two is fair.
        """
        forecasts = self.log_odds[rows], logit(self.base_rate)
        rates = [np.mean(sigmoid(each + side * np.log(odds))) for each in forecasts for side in (-1, 1)]
        return float(np.clip(rate, min(rates), max(rates)))


def require_not_swapped(
    new: LabelledOpinions, log_odds: Floats, suspects: Collection[str], crowd: Crowd
) -> None:
    """Raise if the new outcomes count against the crowd and confirm no agent, or would suspend every agent.

    `log_odds` are the crowd's on these rows, and `suspects` are the agents that the audit would suspend.
    """
    labels, accused = crowd.labels, set(suspects) - crowd.trust.suspended.keys()
    confirmed = [first for first in new.opinions[0] if _agreement(first, new.labels) > CONFIRMED]
    # Each block is judged apart too, or an honest report would cover for a swapped one that waits with it.
    blocks = [slice(None), *(slice(start, start + BLOCK) for start in range(0, len(log_odds), BLOCK // 2))]
    is_reversed = any(
        _agreement(log_odds[rows], new.labels[rows]) < CONTRADICTED
        and all(_agreement(first[rows], new.labels[rows]) < 0 for first in confirmed)
        for rows in blocks
    )
    if is_reversed or (accused and (not confirmed or len(suspects) == len(crowd.agents))):
        raise ImplausibleOutcomesError(
            f'they contradict the agents, as they would if "{labels.positive}" and "{labels.negative}" were swapped. '
            "Report them again with the right labels. If they are right, check the parties' data, and train again."
        )


def require_both_sides(
    known: LabelledOpinions,
    is_new: Bools,
    expected: Expectation,
    unreported: Callable[[Ints], int],
    labels: Labels,
) -> None:
    """Raise if missing outcomes may have skewed the latest ones, or else all the known ones together.

    The latest may be one-sided if they even the others out, as repayments do that follow the defaults.
    """
    excess, rows = known.labels - sigmoid(expected.log_odds), _latest(known.labels, is_new)
    if abs(excess.sum()) <= abs(excess[~rows].sum()) or not expected.surprise(known.labels, rows):
        if expected.surprise(known.labels, ~is_new):
            return  # a real change of the rate has counted before
        rows = np.ones(len(rows), bool)
    if side := expected.surprise(known.labels, rows):
        common, rare = (labels.positive, labels.negative)[::side]
        rare_rows = int(np.sum(known.labels[rows] == (side < 0)))
        if rare_rows + unreported(known.decisions[rows]) > TOLERATED_ODDS * rare_rows:
            raise ImplausibleOutcomesError(
                f'far more of them are "{common}" than the crowd expected, and other decisions have no outcome yet. '
                f'Report the "{rare}" outcomes too. If the rate has really changed, train again.'
            )


def _latest(labels: Bools, is_new: Bools) -> Bools:
    """Return the new rows and, if they all have one label, the unbroken run of that label before them.

    Defaults that are reported one at a time are then judged together.
    """
    in_run = np.logical_and.accumulate(labels[::-1] == labels[-1:])[::-1]
    return is_new | in_run if is_new.any() else is_new


def _could_be_chance(rate: float, fair: float, rows: int, training_rows: int) -> bool:
    """Run a likelihood-ratio test. The fair rate was itself estimated, from the training rows."""
    seen, foreseen = np.array([[rate, 1 - rate], [fair, 1 - fair]]).clip(1e-9)
    divergence = seen @ np.log(seen / foreseen)
    return bool(divergence / (1 / rows + 1 / training_rows) < LOG_LIKELIHOOD_RATIO)


def _agreement(opinions: Floats, labels: Bools) -> float:
    """Return how many standard errors the correlation of opinions and labels is above zero."""
    spoke = ~np.isnan(opinions)
    opinions, labels = opinions[spoke].astype(np.float64), labels[spoke]
    if len(labels) < 2 or labels.all() or not labels.any() or not np.ptp(opinions):
        return 0.0
    return float(np.corrcoef(opinions, labels)[0, 1] * np.sqrt(len(labels) - 1))
