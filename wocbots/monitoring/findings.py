"""What a month's outcomes can't show yet, and what has gone wrong in it.

A warning needs a gap that is both large and beyond chance. The outcomes that come first are seldom typical, so an
incomplete month is blamed only for what no awaited outcome could undo.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import floor, hypot, sqrt

import numpy as np

from wocbots.crowd.crowd import Crowd
from wocbots.crowd.rules.registry import rules_of, unit_named
from wocbots.monitoring.report import Period
from wocbots.targets.scales import decimals_for, number_text

STANDARD_ERRORS = 3.3  # chance passes this in one month of a thousand
IN_AN_INTERVAL = 2 * 1.96  # the standard errors from one end of a 95% interval to the other
FEWEST_OUTCOMES = 30  # for a warning, since fewer give too rough an interval
LEAST_DROP = 0.02  # in the main score
LEAST_GAP = 0.1  # between prediction and outcome, over the rarer label's rate or the unit of error
LARGE_PSI = 0.25
CHANCE_PSI = 28  # the chi-square of ten bins that chance passes one time in a thousand


def with_findings(period: Period, earlier: Sequence[Period], crowd: Crowd) -> Period:
    warnings = _on_shift(period, earlier), _on_calibration(period, crowd), _on_score(period, earlier, crowd)
    notes = _on_awaited(period, crowd), _on_one_label(period, crowd)
    return replace(period, notes=tuple(filter(None, notes)), warnings=tuple(filter(None, warnings)))


def _on_awaited(period: Period, crowd: Crowd) -> str:
    if period.complete or period.mean_prediction is None:
        return ""
    if not period.outcomes:
        return "No outcome has come yet."
    share = f"only {floor(100 * period.known)}%" if period.known >= 0.01 else "under 1%"
    text = f"Outcomes have come for {share} of the cases, and may not be typical of the rest."
    if crowd.target.has_threshold and period.least is not None and period.most is not None:
        span = f"from {period.least:.1%} to {period.most:.1%}"
        text += f' The share of "{crowd.labels.positive}" can still end anywhere {span}.'
    return text


def _on_one_label(period: Period, crowd: Crowd) -> str:
    if not period.outcomes or period.d2 is not None:
        return ""
    return f"Every outcome is the same, so there is no {_score_title(crowd)}."


def _on_shift(period: Period, earlier: Sequence[Period]) -> str:
    if period.psi is None:
        return ""
    first = [each for each in earlier if each.psi is None and each.quantiles][-1]
    chance = CHANCE_PSI * sum(1 / (each.decisions - each.no_verdict) for each in (first, period))
    if period.psi < max(LARGE_PSI, chance):
        return ""
    return f"The predictions are spread unlike those of {first.period} (PSI {period.psi:.2f})."


def _on_calibration(period: Period, crowd: Crowd) -> str:
    if not unit_named(rules_of(crowd).unit).is_probability or period.outcomes < FEWEST_OUTCOMES:
        return ""
    target = crowd.target
    expected = period.expected if period.complete else period.mean_prediction
    least, most = (period.observed, period.observed) if period.complete else (period.least, period.most)
    if expected is None or least is None or most is None:
        return ""
    if target.has_classes:
        unit = min(expected, 1 - expected)
        error = sqrt(expected * (1 - expected) * period.known / period.outcomes)
    else:
        unit, error = float(target.error_unit(np.array([expected]))[0]), 0
    error = max(error, _standard_error(period.observed_low, period.observed_high) * period.known)
    nearest = min(max(expected, least), most)
    if abs(nearest - expected) <= max(STANDARD_ERRORS * error, LEAST_GAP * unit):
        return ""
    side, bound = ("low", "at least") if nearest > expected else ("high", "at most")
    said, seen = (
        f"{each:.1%}" if target.has_classes else number_text(each, decimals_for(unit))
        for each in (expected, nearest)
    )
    outcomes = f"the outcomes {seen}" if period.complete else f"the outcomes will average {bound} {seen}"
    return f"The predictions run too {side}: they average {said}, and {outcomes}."


def _on_score(period: Period, earlier: Sequence[Period], crowd: Crowd) -> str:
    """Compare a complete month's main score with the mean of the complete months before it."""
    name = "roc_auc" if crowd.target.has_threshold else "d2"
    judged = [
        each
        for each in (*earlier, period)
        if each.complete and each.outcomes >= FEWEST_OUTCOMES and None not in each.score(name)
    ]
    if len(judged) < 2 or judged[-1] is not period:
        return ""
    scores = np.array([each.score(name)[0] for each in judged])
    errors = np.array([_standard_error(*each.score(name)[1:]) for each in judged])
    weights = np.array([each.outcomes for each in judged[:-1]]) / sum(each.outcomes for each in judged[:-1])
    before, error = weights @ scores[:-1], hypot(errors[-1], *(weights * errors[:-1]))
    if before - scores[-1] <= max(STANDARD_ERRORS * error, LEAST_DROP):
        return ""
    return f"The {_score_title(crowd)} fell to {scores[-1]:z.3f}, from {before:z.3f} in the complete months before."


def _standard_error(low: float | None, high: float | None) -> float:
    return np.inf if low is None or high is None else (high - low) / IN_AN_INTERVAL


def _score_title(crowd: Crowd) -> str:
    return "ROC AUC" if crowd.target.has_threshold else "D²"
