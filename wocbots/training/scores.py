"""How well verdicts match their labels."""

import numpy as np
from sklearn import metrics

from wocbots.crowd.answers import Contribution, Scores, TrainingReport
from wocbots.tables.arrays import Bools, Floats, log_loss, logit
from wocbots.tables.leakage import leaking_columns
from wocbots.training.pipeline import Trained


def score(probability: Floats, labels: Bools, base_rate: float, threshold: float = 0.5) -> Scores:
    """A row with no verdict is scored as the training `base_rate`, so that silence earns nothing."""
    undecided = np.isnan(probability)
    probability = np.where(undecided, base_rate, probability)
    yes = probability >= threshold
    recalls = [float((yes == labels)[side].mean()) for side in (labels, ~labels) if side.any()]
    return Scores(
        rows=len(labels),
        undecided=int(undecided.sum()),
        base_rate=float(labels.mean()),
        accuracy=float((yes == labels).mean()),
        majority_accuracy=float(max(labels.mean(), 1 - labels.mean())),
        balanced_accuracy=float(np.mean(recalls)),
        precision=float(metrics.precision_score(labels, yes, zero_division=0)),
        recall=float(metrics.recall_score(labels, yes, zero_division=0)),
        log_loss=float(log_loss(logit(probability), labels).mean()),
        roc_auc=float(metrics.roc_auc_score(labels, probability)) if len(recalls) == 2 else None,
    )


def training_report(trained: Trained, notes: tuple[str, ...] = ()) -> TrainingReport:
    crowd, holdout = trained.crowd, trained.holdout

    def scored(*without: str) -> Scores:
        return score(holdout.probability(without), holdout.labels, crowd.base_rate)

    scores, parties = scored(), []
    for party in dict.fromkeys(agent.party for agent in crowd.agents if agent.party):
        first = trained.out_of_fold.final.opinions[0, [agent.party == party for agent in crowd.agents]]
        adds = (scores.roc_auc or 0) - (scored(party).roc_auc or 0)
        if any(_gives_it_away(opinion, trained.out_of_fold.labels) for opinion in first):
            notes += (
                f"Warning: {party} alone is almost never wrong. Check for a column known only afterwards.",
            )
        parties.append(Contribution(party, int((~np.isnan(first)).any(axis=0).sum()), adds))
    newest = tuple(agent.name for agent in crowd.agents if agent.version == crowd.agents[-1].version)
    return TrainingReport(len(trained.out_of_fold.labels), newest, scores, tuple(parties), notes)


def _gives_it_away(opinion: Floats, labels: Bools) -> bool:
    """Whether an agent's first opinions are too good to be true."""
    spoke = ~np.isnan(opinion)
    return bool(leaking_columns({"opinion": opinion[spoke]}, labels[spoke]))
