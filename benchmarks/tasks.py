"""Classes, numbers and counts: hidden labels, in-house parties and a single table, on six tables.

    python -m benchmarks.tasks FOLDER [--crowds hidden in-house single] [--tables NAME ...] [--seeds 0 1 2 3 4]

FOLDER has a CSV file for each table, with the columns `id` and `outcome`. A quarter of the rows are kept for the test,
and four parties share the columns in turn. "Away" is the mean over each party's absence.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import d2_log_loss_score, d2_tweedie_score
from sklearn.model_selection import train_test_split

from benchmarks.suite.hidden_labels import HiddenCrowd
from benchmarks.suite.tables import Split
from wocbots.casting import CrowdSpec, Role, plan_agents
from wocbots.crowd.answers import Batch
from wocbots.crowd.crowd import Settings
from wocbots.crowd.local_runner import LocalRunner
from wocbots.crowd.tally import Verdicts, tally
from wocbots.data.columns.parsing import parse
from wocbots.data.labels.rows import LabelledRows
from wocbots.privacy.budget import EPSILON
from wocbots.targets.reading import labelled_rows, rows_labelled_as
from wocbots.training.fitting import fit_crowd

TASKS = {
    "diamonds": "regression",
    "houses": "regression",
    "visits": "poisson",
    "expenses": "tweedie",
    "jobs": "multiclass",
    "grades": "multiclass",
}
POWERS = {"regression": 0, "poisson": 1, "tweedie": 1.5}

# A trained crowd: its verdicts on the test rows without some parties, and the parties that may be away.
Asked = tuple[Callable[..., Verdicts], list[str]]


def hidden(split: Split, rows: LabelledRows) -> Asked:
    crowd = HiddenCrowd(split, EPSILON, labels=rows.labels)
    return crowd.verdicts, [agent.name for agent in crowd.agents]


def in_house(split: Split, rows: LabelledRows) -> Asked:
    roles = [Role(columns, f"party-{place}") for place, columns in enumerate(split.parties)]
    return _fitted(split, rows, CrowdSpec(roles)), [f"party-{place}" for place in range(len(roles))]


def single(split: Split, rows: LabelledRows) -> Asked:
    return _fitted(split, rows, CrowdSpec()), []


CROWDS = {"hidden": hidden, "in-house": in_house, "single": single}


def _fitted(split: Split, rows: LabelledRows, spec: CrowdSpec) -> Callable[..., Verdicts]:
    from wocbots.learners.networks.local_trainer import local_trainer  # which loads torch

    fitted = fit_crowd(rows, plan_agents(split.train, spec, ()), Settings(), local_trainer("cpu"))
    crowd = fitted.trained.crowd
    runner, table = LocalRunner(crowd, fitted.models), parse(split.test, crowd.schema.columns)
    return lambda *away: tally(crowd, runner.hold_round(Batch(len(split.test), (), table, away))).verdicts


def figures(task: str, labels: np.ndarray, verdicts: Verdicts) -> dict[str, float]:
    """D² and, for numbers, the intervals' coverage and the predicted total over the true one, with its error."""
    if task not in POWERS:
        classes = range(len(verdicts.details))
        return {"d2": d2_log_loss_score(labels, np.transpose(verdicts.details), labels=classes)}
    predicted, (lower, upper) = verdicts.probability, verdicts.details
    return {
        "d2": d2_tweedie_score(labels, predicted, power=POWERS[task]),
        "coverage": np.mean((lower <= labels) & (labels <= upper)),
        "total": predicted.sum() / labels.sum(),
        "total's error": np.std(labels - predicted) * np.sqrt(len(labels)) / labels.sum(),
    }


def measure(frame: pd.DataFrame, table: str, seed: int, crowds: list[str]) -> Iterator[dict[str, object]]:
    train, test = train_test_split(frame, test_size=0.25, random_state=seed)
    rows = labelled_rows(train, "outcome", None, None, TASKS[table])
    labels = rows_labelled_as(test, rows.labels, None).values
    split = Split(
        table, seed, train.drop(columns="outcome"), test.drop(columns="outcome"), rows.values, labels
    )
    for name in crowds:
        started = time.process_time()
        verdicts, parties = CROWDS[name](split, rows)
        seconds = time.process_time() - started
        away = pd.DataFrame(figures(TASKS[table], labels, verdicts(each)) for each in parties)
        yield {
            "crowd": name,
            "table": table,
            **figures(TASKS[table], labels, verdicts()),
            **away.filter(["d2", "coverage"]).mean().add_suffix(" away"),
            "seconds": seconds,
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--crowds", nargs="+", choices=CROWDS, default=list(CROWDS))
    parser.add_argument("--tables", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--seeds", nargs="+", type=int, default=range(5))
    given = parser.parse_args()
    frames = {table: pd.read_csv(given.folder / f"{table}.csv").drop(columns="id") for table in given.tables}
    found = pd.DataFrame(
        each
        for table, frame in frames.items()
        for seed in given.seeds
        for each in measure(frame, table, seed, given.crowds)
    )
    print(found.round(3).to_string(index=False), end="\n\n")
    means = found.groupby(["crowd", "table"], sort=False).mean()
    print(means.round(3).to_string(), end="\n\n")
    print(means.groupby("crowd").mean().filter(like="d2").round(3).to_string())


if __name__ == "__main__":
    main()
