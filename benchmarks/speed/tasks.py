"""How long each task takes to fit and to predict, beside LightGBM.

    OMP_NUM_THREADS=1 python -m benchmarks.speed.tasks [--tasks TASK ...] [--fit-rows 10000] [--predict-rows 100000]

Every task has the same made-up columns, and both models have their defaults. Times are processor seconds.
The last two columns give each ratio to LightGBM as a multiple of the ratio for yes or no.
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor

from wocbots import CrowdClassifier, CrowdRegressor
from wocbots.targets.registry import TASKS

NUMBERS, CATEGORIES, CLASSES = 10, 2, 4
ROWS_TO_WARM_UP = 300


def made_up(rows: int) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """Return the columns, and each task's labels, which all follow one score."""
    random = np.random.default_rng(0)
    numbers, codes = random.normal(size=(NUMBERS, rows)), random.integers(0, 6, (CATEGORIES, rows))
    table = pd.DataFrame({f"number_{place}": each for place, each in enumerate(numbers)})
    for place, each in enumerate(codes):
        table[f"category_{place}"] = pd.Categorical.from_codes(each, list("abcdef"))
    score = 0.5 * numbers[0] + 0.3 * numbers[1] * numbers[2] + 0.5 * np.sin(2 * numbers[3])
    score += 0.15 * numbers[4:8].sum(axis=0) + 0.4 * (codes % 2 - 0.5).sum(axis=0)
    noisy, counts = score + random.normal(0, 0.7, rows), random.poisson(np.exp(score - 0.5))
    return table, {
        "binary": noisy > 0,
        "multiclass": pd.qcut(noisy, CLASSES, labels=False),
        "regression": noisy,
        "poisson": counts,
        "tweedie": random.gamma(counts, 100),
    }


def predictors(task: str) -> dict[str, tuple[Any, str]]:
    """Return both models, each with the name of the method that predicts."""
    if TASKS[task].has_classes:
        return {
            "crowd": (CrowdClassifier(random_state=0), "predict_proba"),
            "LightGBM": (LGBMClassifier(n_jobs=1, verbose=-1), "predict_proba"),
        }
    return {
        "crowd": (CrowdRegressor(task=task, random_state=0), "predict"),
        "LightGBM": (LGBMRegressor(objective=task, n_jobs=1, verbose=-1), "predict"),
    }


def seconds(call: Callable[..., object], *arguments: object) -> float:
    started = time.process_time()
    call(*arguments)
    return time.process_time() - started


def measure(task: str, known: pd.DataFrame, labels: np.ndarray, new: pd.DataFrame) -> dict[str, float]:
    found = {}
    for name, (model, method) in predictors(task).items():
        found[f"{name} fit"] = seconds(model.fit, known, labels[: len(known)])
        found[f"{name} predict"] = seconds(getattr(model, method), new)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--fit-rows", type=int, default=10_000)
    parser.add_argument("--predict-rows", type=int, default=100_000)
    given = parser.parse_args()
    table, labels = made_up(given.fit_rows + given.predict_rows)
    known, new = table[: given.fit_rows], table[given.fit_rows :]
    measure("binary", known[:ROWS_TO_WARM_UP], labels["binary"], new[:ROWS_TO_WARM_UP])  # loads the libraries
    tasks = dict.fromkeys(["binary", *given.tasks])
    found = pd.DataFrame({task: measure(task, known, labels[task], new) for task in tasks}).T
    for step in ("fit", "predict"):
        found[f"{step} ratio"] = found[f"crowd {step}"] / found[f"LightGBM {step}"]
    ratios = found.filter(like="ratio")
    print(found.join((ratios / ratios.loc["binary"]).add_suffix(" over binary")).round(2).to_string())


if __name__ == "__main__":
    main()
