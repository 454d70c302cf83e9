"""Speed and memory in-process, as ratios measured in one run on one thread."""

import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd

from benchmarks.films import AGENTS
from benchmarks.suite import peers
from benchmarks.suite.clock import median_seconds, seconds, side_by_side
from benchmarks.suite.ebm import ebm_scores
from benchmarks.suite.plain_torch import one_at_a_time
from benchmarks.suite.tables import LARGE, TABLES, read, split
from benchmarks.suite.targets import Target
from wocbots import CrowdClassifier
from wocbots.casting import Role, Wishes, cast
from wocbots.crowd.crowd import Settings
from wocbots.fitting import fit_crowd
from wocbots.tables.columns import Labels
from wocbots.tables.labelled import LabelledRows
from wocbots.training import batched

ROWS = 100_000
MODELS = {
    "default crowd": lambda each: CrowdClassifier(random_state=0),
    "four parties": lambda each: CrowdClassifier(each.parties, random_state=0),
    "LightGBM": lambda each: peers.lightgbm(),
    "logistic regression": lambda each: peers.logistic(),
    "MLP": lambda each: peers.mlp(),
}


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
        MODELS[model](each).fit(each.train, each.train_labels)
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


def batching() -> Target:
    films, labels = read("movies")
    rows, jobs = LabelledRows(films, Labels("outcome", "0", "1"), labels == 1), []
    chosen = cast(films, Wishes([Role(hand) for hand in AGENTS]), ())
    fit_crowd(rows, chosen, Settings("paper"), lambda job: jobs.append(job) or batched.train(job))
    ratio = seconds(lambda: one_at_a_time(jobs[-1])) / median_seconds(lambda: batched.train(jobs[-1]), 3)
    return Target("The paper's 26 agents: one at a time over batched", ratio, 15, form=".0f")


def resampled(table: str, rows: int) -> tuple[pd.DataFrame, np.ndarray]:
    frame, labels = read(table)
    chosen = np.random.default_rng(0).integers(len(frame), size=rows)
    return frame.iloc[chosen].reset_index(drop=True), labels[chosen]


def prediction_seconds(table: str) -> tuple[float, float]:
    """Four parties' and LightGBM's, for 100,000 rows."""
    each, (asked, _) = split(table, 0), resampled(table, ROWS)
    crowd, trees = (
        MODELS[name](each).fit(each.train, each.train_labels) for name in ("four parties", "LightGBM")
    )
    return side_by_side(lambda: crowd.predict_proba(asked), lambda: trees.predict_proba(asked), 9)


def prediction() -> Target:
    ours, theirs = np.sum([prediction_seconds(table) for table in LARGE], axis=0)
    return Target(
        f"Predict 100,000 rows in-process: {ours / 3:.2f} s over LightGBM's {theirs / 3:.2f} s",
        ours / theirs,
        at_most=0.75,
        form=".2f",
    )


@dataclass(frozen=True)
class Trial:
    crowd: CrowdClassifier
    frame: pd.DataFrame
    labels: np.ndarray
    asked: pd.DataFrame

    def fit(self) -> None:
        self.crowd.fit(self.frame, self.labels)

    def predict(self) -> None:
        self.crowd.predict_proba(self.asked)


def growth(folder: Path) -> Iterator[Target]:
    parties = split("adult", 0).parties
    short, long = (
        Trial(CrowdClassifier(parties, random_state=0), frame, labels, asked=frame)
        for frame, labels in (resampled("adult", rows) for rows in (ROWS, 10 * ROWS))
    )
    yield from _tenfold("1,000,000 rows over 100,000", short, long)
    memory = [_predict_megabytes(each.crowd, each.asked, folder) for each in (short, long)]
    yield Target(
        f"... and `wocbots predict`'s peak memory, {memory[1]:.0f} MB over {memory[0]:.0f} MB",
        memory[1] / memory[0],
        at_most=1.25,
        form=".2f",
    )
    bank = split("bank", 0)
    few, many = (
        Trial(CrowdClassifier(agents, random_state=0), bank.train, bank.train_labels, asked=bank.test)
        for agents in (100, 1000)
    )
    yield from _tenfold("1,000 agents over 100", few, many)


def _tenfold(what: str, small: Trial, big: Trial) -> Iterator[Target]:
    """The big fit is too slow to repeat, so the small one is timed before it and after."""
    before, big_fit, after = (seconds(each.fit) for each in (small, big, small))
    taken = {"fit": ((before + after) / 2, big_fit), "predict": side_by_side(small.predict, big.predict, 5)}
    for work, (less, more) in taken.items():
        yield Target(f"{what}, {work}: {more:.3g} s over {less:.3g} s", more / less, at_most=12, form=".1f")


def _predict_megabytes(crowd: CrowdClassifier, frame: pd.DataFrame, folder: Path) -> float:
    crowd.save(folder / "growth.crowd")
    frame.to_csv(folder / "rows.csv", index=False)
    script = "try: import wocbots_cli.__main__\nfinally: print(open('/proc/self/status').read())"
    command = [sys.executable, "-c", script, "predict", "growth.crowd", "rows.csv", "--out=verdicts.csv"]
    return peak_megabytes(
        subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    )
