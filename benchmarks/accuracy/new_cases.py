"""How often the ROC AUC on truly new cases is inside the interval that training printed.

    OMP_NUM_THREADS=1 python -m benchmarks.accuracy.new_cases [--seeds 20] [--only WORD]

Each seed draws the training rows afresh. The new cases are other customers, later rows, or both. It ends with
how often near repeats are found in the seven benchmark tables, which have none.
"""

import argparse
import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.harness.tables import TABLES, read, split
from wocbots import CrowdClassifier
from wocbots.data.checks.repeats import near_repeats
from wocbots.data.columns.inference import choose_columns
from wocbots.data.columns.parsing import parse

AGENTS = 4
Random = np.random.Generator


@dataclass(frozen=True)
class Trial:
    """Both tables have the label `y`, and may have `who`, `when` and `weight`, which no agent reads."""

    known: pd.DataFrame
    new: pd.DataFrame
    told: dict[str, str] = field(default_factory=dict)  # keywords of `fit`, and their columns


def made_up_customers(random: Random, customers: int, months: range, drift: float = 0) -> pd.DataFrame:
    """Much of a customer's risk is their own. With `drift`, one column tells a little less each month."""
    who, when = np.arange(customers).repeat(len(months)), np.tile(months, customers)
    cells = random.normal(size=(customers, 6))[who] + random.normal(0, 0.05, (len(who), 6))
    arrears, own = random.normal(size=len(who)), random.normal(0, 3, customers)[who]
    risk = 1.5 * cells[:, 0] + (2 - drift * when) * arrears + own - 1
    frame = pd.DataFrame(cells).add_prefix("x")
    return frame.assign(arrears=arrears, who=who, when=when, y=random.logistic(size=len(who)) < risk)


def made_up_grouped(random: Random, told: dict[str, str]) -> Trial:
    return Trial(made_up_customers(random, 400, range(10)), made_up_customers(random, 20_000, range(1)), told)


def made_up_dated(random: Random) -> Trial:
    known = pd.concat(made_up_customers(random, 300, range(month, month + 1), 0.1) for month in range(12))
    return Trial(known, made_up_customers(random, 20_000, range(12, 13), 0.1), {"times": "when"})


def made_up_grouped_and_dated(random: Random) -> Trial:
    known, new = (
        made_up_customers(random, 400, range(10), 0.1),
        made_up_customers(random, 20_000, range(10, 11), 0.1),
    )
    return Trial(known, new, {"groups": "who", "times": "when"})


def made_up_counts(random: Random) -> Trial:
    grade, shop, loans = (random.integers(0, values, 25_000) for values in (6, 4, 5))
    rows = pd.DataFrame(
        {"grade": np.take(list("abcdef"), grade), "shop": np.take(list("uvwx"), shop), "loans": loans}
    )
    rows["y"] = random.logistic(size=len(rows)) < 0.7 * grade + 0.5 * loans + (shop == 0) - 4
    return tabulated(rows[:5000], rows[5000:])


def tabulated(known: pd.DataFrame, new: pd.DataFrame) -> Trial:
    return Trial(
        known.value_counts(dropna=False).loc[lambda each: each > 0].reset_index(name="weight"),
        new,
        {"sample_weight": "weight"},
    )


@cache
def labelled(table: str) -> pd.DataFrame:
    frame, labels = read(table)
    return frame.assign(y=labels == 1)


def drawn(rows: pd.DataFrame, count: int, random: Random, by: str = "") -> tuple[pd.DataFrame, pd.DataFrame]:
    """So many rows, or so many groups, and the rest."""
    keys = rows[by] if by else rows.index
    chosen = keys.isin(random.choice(keys.unique(), count, replace=False))
    return rows[chosen], rows[~chosen]


@cache
def credit_by_month() -> pd.DataFrame:
    """A row for each client and month, April to August 2005. `late` is being two months behind in the next."""
    clients, status = labelled("credit"), ["PAY_6", "PAY_5", "PAY_4", "PAY_3", "PAY_2", "PAY_0"]
    steady = clients[["LIMIT_BAL", "SEX", "EDUCATION", "MARRIAGE", "AGE", "y"]].assign(who=clients.index)
    months = (
        steady.assign(
            status=clients[status[month]],
            bill=clients[f"BILL_AMT{6 - month}"],
            paid=clients[f"PAY_AMT{6 - month}"],
            when=month,
            late=clients[status[month + 1]] >= 2,
        )
        for month in range(5)
    )
    return pd.concat(months, ignore_index=True)


def credit_grouped(random: Random) -> Trial:
    return Trial(*drawn(credit_by_month().drop(columns="late"), 600, random, "who"), {"groups": "who"})


