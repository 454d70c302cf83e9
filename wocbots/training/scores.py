"""How well verdicts match their labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wocbots.crowd.answers import Contribution, Scores, TrainingReport
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.pooling.out_of_fold import OutOfFold
from wocbots.data.arrays import Bools, Floats, Ints, probability_loss
from wocbots.data.checks.leakage import leaking_columns
from wocbots.data.labels.sampling import time_text
from wocbots.errors import counted
from wocbots.targets.measures import Figures, Truth
from wocbots.training.estimates import main_score_difference
from wocbots.training.holdout import HoldoutRun
from wocbots.training.pipeline import Trained
from wocbots.training.roc_auc import roc_auc, roc_auc_interval


def score(
    probability: Floats,
    labels: Bools,
    base_rate: float,
    threshold: float = 0.5,
    weights: Floats | None = None,
    groups: Ints | None = None,
) -> Scores:
    """Score the verdicts. A row with none is never right, and has the `base_rate` in the ROC AUC and the log loss.

    Every score is weighted by `weights`. Rows that share a number in `groups` widen the ROC AUC's interval.
    """
    undecided = np.isnan(probability)
    yes, weights = probability >= threshold, np.ones(len(labels)) if weights is None else weights
    right, probability = (yes == labels) & ~undecided, np.where(undecided, base_rate, probability)

    def mean(values: Bools | Floats, among: Bools | slice = slice(None)) -> float:
        return float(np.average(values[among], weights=weights[among])) if weights[among].any() else 0.0

    recalls = [mean(right, side) for side in (labels, ~labels) if side.any()]
    low, high = roc_auc_interval(probability, labels, weights, groups) or (None, None)
    return Scores(
        rows=len(labels),
        undecided=int(undecided.sum()),
        base_rate=mean(labels),
        accuracy=mean(right),
        majority_accuracy=max(mean(labels), 1 - mean(labels)),
        balanced_accuracy=float(np.mean(recalls)),
        precision=mean(labels, yes),
        recall=mean(yes, labels),
        log_loss=mean(probability_loss(probability, labels)),
        roc_auc=roc_auc(probability, labels.astype(float), weights),
        roc_auc_low=low,
        roc_auc_high=high,
    )


def training_report(trained: Trained, notes: tuple[str, ...] = ()) -> TrainingReport:
    crowd, holdout, rows = trained.crowd, trained.holdout, trained.out_of_fold
    weights = None if rows.score_weights is None else rows.score_weights[rows.scored]
    groups = None if rows.groups is None else rows.groups[rows.scored]
    notes += _on_returning_cases(rows)
    figures, scores = _figures(holdout), None
    truth = Truth(holdout.crowd.target, holdout.labels, holdout.weights, holdout.exposures)
    if crowd.target.has_threshold:
        scores = score(figures[0], holdout.labels, crowd.base_rate, crowd.threshold, weights, groups)
    parties, sides = [], crowd.target.sides(rows.labels)
    for party, opinions in trained.without.items():
        first = rows.final.opinions[0, [party in (agent.party, agent.name) for agent in crowd.agents]]
        if any(_gives_it_away(opinion, sides) for opinion in first):
            notes += (
                f"Warning: {party} alone is almost never wrong. Check for a column known only afterwards.",
            )
        without = _figures(replace(holdout, opinions=opinions), [party])
        lost = main_score_difference(figures, without, truth, groups)
        worth = (lost.difference, lost.low, lost.high) if lost else (0.0, None, None)
        parties.append(Contribution(party, int((~np.isnan(first)).any(axis=0).sum()), *worth))
    newest = tuple(agent.name for agent in crowd.agents if agent.version == crowd.agents[-1].version)
    return TrainingReport(
        len(rows.labels),
        newest,
        scores,
        tuple(parties),
        notes,
        scored_on=_scored_on(crowd, rows),
        threshold=crowd.target.stated_threshold(crowd.threshold),
        measures=truth.measures(figures),
    )


def _figures(holdout: HoldoutRun, without: Sequence[str] = ()) -> Figures:
    verdicts = holdout.tallied(without).verdicts
    return verdicts.probability, verdicts.details


def _scored_on(crowd: Crowd, rows: OutOfFold) -> str:
    words = []
    if (column := crowd.schema.time_column) and rows.times is not None:
        for first in np.sort(rows.times[rows.scored & ~np.isnan(rows.times)])[:1]:
            words.append(f'the latest by "{column.name}", from {time_text(first, column)}')
    if crowd.schema.group_column:
        count = rows.scored.sum() if rows.groups is None else len(np.unique(rows.groups[rows.scored]))
        words.append(f'of {counted(int(count), "new group")} in "{crowd.schema.group_column}"')
    return ", ".join(words)


def _on_returning_cases(rows: OutOfFold) -> tuple[str, ...]:
    """Return a note if, split by time alone, the latest rows may be of customers whose earlier rows were learned."""
    if rows.groups is None or rows.times is None:
        return ()
    share = np.isin(rows.groups[rows.scored], rows.groups[rows.holdout.folds >= 0]).mean()
    note = (
        f"{share:.0%} of the scored rows are of cases that earlier rows have too, so the scores are for such a mix. "
        "For scores on new cases alone, also name their column with --group (in Python, groups=)."
    )
    return (note,) if share >= 0.01 else ()


def _gives_it_away(opinion: Floats, labels: Bools) -> bool:
    """Return whether an agent's first opinions are too good to be true."""
    spoke = ~np.isnan(opinion)
    return bool(leaking_columns({"opinion": opinion[spoke]}, labels[spoke]))
