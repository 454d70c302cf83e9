"""Our matching and our training with private parties, beside SecretFlow's and FATE's. Times are processor seconds."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.harness.clock import cost
from benchmarks.harness.deployment import parties, train, with_ids
from benchmarks.harness.tables import Split, split
from benchmarks.harness.targets import Target
from benchmarks.peers.environments import python_for
from benchmarks.peers.fate import secure_boost
from benchmarks.peers.spu import intersection_seconds
from wocbots.privacy import oprf

TABLES = "cancer", "german", "movies"  # the smallest, since FATE takes over ten seconds a tree even on those
TREES = 10
IDS = 100_000


def rivals(folder: Path) -> Iterator[Target | str]:
    yield from beside_spu(folder)
    yield from beside_fate(folder)


def beside_spu(folder: Path) -> Iterator[Target | str]:
    if not (python := python_for("spu")):
        yield "SecretFlow's spu can't be installed here."
        return
    ids, held = ([f"{number:09}" for number in range(first, first + IDS)] for first in (0, IDS // 10))
    ours = cost(lambda: _intersect(ids, held)).processor
    theirs = intersection_seconds(python, ids, held, folder)
    what = f"Match {IDS:,} ids with one party: {ours:.1f} s over spu's {theirs:.1f} s"
    yield Target(what, ours / theirs, at_most=1, form=".1f")


def _intersect(ids: list[str], held: list[str]) -> None:
    """Do both sides' cryptography, including the party's tagging of its own ids."""
    key, blinded = oprf.Key(oprf.new_seed()), oprf.Blinded(oprf.inputs_of(ids))
    shared = np.isin(blinded.tags(key.evaluate(blinded.points), key.public), key.tags(oprf.inputs_of(held)))
    assert shared.sum() == len({*ids} & {*held})


def beside_fate(folder: Path) -> Iterator[Target | str]:
    if not (python := python_for("fate")):
        yield "FATE can't be installed here."
        return
    for each in (split(table, 0) for table in TABLES):
        ours, theirs = crowd(each, folder), secure_boost(python, each, TREES, folder)
        what = f"Match and train on {each.table}: {ours['processor']:.1f} s over FATE's {theirs['processor']:.0f} s"
        yield Target(what, ours["processor"] / theirs["processor"], at_most=1, form=".3f")
        yield Target(
            f"... ROC AUC {ours['auc']:.3f} less FATE's {theirs['auc']:.3f}",
            ours["auc"] - theirs["auc"],
            0,
            form="+.3f",
        )


def crowd(each: Split, folder: Path) -> dict[str, float]:
    """Return what `secure_boost` does, for four private parties at the default epsilon."""
    training, test = with_ids(each.train, each.train_labels, "t"), with_ids(each.test, each.test_labels)
    with parties(folder, pd.concat([training, test]), each.parties) as cluster:
        taken = cost(lambda: train(cluster, training).close())
        with cluster.client() as client:
            auc = roc_auc_score(each.test_labels, client.predict(test[["id"]])["probability"])
    return {"wall": taken.wall, "processor": taken.processor, "auc": float(auc)}
