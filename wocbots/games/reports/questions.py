"""A study's own questions, with what its teams forecast, as tables. Each takes rows of `team_forecasts`."""

from typing import Any

import pandas as pd

from wocbots.reports.page import MISSING, Table

OUTCOMES = {1: "yes", 0: "no"}


def view_questions(forecasts: pd.DataFrame) -> list[tuple[str, str, Table]]:
    """Return each question's title and summary, with a table of all its teams' forecasts."""
    if forecasts["treatment"].nunique() > 1:
        forecasts = forecasts.assign(team=forecasts["team"] + " (" + forecasts["treatment"] + ")")
    by_question = _training_last(forecasts).groupby(["round", "question"], sort=False)
    return [_view_question(rows) for _, rows in by_question]


def questions_table(forecasts: pd.DataFrame) -> Table:
    """Return one team's forecasts, with a row for each question."""
    rows = [[_title(row), *_figures(row), _outcome(row)] for _, row in _training_last(forecasts).iterrows()]
    return Table(("Question", "First", "Final", "Outcome"), rows)


def _view_question(forecasts: pd.DataFrame) -> tuple[str, str, Table]:
    asked = forecasts.sort_values("outcome").iloc[0]  # a team that did not finish the round has no outcome
    first, final = _figures(forecasts[["first", "final"]].median())
    medians = {"first": first, "final": final}
    known = ", ".join(f"{stage} {median}" for stage, median in medians.items() if median != MISSING)
    summary = f"Outcome: {_outcome(asked)}." + (f" Median of the teams: {known}." if known else "")
    rows = [[row["team"], str(row["answers"]), *_figures(row)] for _, row in forecasts.iterrows()]
    return _title(asked), summary, Table(("Team", "Answers", "First", "Final"), rows)


def _training_last(forecasts: pd.DataFrame) -> pd.DataFrame:
    return forecasts.sort_values(["phase", "round", "team"])


def _title(row: "pd.Series[Any]") -> str:
    return f"{row['round']}. {row['question']}" + (" (training)" if row["phase"] == "training" else "")


def _figures(row: "pd.Series[Any]") -> list[str]:
    return [
        MISSING if pd.isna(row[stage]) else f"{round(100 * row[stage], 1):g}%" for stage in ("first", "final")
    ]


def _outcome(row: "pd.Series[Any]") -> str:
    return OUTCOMES.get(row["outcome"], "open")
