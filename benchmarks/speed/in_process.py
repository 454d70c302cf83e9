"""Speed and memory in-process, as ratios measured in one run on one thread."""

import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness.clock import median_seconds, seconds, side_by_side
from benchmarks.harness.tables import LARGE, Split, read, split
from benchmarks.harness.targets import Target
from benchmarks.paper.films import AGENTS
from benchmarks.peers.plain_torch import one_at_a_time
from benchmarks.speed.costs import fitted, peak_megabytes
from wocbots import CrowdClassifier
from wocbots.casting import CrowdSpec, Role, plan_agents
from wocbots.crowd.crowd import Settings
from wocbots.data.columns.column import Labels
from wocbots.data.labels.rows import LabelledRows
from wocbots.learners.networks import batched
from wocbots.training.fitting import fit_crowd

ROWS = 100_000
TRAINING_ROWS = 20_000  # of the made-up table


def batching() -> Target:
    films, labels = read("movies")
    rows, jobs = LabelledRows(films, Labels("outcome", "0", "1"), labels == 1), []
    chosen = plan_agents(films, CrowdSpec([Role(subset) for subset in AGENTS]), ())
    fit_crowd(rows, chosen, Settings("paper"), lambda job: jobs.append(job) or batched.train(job))
    ratio = seconds(lambda: one_at_a_time(jobs[-1])) / median_seconds(lambda: batched.train(jobs[-1]), 3)
    return Target("The paper's 26 agents: one at a time over batched", ratio, 15, form=".0f")


def resampled(table: str, rows: int) -> tuple[pd.DataFrame, np.ndarray]:
    frame, labels = read(table)
    chosen = np.random.default_rng(0).integers(len(frame), size=rows)
    return frame.iloc[chosen].reset_index(drop=True), labels[chosen]


def twenty_columns() -> Split:
    """Two categories and eighteen columns of numbers that never repeat, six of them with a long tail."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(TRAINING_ROWS + ROWS, 20))).add_prefix("x")
    log_odds = frame.x0 - frame.x1 + frame.x2 * frame.x3 + frame.x12 / 2 + (frame.x19 > 1)
    labels = (log_odds + random.logistic(size=len(frame)) > 0).to_numpy(int)
    frame.iloc[:, 12:18] = np.exp(frame.iloc[:, 12:18])
    frame = frame.assign(**{name: pd.qcut(frame[name], 6, list("abcdef")) for name in ("x18", "x19")})
    return Split("twenty columns", 0, frame[ROWS:], frame[:ROWS], labels[ROWS:], labels[:ROWS])


def prediction_time(each: Split, asked: pd.DataFrame) -> Target:
    """Four parties' over LightGBM's."""
    crowd, trees = fitted("four parties", each), fitted("LightGBM", each)
    ours, theirs = side_by_side(lambda: crowd.predict_proba(asked), lambda: trees.predict_proba(asked), 9)
    what = f"Predict 100,000 rows of {each.table} in-process: {ours:.2f} s over LightGBM's {theirs:.2f} s"
    return Target(what, ours / theirs, at_most=0.5, form=".2f")


def prediction() -> Iterator[Target]:
    for table in LARGE:
        yield prediction_time(split(table, 0), resampled(table, ROWS)[0])
    twenty = twenty_columns()
    yield prediction_time(twenty, twenty.test)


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
