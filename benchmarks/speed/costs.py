"""What it costs to fit the suite. Each model has a process of its own, which imports torch only for a crowd."""

from collections.abc import Iterator
from multiprocessing import get_context
from pathlib import Path
from time import process_time

import pandas as pd

import wocbots
from benchmarks.harness.tables import TABLES, Split, split
from benchmarks.harness.targets import Target
from benchmarks.peers import models as peers
from benchmarks.peers.ebm import ebm_scores

MODELS = {
    "default crowd": lambda each: wocbots.CrowdClassifier(random_state=0),
    "four parties": lambda each: wocbots.CrowdClassifier(each.parties, random_state=0),
    "LightGBM": lambda each: peers.lightgbm(),
    "logistic regression": lambda each: peers.logistic(),
    "MLP": lambda each: peers.mlp(),
}
OWN_MODELS = "parties' own models, with their stack"


def fitted(model: str, each: Split) -> object:
    if model == OWN_MODELS:
        return peers.OwnModels(each)
    return MODELS[model](each).fit(each.train, each.train_labels)


def fit_costs(models: list[str]) -> pd.DataFrame:
    """Processor seconds to fit all seven tables at seed 0, and the peak memory of a process that does just that."""
    with get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        costs = pool.map(_fit_cost, models, chunksize=1)
    return pd.DataFrame(costs, models, ["fit seconds", "peak MB"])


def _fit_cost(model: str) -> tuple[float, float]:
    def fit(table: str) -> float:
        each = split(table, 0)
        if model == "EBM":
            return ebm_scores(each, afresh=True)["fit seconds"]
        started = process_time()
        fitted(model, each)
        return process_time() - started

    if model != "EBM":
        fit("german")  # so that imports are not timed
    return sum(map(fit, TABLES)), peak_megabytes(Path("/proc/self/status").read_text())


def peak_megabytes(status: str) -> float:
    """From the text of /proc/PID/status."""
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def fit_targets(costs: pd.DataFrame) -> Iterator[Target]:
    taken = costs["fit seconds"]
    if "EBM" in taken:
        yield Target(
            "Fit: EBM's time over the default crowd's", taken["EBM"] / taken["default crowd"], 5, form=".1f"
        )
    yield Target(
        "Fit: four parties' time over LightGBM's",
        taken["four parties"] / taken["LightGBM"],
        at_most=5,
        form=".1f",
    )
