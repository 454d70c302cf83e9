"""An evaluation as a page: its conclusion, the scores, the curves, and what each agent brings."""

from collections.abc import Sequence

from wocbots.crowd.answers import Scores
from wocbots.crowd.rules.registry import rules_named
from wocbots.data.arrays import entropy
from wocbots.data.columns.column import Labels
from wocbots.reports.evaluation.ablation import ALIKE, Ablation, Worth, alike_groups, clustered
from wocbots.reports.evaluation.charts import (
    calibration_by_part,
    calibration_curve,
    correlation_map,
    roc_curve,
)
from wocbots.reports.evaluation.findings import Findings, left_out_text
from wocbots.reports.evaluation.scores import Evaluation
from wocbots.reports.page import number, render_page
from wocbots.reports.short_names import short_names, shortened
from wocbots.reports.terminal import percent

TITLES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "roc_auc": "ROC AUC",
    "log_loss": "Log loss",
}


def evaluation_page(findings: Findings, ablation: Ablation) -> str:
    result, breakdown, correlations = findings.result, findings.breakdown, ablation.correlations
    scores, labels, decided = result.scores, result.rows.positive, result.decided
    return render_page(
        "evaluation.html",
        f"Predicting {shortened(result.rows.labels.target)}: scores on {scores.rows:,} rows",
        **vars(findings),
        headlines=_headlines(result),
        baseline=_baseline(scores, result.rows.labels),
        worth_left_out=findings.left_out and left_out_text(findings.left_out),
        certain_and_wrong=int((result.probability == ~labels).sum()),
        rules=rules_named(ablation.rules),
        roc=scores.roc_auc is not None
        and decided.any()
        and roc_curve(result.as_scored, labels, result.called_positive, result.threshold),
        calibration=decided.any()
        and calibration_curve(
            result.probability[decided], labels[decided], result.groups[decided], result.unit.quantity
        ),
        by_part=breakdown and decided.any() and calibration_by_part(breakdown),
        agents=_ranked(ablation.agents),
        parties=_ranked(ablation.parties),
        likeness=len(correlations) > 1 and correlation_map(clustered(correlations)),
        groups=alike_groups(correlations),
        alike=ALIKE,
        short=short_names(
            [*(each.name for each in (*ablation.agents, *ablation.parties)), *correlations.index]
        ),
        shortened=shortened,
        percent=percent,
    )


def _ranked(worths: Sequence[Worth]) -> list[Worth]:
    return sorted(worths, key=lambda each: (bool(each.absent), -each.adds.difference if each.adds else 0))


def _headlines(result: Evaluation) -> dict[str, tuple[str, str]]:
    """Return each score, and its interval."""
    return {
        title: (number(getattr(result.scores, name)), " to ".join(map(number, result.intervals[name] or ())))
        for name, title in TITLES.items()
    }


def _baseline(scores: Scores, labels: Labels) -> str:
    return (
        f"The positive label is “{labels.positive}”, which {percent(scores.base_rate)} of these rows have. "
        f"Knowing only that gives an accuracy of {number(scores.majority_accuracy)} "
        f"and a log loss of {number(entropy(scores.base_rate))}."
    )
