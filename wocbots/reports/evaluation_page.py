"""An evaluation as a page: the scores, the curves, and what each agent brings."""

from collections.abc import Sequence

import numpy as np

from wocbots.crowd.answers import Scores
from wocbots.crowd.rule_sets import rules_named
from wocbots.reports.ablation import ALIKE, Ablation, Worth, alike_groups, clustered
from wocbots.reports.comparison import Comparison
from wocbots.reports.evaluation import Evaluation
from wocbots.reports.evaluation_charts import calibration_curve, correlation_map, roc_curve
from wocbots.reports.page import number, render_page
from wocbots.reports.terminal import percent
from wocbots.tables.arrays import entropy
from wocbots.tables.columns import Labels


def evaluation_page(
    result: Evaluation, ablation: Ablation, warnings: Sequence[str] = (), comparison: Comparison | None = None
) -> str:
    scores, labels, decided = result.scores, result.rows.positive, ~np.isnan(result.probability)
    rules, correlations = rules_named(ablation.rules), ablation.correlations

    def ranked(worths: Sequence[Worth]) -> list[Worth]:
        return sorted(worths, key=lambda each: (bool(each.absent), -getattr(each, rules.chief_measure)))

    return render_page(
        "evaluation.html",
        f"Predicting {result.rows.labels.target}: scores on {scores.rows:,} rows",
        headlines=_headlines(scores),
        baseline=_baseline(scores, result.rows.labels),
        warnings=warnings,
        release=result.release,
        comparison=comparison,
        rules=rules,
        measure=rules.chief_measure,
        roc=scores.roc_auc is not None and roc_curve(result.as_scored, labels, result.threshold),
        calibration=decided.any() and calibration_curve(result.probability[decided], labels[decided]),
        levels=result.levels,
        agents=ranked(ablation.agents),
        parties=ranked(ablation.parties),
        likeness=len(correlations) > 1 and correlation_map(clustered(correlations)),
        groups=alike_groups(correlations),
        alike=ALIKE,
        percent=percent,
    )


def _headlines(scores: Scores) -> dict[str, str]:
    return {
        "Accuracy": number(scores.accuracy),
        "Balanced accuracy": number(scores.balanced_accuracy),
        "Precision": number(scores.precision),
        "Recall": number(scores.recall),
        "ROC AUC": number(scores.roc_auc),
        "Log loss": number(scores.log_loss),
    }


def _baseline(scores: Scores, labels: Labels) -> str:
    return (
        f"The positive label is “{labels.positive}”, which {percent(scores.base_rate)} of these rows have. "
        f"Knowing only that gives an accuracy of {number(scores.majority_accuracy)} "
        f"and a log loss of {number(entropy(scores.base_rate))}."
    )
