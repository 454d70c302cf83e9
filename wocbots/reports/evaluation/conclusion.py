"""What an evaluation comes to, for a reader who has to decide whether the crowd is used."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wocbots.data.escaping import printable
from wocbots.reports.evaluation.breakdown import Breakdown
from wocbots.reports.evaluation.comparison import Comparison
from wocbots.reports.evaluation.evaluation import Evaluation
from wocbots.reports.short_names import shortened
from wocbots.reports.terminal import percent, some_of

FEWEST_OF_A_LABEL = 10  # with fewer, no interval is to be trusted
MANY_UNDECIDED = 0.05


@dataclass(frozen=True)
class Conclusion:
    advice: str
    is_warning: bool
    findings: tuple[str, ...]


def conclude(
    result: Evaluation, trained_on: bool, breakdowns: Sequence[Breakdown], comparison: Comparison | None
) -> Conclusion:
    """Return the advice and its findings. `trained_on` says whether the crowd was trained on any of the rows."""
    off = {
        each.column: some_of(each.miscalibrated, (part.name for part in each.parts))
        for each in breakdowns
        if each.miscalibrated
    }
    undecided, quantities = int((~result.decided).sum()), result.words.quantities
    findings = [
        comparison and comparison.conclusion,
        *result.findings(),
        *(f'By "{shortened(column)}", the {quantities} are off in {parts}.' for column, parts in off.items()),
    ]
    if undecided:
        share = percent(undecided / len(result.decided))
        findings.append(f"It gave no verdict on {undecided:,} of the rows ({share}).")
    warning = _warning(result, trained_on, comparison)
    subject = f"Release {result.release}" if comparison else "The crowd"
    advice = warning or _approval(result, subject, " and ".join(off.values()))
    return Conclusion(printable(advice), bool(warning), tuple(printable(each) for each in findings if each))


def _warning(result: Evaluation, trained_on: bool, comparison: Comparison | None) -> str:
    classes = result.truth.target.classes(result.rows.values)
    cases = [len(np.unique(result.groups[classes == each])) for each in np.unique(classes)]
    if sum(count >= FEWEST_OF_A_LABEL for count in cases) < 2:
        enough = result.enough_cases.format(FEWEST_OF_A_LABEL)
        return f"These rows are too few to judge by. Evaluate on at least {enough}."
    if result.away:
        away = some_of(result.away, (each.name for each in result.status.members))
        return f"Don't judge by this run, since it lacks {away}. Evaluate again when all are back."
    if not result.decided.any():
        return "The crowd gave no verdict on any of these rows, so there is nothing to judge it by."
    if result.is_guessing:
        return "Don't rely on these verdicts: on these rows the crowd is no better than guessing."
    if trained_on:
        return "Don't judge by these rows, since the crowd was trained on some. Evaluate on rows that it never saw."
    if comparison and not comparison.is_fair:
        return "Don't choose between the releases by this run, since it is not a fair test of the live one."
    if comparison and comparison.is_worse:
        return f"Don't promote release {result.release}: on these rows it is worse than the live one."
    return result.shortfall()


def _approval(result: Evaluation, subject: str, parts: str) -> str:
    terms = "" if result.threshold is None else f", at its threshold of {result.threshold:.3g}"
    advice, quantities = [f"{subject} is worth using on cases like these{terms}."], result.words.quantities
    if (overall := result.calibration(result.decided)) and overall.is_off:
        advice.append(f"But its {quantities} are off, so train it again on recent outcomes.")
    elif parts:
        advice.append(f"But look into {parts}, where its {quantities} are off.")
    advice.append(result.caveat())
    if (~result.decided).mean() >= MANY_UNDECIDED:
        advice.append("Rows with no verdict will need deciding some other way.")
    return " ".join(filter(None, advice))
