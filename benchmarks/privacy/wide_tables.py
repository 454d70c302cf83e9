"""What a party with hidden labels learns from 800 columns, or from 300 categories, on made-up tables at ε = 4."""

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.harness.tables import Split
from benchmarks.privacy.hidden_labels import HiddenCrowd

SEEDS, NEW_ROWS = range(5), 5000
STRONG, OTHERS = ["x7", "x47", "x77"], [["a"], ["b"], ["c"]]  # the other three parties hold only noise


def _split(frame: pd.DataFrame, log_odds: np.ndarray, rows: int, random: np.random.Generator) -> Split:
    frame = frame.assign(**{name: random.normal(size=len(frame)) for (name,) in OTHERS})
    labels = (random.logistic(size=len(frame)) < log_odds).astype(int)
    return Split("made up", 0, frame[:rows], frame[rows:], labels[:rows], labels[rows:])


def many_columns(columns: int, rows: int, seed: int) -> Split:
    """Each of the STRONG columns adds 1 to the log-odds for each standard deviation. The others are noise."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows + NEW_ROWS, columns))).add_prefix("x")
    return _split(frame, frame[STRONG].to_numpy() @ [1, -1, 1] - 1, rows, random)


def many_categories(codes: int, rows: int, seed: int) -> Split:
    """The codes are equally common, and their log-odds have a standard deviation of 1.5."""
    random = np.random.default_rng(seed)
    code = random.integers(0, codes, rows + NEW_ROWS)
    frame = pd.DataFrame({"code": [f"code {each}" for each in code]})
    return _split(frame, 1.5 * random.normal(size=codes)[code] - 1.2, rows, random)


def auc(split: Split, parties: list[list[str]]) -> float:
    return roc_auc_score(split.test_labels, HiddenCrowd(split, 4, parties).probability())


def own_rates_auc(split: Split) -> float:
    """The ROC AUC of each code's rate among the training rows, with no noise."""
    rates = pd.Series(split.train_labels).groupby(split.train["code"]).mean()
    return roc_auc_score(split.test_labels, split.test["code"].map(rates))


def _figures(seed: int) -> dict[str, float]:
    wide, coded = many_columns(800, 6000, seed), many_categories(300, 8000, seed)
    return {
        "800 columns, four parties": auc(wide, [list(wide.train.filter(like="x")), *OTHERS]),
        "the three strong columns alone": auc(wide, [STRONG, *OTHERS]),
        "300 codes, one party": auc(coded, [["code"]]),
        "... beside three columns of noise": auc(coded, [["code", "a", "b", "c"]]),
        "300 codes, four parties": auc(coded, [["code"], *OTHERS]),
        "each code's own rate": own_rates_auc(coded),
    }


if __name__ == "__main__":
    figures = pd.DataFrame(map(_figures, SEEDS), SEEDS).T
    print(figures.assign(mean=figures.mean(axis=1)).round(3).to_string())
