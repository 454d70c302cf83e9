"""What an evaluation comes to, for a reader who has to decide whether the crowd is used."""

from dataclasses import dataclass

import numpy as np

from wocbots.reports.evaluation.breakdown import Breakdown, calibration_of
from wocbots.reports.evaluation.intervals import Estimate, mean_of
from wocbots.reports.evaluation.scores import Evaluation
from wocbots.reports.terminal import listed, percent, printable, shortened

FEWEST_OF_A_LABEL = 10  # with fewer, no interval is to be trusted
MANY_UNDECIDED = 0.05


@dataclass(frozen=True)
class Conclusion:
    advice: str
    is_warning: bool
    findings: tuple[str, ...]


def conclude(result: Evaluation, trained_on: bool, breakdown: Breakdown | None = None) -> Conclusion:
    """Return the advice and its findings. `trained_on` says whether the crowd was trained on any of the rows."""
    saving, gap = _saving(result), _calibration_gap(result)
    parts = listed(breakdown.miscalibrated) if breakdown else ""
    findings = (
        _ranking(result),
        _calls(result),
        saving and _saving_text(result, saving),
        gap,
        breakdown and parts and f'By "{breakdown.column}", the probabilities are off in {parts}.',
        _undecided(result),
    )
    warning = _warning(result, trained_on, saving)
    advice = warning or _approval(result, bool(gap), parts)
    return Conclusion(printable(advice), bool(warning), tuple(printable(each) for each in findings if each))


def is_guessing(result: Evaluation) -> bool:
    """Say whether the ROC AUC's interval reaches down to a half."""
    return result.scores.roc_auc_low is not None and result.scores.roc_auc_low <= 0.5


def _warning(result: Evaluation, trained_on: bool, saving: Estimate | None) -> str:
    positive = result.rows.positive
    rarer = min(len(np.unique(result.groups[side])) for side in (positive, ~positive))
    if rarer < FEWEST_OF_A_LABEL or saving is None:
        return f"These rows are too few to judge by. Evaluate on at least {FEWEST_OF_A_LABEL} cases of each label."
    if result.away:
        return f"Don't judge by this run, since it lacks {listed(result.away)}. Evaluate again when all are back."
    if is_guessing(result):
        return "Don't rely on these verdicts: on these rows the crowd is no better than guessing."
    if trained_on:
        return "Don't judge by these rows, since the crowd was trained on some. Evaluate on rows that it never saw."
    if saving.low <= 0:
        return (
            f"The crowd ranks rows better than guessing, but at this threshold it doesn't clearly beat calling them "
            f"all {_default_label(result)[1]}. Choose a threshold from what each mistake costs, or test on more rows."
        )
    return ""


def _approval(result: Evaluation, miscalibrated: bool, parts: str) -> str:
    advice = f"The crowd is worth using on cases like these, at its threshold of {result.threshold:.3g}."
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
    """Return the share of the cost of one label for all rows that the crowd saves. An undecided row saves nothing."""
    positive = result.rows.positive
    if_wrong = np.where(positive, _miss_cost(result), 1)
    without = if_wrong * (positive != _default_label(result)[0])
    saved = np.where(result.decided, without - if_wrong * ~result.right, 0)
    if not without.any():
        return None
    part = saved.sum() / without.sum()
    return mean_of(part + (saved - part * without) / without.mean(), result.groups)  # the delta method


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
        f"{_default_label(result)[1]} (95% interval: {low:z.0%} to {high:z.0%})."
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
    labels = result.rows.labels
    return f'"{shortened(labels.positive)}"', f'"{shortened(labels.negative)}"'
