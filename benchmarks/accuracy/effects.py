"""How closely the curves of `wocbots effects` follow known effects, for each task and learner.

    python -m benchmarks.accuracy.effects [--rows 4000 20000] [--seeds 1 2 3]

Each figure is the least correlation with the truth, of five columns on every seed. "One table" is the default crowd.
"Parties" are two that never see a label, and each looks at its own models.
"""

import argparse

import numpy as np
import pandas as pd

from benchmarks.harness.tables import Split
from benchmarks.privacy.hidden_labels import HiddenCrowd
from tests.made_up.known_effects import COLUMNS, TASKS, correlations, made_up
from wocbots import CrowdClassifier, CrowdRegressor
from wocbots.crowd.explain.effects import party_effects
from wocbots.privacy.budget import EPSILON


def least_correlations(task: str, rows: int, seed: int) -> dict[str, float]:
    frame = made_up(rows, seed)
    estimator = CrowdClassifier() if task in ("binary", "multiclass") else CrowdRegressor(task=task)
    crowd = estimator.set_params(random_state=seed).fit(table := frame[COLUMNS], frame[task])
    labels, values = crowd.crowd_.labels, frame[task].to_numpy()
    values = np.searchsorted(labels.names, values) if labels.names else values
    split = Split("", seed, table, table[:1], values.astype(float), values[:1])
    models = HiddenCrowd(split, EPSILON, [COLUMNS[::2], COLUMNS[1::2]], labels=labels)._runner.models
    theirs = [correlations(party_effects({name: each})) for name, each in models.items()]
    return {
        "one table": min(correlations(crowd.effects()).values()),
        "parties": min(min(each.values()) for each in theirs),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", nargs="+", type=int, default=[4000, 20_000])
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    options = parser.parse_args()
    results = [
        {"rows": rows, "task": task, **least_correlations(task, rows, seed)}
        for rows in options.rows
        for task in TASKS
        for seed in options.seeds
    ]
    print(pd.DataFrame(results).groupby(["rows", "task"], sort=False).min().round(3).to_string())


if __name__ == "__main__":
    main()
