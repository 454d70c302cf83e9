"""The benchmark's tables, their splits, and how a prediction is scored."""

import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold, train_test_split

TABLES = ("movies", "airline", "adult", "bank", "credit", "german", "cancer")
LARGER = TABLES[:5]
LARGE = ("airline", "adult", "credit")
PARTIES = 4
CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Split:
    table: str
    seed: int
    train: pd.DataFrame
    test: pd.DataFrame
    train_labels: np.ndarray
    test_labels: np.ndarray

    @property
    def parties(self) -> list[list[str]]:
        """The columns, shared out in turn."""
        return [list(self.train.columns[first::PARTIES]) for first in range(PARTIES)]


@cache
def read(table: str) -> tuple[pd.DataFrame, np.ndarray]:
    """The features, with text as categories, and the labels."""
    if not os.environ.get("WOCBOTS_DATA"):
        sys.exit("Set WOCBOTS_DATA to the folder that holds tables/.")
    frame = pd.read_csv(Path(os.environ["WOCBOTS_DATA"], "tables", f"{table}.csv")).drop(columns="id")
    labels = frame.pop("outcome").to_numpy()
    return frame.astype(dict.fromkeys(frame.select_dtypes("str"), "category")), labels


def split(table: str, seed: int) -> Split:
    frame, labels = read(table)
    return Split(
        table, seed, *train_test_split(frame, labels, test_size=0.25, stratify=labels, random_state=seed)
    )


def folds(table: str, repeats: int) -> Iterator[Split]:
    """Splits of the same size, in which every row is tested equally often."""
    frame, labels = read(table)
    for number, (train, test) in enumerate(
        RepeatedStratifiedKFold(n_splits=4, n_repeats=repeats, random_state=0).split(frame, labels)
    ):
        yield Split(table, number, frame.iloc[train], frame.iloc[test], labels[train], labels[test])


def scores(labels: np.ndarray, probability: np.ndarray) -> dict[str, float]:
    bins = np.minimum(probability * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    return {
        "auc": float(roc_auc_score(labels, probability)),
        "log loss": float(log_loss(labels, probability)),
        "calibration error": float(np.abs(np.bincount(bins, probability - labels)).sum() / len(labels)),
    }
