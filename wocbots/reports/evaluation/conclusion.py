"""What an evaluation comes to, for a reader who has to decide whether the crowd is used."""

from dataclasses import dataclass

import numpy as np

from wocbots.data.arrays import Bools, Floats, Ints
from wocbots.reports.evaluation.breakdown import Breakdown, calibration_of
from wocbots.reports.evaluation.comparison import Comparison
from wocbots.reports.evaluation.intervals import Estimate, mean_of
from wocbots.reports.evaluation.scores import Evaluation, short_labels
from wocbots.reports.short_names import shortened
from wocbots.reports.terminal import percent, printable, some_of

FEWEST_OF_A_LABEL = 10  # with fewer, no interval is to be trusted
MANY_UNDECIDED = 0.05


@dataclass(frozen=True)
class Conclusion:
    advice: str
    is_warning: bool
    findings: tuple[str, ...]


def conclude(
    result: Evaluation,
    trained_on: bool,
    breakdown: Breakdown | None = None,
    comparison: Comparison | None = None,
) -> Conclusion:
    """Return the advice and its findings. `trained_on` says whether the crowd was trained on any of the rows."""
    saving, gap = _saving(result), _calibration_gap(result)
    parts = some_of(breakdown.miscalibrated, (each.name for each in breakdown.parts)) if breakdown else ""
    findings = (
        comparison and comparison.conclusion,
        _ranking(result),
        _calls(result),
        saving and bool(result.decided.any()) and _saving_text(result, saving),
        gap,
        breakdown and parts and f'By "{shortened(breakdown.column)}", the probabilities are off in {parts}.',
        _undecided(result),
    )
    warning = _warning(result, trained_on, saving, comparison)
    advice = warning or _approval(
        result, f"Release {result.release}" if comparison else "The crowd", bool(gap), parts
    )
    return Conclusion(printable(advice), bool(warning), tuple(printable(each) for each in findings if each))


def is_guessing(result: Evaluation) -> bool:
    """Say whether the ROC AUC's interval reaches down to a half."""
    low = result.scores.roc_auc_low
    return bool(result.decided.any()) and low is not None and low <= 0.5


def _warning(
    result: Evaluation, trained_on: bool, saving: Estimate | None, comparison: Comparison | None
) -> str:
    positive = result.rows.positive
    rarer = min(len(np.unique(result.groups[side])) for side in (positive, ~positive))
    if rarer < FEWEST_OF_A_LABEL or saving is None:
        return f"These rows are too few to judge by. Evaluate on at least {FEWEST_OF_A_LABEL} cases of each label."
    if result.away:
        away = some_of(result.away, (each.name for each in result.status.members))
        return f"Don't judge by this run, since it lacks {away}. Evaluate again when all are back."
    if not result.decided.any():
        return "The crowd gave no verdict on any of these rows, so there is nothing to judge it by."
    if is_guessing(result):
        return "Don't rely on these verdicts: on these rows the crowd is no better than guessing."
    if trained_on:
        return "Don't judge by these rows, since the crowd was trained on some. Evaluate on rows that it never saw."
    if comparison and not comparison.is_fair:
        return "Don't choose between the releases by this run, since it is not a fair test of the live one."
    if comparison and comparison.is_worse:
        return f"Don't promote release {result.release}: on these rows it is worse than the live one."
    if saving.low <= 0:
        return (
            f"The crowd ranks rows better than guessing, but at this threshold it doesn't clearly beat calling them "
            f"all {_default_label(result)[1]}. Choose a threshold from what each mistake costs, or test on more rows."
        )
    return ""


def _approval(result: Evaluation, subject: str, miscalibrated: bool, parts: str) -> str:
    advice = f"{subject} is worth using on cases like these, at its threshold of {result.threshold:.3g}."
    if miscalibrated:
        advice += " But its probabilities are off, so train it again on recent outcomes."
    elif parts:
        advice += f" But look into {parts}, where its probabilities are off."
    if result.scores.undecided >= MANY_UNDECIDED * result.scores.rows:
        advice += " Rows with no verdict will need deciding some other way."
    return advice


