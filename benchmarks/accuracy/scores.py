"""Every model's scores on one split."""

import warnings
from collections.abc import Iterator

import numpy as np

from benchmarks.harness.tables import PARTIES, Split, scores
from benchmarks.peers import models as peers
from wocbots import CrowdClassifier
from wocbots.crowd.answers import Batch
from wocbots.crowd.pooling.weighing import fit_pool
from wocbots.crowd.tally import tally
from wocbots.crowd.transcript import Transcript
from wocbots.data.arrays import sigmoid
from wocbots.data.columns.parsing import parse

HELD = 0.7  # of the ids, by the party that doesn't hold them all

warnings.filterwarnings("ignore", ".* a category that training never met")  # as a split may well have it


def score_all(split: Split) -> list[dict[str, object]]:
    """A model that appears once for each party has its scores averaged later."""
    given = (*_crowds(split), *_peers(split), *_with_partial_party(split))
    return [
        {"model": model, "table": split.table, "seed": split.seed, **scores(split.test_labels, each)}
        for model, each in given
    ]


def _crowds(split: Split) -> Iterator[tuple[str, np.ndarray]]:
    yield (
        "default crowd",
        CrowdClassifier(random_state=0).fit(split.train, split.train_labels).predict_proba(split.test)[:, 1],
    )
    four = CrowdClassifier(split.parties, random_state=0).fit(split.train, split.train_labels)
    yield "four parties", four.predict_proba(split.test)[:, 1]
    yield "four parties, no talk", _without_talk(four, split)
    for agent in four.crowd_.agents:
        yield (
            "four parties, one away",
            tally(four.crowd_, _round(four, split, agent.name)).verdicts.probability,
        )


def _round(crowd: CrowdClassifier, split: Split, *away: str) -> Transcript:
    return crowd._runner.hold_round(
        Batch(len(split.test), (), parse(split.test, crowd.crowd_.schema.columns), away)
    )


def _without_talk(crowd: CrowdClassifier, split: Split) -> np.ndarray:
    """The same first opinions, weighed by a pool that is fitted to them alone."""
    out_of_fold, names = crowd._out_of_fold, tuple(agent.name for agent in crowd.crowd_.agents)
    training = out_of_fold.final.folds >= 0
    pool = fit_pool(
        names,
        out_of_fold.final.opinions[:1, :, training],
        out_of_fold.labels[training],
        out_of_fold.weights[training],
    )
    return sigmoid(pool.log_odds(_round(crowd, split).opinions))


def _with_partial_party(split: Split) -> Iterator[tuple[str, np.ndarray]]:
    """Which party it is goes round with the seed. An agent sits out blank rows just as it does unknown ids."""
    random = np.random.default_rng(split.seed)
    train, test = split.train.copy(), split.test.copy()
    for frame in (train, test):
        unheld = random.random(len(frame)) >= HELD
        for name in split.parties[split.seed % PARTIES]:
            frame[name] = frame[name].mask(unheld)
    for name, model in (
        ("four parties, one with 70% of ids", CrowdClassifier(split.parties, random_state=0)),
        ("LightGBM, with those cells blank", peers.lightgbm()),
    ):
        yield name, model.fit(train, split.train_labels).predict_proba(test)[:, 1]


def _peers(split: Split) -> Iterator[tuple[str, np.ndarray]]:
    pooled = peers.lightgbm().fit(split.train, split.train_labels)
    yield "LightGBM", pooled.predict_proba(split.test)[:, 1]
    for name, model in (("logistic regression", peers.logistic()), ("MLP", peers.mlp())):
        yield name, model.fit(split.train, split.train_labels).predict_proba(split.test)[:, 1]
    own = peers.OwnModels(split)
    yield "best party alone", own.best
    yield "average of parties", own.opinions.mean(axis=0)
    yield "stack of parties", own.stacked
    for away, columns in enumerate(split.parties):
        yield "LightGBM, one party imputed", pooled.predict_proba(peers.imputed(split, columns))[:, 1]
        yield "average of the other three", np.delete(own.opinions, away, axis=0).mean(axis=0)
