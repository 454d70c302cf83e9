"""A forecasting team's own history: who shares information, whom to trust, and what to expect next."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy import sparse, stats
from scipy.sparse.csgraph import connected_components

from wocbots.games.fields import name_key
from wocbots.games.panels.pooling import FOLDS, ForecastPool, cross_validate, fit_pool
from wocbots.games.panels.sharing import find_sharing


@dataclass(frozen=True)
class Score:
    """Brier scores, (f - y)^2, over the resolved questions."""

    pooled: float  # cross-validated
    mean: float
    margin: float  # half the width of a 95% interval for the difference between the two

    @property
    def winner(self) -> Literal["pool", "mean"] | None:
        """Return the one that scored better by more than the margin, if either did."""
        if abs(self.mean - self.pooled) <= self.margin:
            return None
        return "pool" if self.pooled < self.mean else "mean"


@dataclass(frozen=True)
class Panel:
    forecasters: pd.DataFrame
    """By forecaster, most trusted first: `resolved`, `brier`, `trust` and what `find_sharing` gives."""
    open_questions: pd.DataFrame  # by question: `answers`, `mean`, `pooled`
    first_question: str  # by which a reader can tell the panels of a file apart
    resolved: int
    score: Score | None  # None with fewer resolved questions than folds. Everyone then has the same trust.


def study_panels(history: pd.DataFrame, seed: int = 0) -> list[Panel]:
    """Analyse a history: a row for each `question` and `forecaster`, with `probability` and `outcome`.

    People whom no chain of common questions links are separate panels, in the order of their first rows.
    """
    return [_study(rows, seed) for _, rows in history.groupby(_panel_of_each_row(history), sort=False)]


def _panel_of_each_row(history: pd.DataFrame) -> "pd.Series[int]":
    questions, people = (pd.factorize(history[column])[0] for column in ("question", "forecaster"))
    people = people + questions.max() + 1
    links = sparse.coo_array((np.ones(len(history)), (questions, people)), shape=(people.max() + 1,) * 2)
    return pd.Series(connected_components(links, directed=False)[1][questions], history.index, dtype=int)


def _study(history: pd.DataFrame, seed: int) -> Panel:
    forecasts = history.pivot(index="question", columns="forecaster", values="probability")
    # The folds follow this order, so that neither the rows' order nor a name's spelling moves the score.
    forecasts = forecasts.sort_index(key=lambda questions: questions.map(name_key))
    outcomes = history.groupby("question")["outcome"].first()[forecasts.index]
    past, known = forecasts[outcomes.notna()], outcomes.dropna()
    pool, score = _pool_and_score(past, known, seed)
    brier, trust = (past.sub(known, axis=0) ** 2).mean(), pool.weights * len(pool.weights)
    people = pd.DataFrame({"resolved": past.count(), "brier": brier, "trust": trust})
    people = people.join(find_sharing(forecasts, outcomes))
    ranked = people.sort_values(["trust", "brier"], ascending=[False, True])
    open_questions = _open_questions(forecasts[outcomes.isna()], pool)
    return Panel(ranked, open_questions, history["question"].iloc[0], len(known), score)


def _pool_and_score(
    past: pd.DataFrame, known: "pd.Series[float]", seed: int
) -> tuple[ForecastPool, Score | None]:
    if len(known) < FOLDS:
        return ForecastPool(np.full(past.shape[1], 1 / past.shape[1]), bias=0), None
    forecasts, outcomes = past.to_numpy(), known.to_numpy() == 1
    pooled = (cross_validate(forecasts, outcomes, seed) - outcomes) ** 2
    mean = (np.nanmean(forecasts, axis=1) - outcomes) ** 2
    margin = stats.t.isf(0.025, len(known) - 1) * stats.sem(pooled - mean)
    return fit_pool(forecasts, outcomes), Score(float(pooled.mean()), float(mean.mean()), float(margin))


def _open_questions(forecasts: pd.DataFrame, pool: ForecastPool) -> pd.DataFrame:
    answers, mean = forecasts.count(axis=1), forecasts.mean(axis=1)
    return pd.DataFrame({"answers": answers, "mean": mean, "pooled": pool.forecast(forecasts.to_numpy())})