def _ranking(result: Evaluation) -> str:
    scores, (yes, no) = result.scores, _labels(result)
    if scores.roc_auc is None or scores.roc_auc_low is None or scores.roc_auc_high is None:
        return ""
    if not result.decided.any():
        return ""
    return (
        f"Given one {yes} and one {no}, it ranks them rightly {scores.roc_auc:.0%} of the time "
        f"(95% interval: {scores.roc_auc_low:.0%} to {scores.roc_auc_high:.0%}). Guessing gives 50%."
    )


def _calls(result: Evaluation) -> str:
    counts, (yes, no), positives = result.confusion, _labels(result), int(result.rows.positive.sum())
    return (
        f"It called {percent(float(result.called_positive.mean()))} of the rows {yes}. "
        f"That caught {counts.true_positives:,} of the {positives:,} that were, "
        f"and was wrong about {counts.false_alarms:,} of the {result.scores.rows - positives:,} that were {no}."
    )


def _miss_cost(result: Evaluation) -> float:
    """Return the cost of a miss, in false alarms, that the threshold implies. A share of votes implies equal costs."""
    return (1 - result.threshold) / result.threshold if result.unit.is_probability else 1.0


def _default_label(result: Evaluation) -> tuple[bool, str]:
    """Return the cheaper label to give to every row: whether it is the positive one, and its name."""
    rate = result.scores.base_rate
    is_positive = rate * _miss_cost(result) > 1 - rate
    return is_positive, _labels(result)[not is_positive]


def _saving(result: Evaluation) -> Estimate | None:
    default = _default_label(result)[0]
    departs = result.decided & (result.called_positive != default)
    return saving_of(departs, result.rows.positive, default, _miss_cost(result), result.groups)


def saving_of(
    departs: Bools, positive: Bools, default: bool, miss_cost: float, groups: Ints
) -> Estimate | None:
    """Return what the rows that depart from the `default` label save, as a share of the cost of giving it to all.

    A costly mistake that these rows happen to lack would leave the interval too narrow. So, as Agresti and Coull did
    for a share, the interval adds two departures that were right and two that were wrong.
    """

    def estimate(departs: Bools, positive: Bools, groups: Ints) -> Estimate | None:
        if_wrong: Floats = np.where(positive, miss_cost, 1)
        without = if_wrong * (positive != default)
        saved = departs * np.where(positive != default, if_wrong, -if_wrong)
        if not without.any():
            return None
        part = saved.sum() / without.sum()
        return mean_of(part + (saved - part * without) / without.mean(), groups)  # the delta method

    seen = estimate(departs, positive, groups)
    padded = estimate(
        np.append(departs, [True] * 4),
        np.append(positive, [True, False] * 2),
        np.append(groups, -np.arange(1, 5)),
    )
    return seen and padded and Estimate(seen.value, min(padded.low, seen.value), max(padded.high, seen.value))


def _saving_text(result: Evaluation, saving: Estimate) -> str:
    miss = _miss_cost(result)
    if np.isclose(miss, 1):
        costs = "If a miss and a false alarm cost the same"
    elif miss > 1:
        costs = f"If a miss costs as much as {miss:,.3g} false alarms, as the threshold implies"
    else:
        costs = f"If a false alarm costs as much as {1 / miss:,.3g} misses, as the threshold implies"
    sign, change = (1, "less") if saving.value >= 0 else (-1, "more")
    low, high = sorted((sign * saving.low, sign * min(saving.high, 1)))
    return (
        f"{costs}, its mistakes cost {abs(saving.value):.0%} {change} than calling every row "
        f"{_default_label(result)[1]} (95% interval: {low:z,.0%} to {high:z,.0%})."
    )


def _calibration_gap(result: Evaluation) -> str:
    found = calibration_of(result, result.decided)
    if not (found and found.is_off):
        return ""
    return (
        f"Its probabilities run too {'high' if found.said > found.seen.value else 'low'}: they average "
        f"{percent(found.said)}, and {percent(found.seen.value)} of those rows were {_labels(result)[0]}."
    )


def _undecided(result: Evaluation) -> str:
    if not (undecided := result.scores.undecided):
        return ""
    return f"It gave no verdict on {undecided:,} of the rows ({percent(undecided / result.scores.rows)})."


def _labels(result: Evaluation) -> tuple[str, str]:
    """Return the positive and the negative label, in quotes."""
    yes, no = short_labels(result.rows.labels)
    return f'"{yes}"', f'"{no}"'
