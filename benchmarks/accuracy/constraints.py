"""What monotonic constraints cost in accuracy, and how often a crowd without them moves the wrong way.

    python -m benchmarks.accuracy.constraints [--seeds 0 1 2]

"One table" is the default crowd. "Four parties" share the columns in turn, and never see a label. LightGBM, with its
own monotonic constraints, shows how much of the cost is that of the constraints themselves.
"""

import argparse
from collections.abc import Callable, Iterator, Mapping
from functools import partial

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier

from benchmarks.harness.tables import Split, scores, split
from benchmarks.privacy.hidden_labels import HiddenCrowd
from wocbots import CrowdClassifier
from wocbots.crowd.answers import Batch
from wocbots.crowd.local_runner import LocalRunner
from wocbots.crowd.tally import tally
from wocbots.data.columns.constraints import DIRECTIONS
from wocbots.data.columns.parsing import parse
from wocbots.privacy.budget import EPSILON

CONSTRAINTS = {
    "adult": {"education_num": "increasing", "hours_per_week": "increasing", "capital_gain": "increasing"},
    "credit": {"LIMIT_BAL": "decreasing", "PAY_AMT1": "decreasing", "PAY_2": "increasing"},
}
PEOPLE, STEPS, ROUNDING = 200, 20, 1e-6

Predict = Callable[[pd.DataFrame], np.ndarray]


def models(rows: Split, constraints: Mapping[str, str]) -> Iterator[tuple[str, Predict]]:
    crowd = CrowdClassifier(random_state=rows.seed, monotonic=constraints).fit(rows.train, rows.train_labels)
    yield "one table", partial(probability, crowd._runner)
    yield "four parties", partial(probability, HiddenCrowd(rows, EPSILON, constraints=constraints)._runner)
    signs = [DIRECTIONS.get(constraints.get(name, ""), 0) for name in rows.train]
    trees = LGBMClassifier(monotone_constraints=signs, verbose=-1).fit(rows.train, rows.train_labels)
    yield "LightGBM", lambda frame: trees.predict_proba(frame)[:, 1]


def probability(runner: LocalRunner, frame: pd.DataFrame) -> np.ndarray:
    batch = Batch(len(frame), (), parse(frame, runner.crowd.schema.columns))
    return tally(runner.crowd, runner.hold_round(batch)).verdicts.probability


def moved_the_wrong_way(predict: Predict, rows: Split) -> int:
    """Count the people whose probability goes against any of the table's directions, at any step along it."""
    people, wrong = rows.test.iloc[np.arange(PEOPLE).repeat(STEPS)], np.zeros(PEOPLE, bool)
    for column, direction in CONSTRAINTS[rows.table].items():
        values = np.quantile(rows.train[column].unique(), np.linspace(0, 1, STEPS), method="nearest")
        along = predict(people.assign(**{column: np.tile(values, PEOPLE)})).reshape(PEOPLE, STEPS)
        wrong |= (DIRECTIONS[direction] * np.diff(along) < -ROUNDING).any(axis=1)
    return int(wrong.sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    results = [
        {"table": table, "crowd": crowd, "constrained": bool(given)}
        | scores(rows.test_labels, predict(rows.test))
        | {f"wrong way, of {PEOPLE}": moved_the_wrong_way(predict, rows)}
        for table, constraints in CONSTRAINTS.items()
        for rows in (split(table, seed) for seed in parser.parse_args().seeds)
        for given in ({}, constraints)
        for crowd, predict in models(rows, given)
    ]
    print(pd.DataFrame(results).groupby(["table", "crowd", "constrained"]).mean().round(4).to_string())


if __name__ == "__main__":
    main()
