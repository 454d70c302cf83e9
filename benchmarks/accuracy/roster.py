"""Whether probabilities and confidence levels hold for rows that a party lacks, and while any one party is down.

    OMP_NUM_THREADS=1 python -m benchmarks.accuracy.roster [--seeds N] [--in-house]

The parties' labels are hidden, as they are by default, with the product's noise.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.harness.tables import LARGE, PARTIES, Split, split
from benchmarks.privacy.hidden_labels import HiddenCrowd
from wocbots import CrowdClassifier
from wocbots.crowd.answers import Batch
from wocbots.crowd.pooling.confidence import ACCURACY_OF_LEVELS
from wocbots.crowd.tally import LEVELS, Verdicts, tally
from wocbots.data.columns.parsing import parse
from wocbots.privacy.budget import EPSILON

LACKED = (
    "30% at random",
    "mostly positives",
    "mostly negatives",
    "by its own column",
    "by another's column",
    "all but a watch list",
)
FEWEST_OF_A_LEVEL = 200  # rows, to judge its accuracy

warnings.filterwarnings("ignore", ".* a category that training never met")


def unheld(lacked: str, rows: Split, frame: pd.DataFrame, labels: np.ndarray) -> np.ndarray:
    """The rows that the partial party lacks. Which party that is goes round with the seed."""
    draws = np.random.default_rng([rows.seed, len(frame)]).random(len(frame))
    if lacked.endswith("column"):
        columns = rows.parties[(rows.seed + ("another" in lacked)) % PARTIES]
        train, given = _as_numbers(rows.train[columns]), _as_numbers(frame[columns])
        name = train.corrwith(pd.Series(rows.train_labels, train.index)).abs().idxmax()
        return draws < np.where(given[name] > train[name].mean(), 0.6, 0.1)
    if lacked.startswith("mostly"):
        return draws < np.where(labels == ("positives" in lacked), 0.5, 0.15)
    if lacked.endswith("watch list"):
        return draws >= np.where(labels, 0.15, 0.01)
    return draws < 0.3


def _as_numbers(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.apply(lambda cells: cells.cat.codes if cells.dtype == "category" else cells)


def hidden(rows: Split) -> Callable[..., Verdicts]:
    """Train the parties, and return a function that gives the test rows' verdicts without the agents named."""
    return HiddenCrowd(rows, EPSILON).verdicts


def in_house(rows: Split) -> Callable[..., Verdicts]:
    """As `hidden`, for parties that are sent the labels."""
    fitted = CrowdClassifier(rows.parties, random_state=0).fit(rows.train, rows.train_labels)
    batch = Batch(len(rows.test), (), parse(rows.test, fitted.crowd_.schema.columns))
    return lambda *down: (
        tally(fitted.crowd_, fitted._runner.hold_round(replace(batch, without=down))).verdicts
    )


def measure(
    lacked: str, rows: Split, learn: Callable[[Split], Callable[..., Verdicts]]
) -> Iterator[dict[str, object]]:
    def blanked(frame: pd.DataFrame, labels: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
        gaps = unheld(lacked, rows, frame, labels)
        return frame.assign(
            **{name: frame[name].mask(gaps) for name in rows.parties[rows.seed % PARTIES]}
        ), gaps

    (train, _), (test, gaps) = blanked(rows.train, rows.train_labels), blanked(rows.test, rows.test_labels)
    without = learn(replace(rows, train=train, test=test))
    usual = without().probability
    for down in ((), *([f"agent-{number + 1:02}"] for number in range(PARTIES))):
        verdicts = without(*down)
        judged = np.ones(len(test), bool) if down else gaps
        yield {
            "the party lacks": lacked,
            "rows": "all, one party down" if down else "those that it lacks",
            "gap to the true rate": abs((verdicts.probability - rows.test_labels)[judged].mean()),
            "move in the mean": abs((verdicts.probability - usual).mean()),
            **_accuracies(verdicts, rows.test_labels, judged),
        }


def _accuracies(verdicts: Verdicts, labels: np.ndarray, judged: np.ndarray) -> dict[str, float]:
    right = (verdicts.probability >= 0.5) == labels
    levels = {
        LEVELS[level]: right[judged & (verdicts.level == level)] for level in range(len(ACCURACY_OF_LEVELS))
    }
    return {name: each.mean() if len(each) >= FEWEST_OF_A_LEVEL else np.nan for name, each in levels.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--in-house", action="store_true", help="send the parties the labels")
    given = parser.parse_args()
    cases, learn = product(LACKED, LARGE, range(given.seeds)), in_house if given.in_house else hidden
    results = pd.DataFrame(row for lacked, *which in cases for row in measure(lacked, split(*which), learn))
    worst = {gap: ["mean", "max"] for gap in ("gap to the true rate", "move in the mean")}
    worst |= {level: ["mean", "min"] for level in LEVELS[:3]}
    print(results.groupby(["rows", "the party lacks"], sort=False).agg(worst).round(3).to_string())


if __name__ == "__main__":
    main()
