"""Classes, numbers and counts: hidden labels, in-house parties and a single table, on six tables.

    python -m benchmarks.accuracy.tasks FOLDER [--crowds hidden in-house single] [--tables NAME ...] [--seeds 0 1 2 3 4]

FOLDER has a CSV file for each table, with the columns `id` and `outcome`. A quarter of the rows are kept for the test,
and four parties share the columns in turn. "Away" is the mean over each party's absence.
"""

import argparse
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.metrics import d2_log_loss_score, d2_tweedie_score
from sklearn.model_selection import train_test_split

from benchmarks.harness.tables import PARTIES, Split
from benchmarks.privacy.hidden_labels import HiddenCrowd
from tests.consortium import Consortium
from wocbots.casting import CrowdSpec, plan_agents
from wocbots.crowd.answers import Batch
from wocbots.crowd.crowd import Settings
from wocbots.crowd.local_runner import LocalRunner
from wocbots.crowd.tally import Verdicts, tally
from wocbots.data.columns.parsing import parse
from wocbots.data.labels.rows import LabelledRows
from wocbots.learners.networks.local_trainer import local_trainer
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

# Each kind of crowd yields its forecasts of the test rows with everyone, and then without each party.
# A forecast has a row of probabilities for each class, or else the predictions and the ends of their intervals.
Forecasts = Iterator[np.ndarray]


def hidden(split: Split, rows: LabelledRows) -> Forecasts:
    crowd = HiddenCrowd(split, EPSILON, labels=rows.labels)
    for away in ((), *([agent.name] for agent in crowd.agents)):
        yield _forecast(crowd.verdicts(*away), rows)


def in_house(split: Split, rows: LabelledRows) -> Forecasts:
    names, everyone = [f"p{place}" for place in range(PARTIES)], pd.concat([split.train, split.test])
    ids = pd.DataFrame({"id": "r" + everyone.index.astype(str)}, everyone.index)
    with TemporaryDirectory() as folder, Consortium(Path(folder)) as consortium:
        consortium.serve_aggregator(in_house=names, patience=300)
        for name, columns in zip(names, split.parties, strict=True):
            ids.join(everyone[columns]).to_csv(consortium.file_of(name), index=False)
            consortium.serve_party(name)
        client, labels = consortium.client(), rows.frame[["outcome"]].join(ids)
        client.train(labels, target="outcome", id_column="id", task=rows.labels.task)
        wanted = [f"probability_{name}" for name in rows.labels.classes] or ["prediction", "lower", "upper"]
        for away in ((), *([name] for name in names)):
            yield client.predict(ids.loc[split.test.index], without=away, what_if=True)[wanted].to_numpy().T


def single(split: Split, rows: LabelledRows) -> Forecasts:
    fitted = fit_crowd(rows, plan_agents(split.train, CrowdSpec(), ()), Settings(), local_trainer("cpu"))
    crowd = fitted.trained.crowd
    batch = Batch(len(split.test), (), parse(split.test, crowd.schema.columns))
    yield _forecast(tally(crowd, LocalRunner(crowd, fitted.models).hold_round(batch)).verdicts, rows)


CROWDS = {"hidden": hidden, "in-house": in_house, "single": single}


def _forecast(verdicts: Verdicts, rows: LabelledRows) -> np.ndarray:
    return np.array(verdicts.details if rows.labels.classes else [verdicts.probability, *verdicts.details])


def figures(task: str, labels: np.ndarray, forecast: np.ndarray) -> dict[str, float]:
    """D² and, for numbers, the intervals' coverage and the predicted total over the true one, with its error."""
    if task not in POWERS:
        return {"d2": d2_log_loss_score(labels, forecast.T, labels=range(len(forecast)))}
    predicted, lower, upper = forecast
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
        whole, *away = (figures(TASKS[table], labels, each) for each in CROWDS[name](split, rows))
        means = pd.DataFrame(away).filter(["d2", "coverage"]).mean().rename(lambda name: f"{name} away")
        yield {"crowd": name, "table": table, **whole, **means, "seconds": time.process_time() - started}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--crowds", nargs="+", choices=CROWDS, default=list(CROWDS))
    parser.add_argument("--tables", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--seeds", nargs="+", type=int, default=range(5))
    given = parser.parse_args()
    warnings.filterwarnings("ignore", "Agents sat out")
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
