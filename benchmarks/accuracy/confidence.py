"""Whether each confidence level keeps its promise on a rare outcome, when a miss costs eight false alarms.

    WOCBOTS_DATA=... python -m benchmarks.accuracy.confidence

A level promises an accuracy with each case weighed by its cost. The made-up table's true probabilities are known, so
it also shows how often a row truly is on the verdict's side of the threshold. The real tables keep a part of their
positive rows, which makes those 5% of all.
"""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.harness.tables import read
from wocbots import CrowdClassifier
from wocbots.client.local import LocalCrowd
from wocbots.crowd.tally import LEVELS
from wocbots.data.arrays import sigmoid

MISS, RATE = 8, 0.05
THRESHOLD = 1 / (MISS + 1)


def tables(random: np.random.Generator) -> Iterator[tuple[str, pd.DataFrame, np.ndarray, np.ndarray | None]]:
    cells = random.normal(size=(60_000, 6))
    truth = sigmoid(cells[:, :4] @ [1.2, 0.9, 0.7, 0.5] + 0.5 * cells[:, 4] ** 2 - 4.7)
    yield "made up", pd.DataFrame(cells, columns=list("abcdef")), random.random(len(truth)) < truth, truth
    for name in ("adult", "credit"):
        frame, labels = read(name)
        odds = RATE / (1 - RATE) * (1 - labels.mean()) / labels.mean()
        kept = random.permutation(np.flatnonzero((labels == 0) | (random.random(len(labels)) < odds)))
        yield name, frame.iloc[kept], labels[kept] == 1, None


def levels_of(frame: pd.DataFrame, labels: np.ndarray, truth: np.ndarray | None) -> pd.DataFrame:
    learned = min(len(frame) // 2, 12_000)
    with TemporaryDirectory() as folder:
        fitted = CrowdClassifier(random_state=0, costs=(MISS, 1)).fit(frame[:learned], labels[:learned])
        fitted.save(path := Path(folder, "rare.crowd"))
        verdicts = LocalCrowd(path).predict(frame[learned:])
    yes, labels = verdicts["probability"].to_numpy() >= THRESHOLD, labels[learned:]
    costs, lines = np.where(labels, MISS, 1), []
    for said in (True, False):
        for level in LEVELS[:4]:
            if (rows := (yes == said) & (verdicts["confidence"] == level).to_numpy()).any():
                line = {"verdict": "yes" if said else "no", "confidence": level, "rows": rows.sum()}
                line["positive"] = labels[rows].mean()
                line["right, by cost"] = np.average(labels[rows] == said, weights=costs[rows])
                if truth is not None:
                    line["truly on that side"] = np.mean((truth[learned:][rows] >= THRESHOLD) == said)
                lines.append(line)
    return pd.DataFrame(lines)


def main() -> None:
    for name, *table in tables(np.random.default_rng(0)):
        print(f"{name}\n{levels_of(*table).round(3).to_string(index=False)}\n")


if __name__ == "__main__":
    main()