def credit_dated(random: Random) -> Trial:
    rows = credit_by_month()
    known, new = drawn(rows.assign(y=rows["late"]).drop(columns="late"), 1500, random, "who")
    return Trial(known[known["when"] < 4], new[new["when"] == 4], {"groups": "who", "times": "when"})


def credit_counts(random: Random) -> Trial:
    return tabulated(*drawn(labelled("credit")[["PAY_0", "EDUCATION", "SEX", "MARRIAGE", "y"]], 4000, random))


@cache
def ratings() -> pd.DataFrame:
    """Twelve ratings by each user of MovieLens, and whether each was of four stars or more."""
    folder = Path(os.environ["WOCBOTS_DATA"], "movies", "ml-latest-small")
    rows = pd.read_csv(folder / "ratings.csv").merge(pd.read_csv(folder / "movies.csv"))
    by_user = rows.groupby("userId")
    return (
        pd.DataFrame(
            {
                "year": pd.to_numeric(rows["title"].str.extract(r"\((\d{4})\)\s*$")[0]),
                "genre": rows["genres"].str.split("|").str[0],
                "audience": rows.groupby("movieId")["rating"].transform("size"),
                "films_rated": by_user["rating"].transform("size"),
                "joined": by_user["timestamp"].transform("min") / 86_400,
                "who": rows["userId"],
                "when": rows["timestamp"],
                "y": rows["rating"] >= 4,
            }
        )
        .groupby("who")
        .sample(12, random_state=0)
    )


def ratings_grouped(random: Random) -> Trial:
    return Trial(*drawn(ratings(), 200, random, "who"), {"groups": "who"})


def movies_dated(random: Random) -> Trial:
    films, last = labelled("movies").rename(columns={"release_year": "when"}), random.integers(2003, 2011)
    return Trial(
        drawn(films[films["when"] <= last], 800, random)[0], films[films["when"] > last], {"times": "when"}
    )


def adult_survey(random: Random) -> Trial:
    return Trial(
        *drawn(labelled("adult").rename(columns={"fnlwgt": "weight"}), 3000, random),
        {"sample_weight": "weight"},
    )


TRIALS: dict[str, Callable[[Random], Trial]] = {
    "made-up, grouped": partial(made_up_grouped, told={"groups": "who"}),
    "made-up, grouped, no flag": partial(made_up_grouped, told={}),
    "credit, grouped": credit_grouped,
    "MovieLens, grouped": ratings_grouped,
    "made-up, dated": made_up_dated,
    "made-up, grouped and dated": made_up_grouped_and_dated,
    "credit, grouped and dated": credit_dated,
    "movies, dated": movies_dated,
    "made-up, counts": made_up_counts,
    "credit, counts": credit_counts,
    "adult, survey weights": adult_survey,
}


def run(trial: Trial, seed: int) -> dict[str, float]:
    known, new = trial.known, trial.new
    X = known.drop(columns=["y", "who", "when", "weight"], errors="ignore")
    told = {keyword: known[column].to_numpy() for keyword, column in trial.told.items()}
    crowd = CrowdClassifier(AGENTS, random_state=seed).fit(X, known["y"], **told)
    real = roc_auc_score(new["y"], crowd.predict_proba(new)[:, 1], sample_weight=new.get("weight"))
    scores = crowd.scores_
    return {
        "printed": scores.roc_auc,
        "half-width": (scores.roc_auc_high - scores.roc_auc_low) / 2,
        "new cases": real,
        "inside": scores.roc_auc_low <= real <= scores.roc_auc_high,
    }


def false_alarms(table: str, seeds: int) -> list[bool]:
    """For the training rows of each split, with all columns and with each of the four parties'."""
    found = []
    for each in (split(table, seed) for seed in range(seeds)):
        cells = parse(each.train, choose_columns(each.train, list(each.train))[0])
        shares = [list(cells), *each.parties]
        found += [near_repeats({name: cells[name] for name in names}) is not None for names in shares]
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--only", default="", help="a word of the trials' names, or `repeats`")
    given = parser.parse_args()
    warnings.filterwarnings("ignore", ".*(a category that training never met|look like repeats)")
    for name, draw in TRIALS.items():
        if given.only in name:
            runs = pd.DataFrame(run(draw(np.random.default_rng(seed)), seed) for seed in range(given.seeds))
            means = "  ".join(f"{column} {runs[column].mean():.3f}" for column in runs.columns[:3])
            print(f"{name:28}{means}  inside {runs['inside'].sum()} of {given.seeds}", flush=True)
    if given.only in "repeats":
        found = [each for table in TABLES for each in false_alarms(table, max(given.seeds // 4, 1))]
        print(f"Near repeats were found in {sum(found)} of {len(found)} tables that have none.")


if __name__ == "__main__":
    main()
