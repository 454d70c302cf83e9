"""The findings on a team's panels, as sentences and tables for a page or a terminal, and as JSON."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import pandas as pd

from wocbots.errors import counted
from wocbots.games.panels.panel import Panel, Score
from wocbots.games.panels.pooling import FOLDS
from wocbots.games.panels.sharing import FEWEST_IN_COMMON
from wocbots.reports.page import MISSING, Table, number

JSON_DIGITS = 6
JUDGEMENTS = {
    "pool": "Pooling does better than the plain mean.",
    "mean": "The plain mean does better than pooling, so prefer it.",
    None: "These questions cannot tell pooling and the plain mean apart.",
}
POOL_LEGEND = "The pool weighs each person by their trust, and the plain mean weighs all alike."
BRIER_LEGEND = (
    "Brier is (forecast - outcome)\N{SUPERSCRIPT TWO}: lower is better, and always saying 50% scores 0.250."
)
TRUST_LEGEND = (
    "Trust is a person's weight in the pool: 1 is an equal say, and below 0 the pool leans against them. "
    "It rewards what a person adds to the others, not accuracy alone."
)


def panels_json(panels: Sequence[Panel]) -> str:
    return json.dumps({"panels": [_as_json(panel) for panel in panels]}, indent=2, allow_nan=False)


def overview(panels: Sequence[Panel]) -> tuple[str, Table]:
    rows = []
    for position, panel in enumerate(panels, start=1):
        counts = position, len(panel.forecasters), panel.resolved, len(panel.open_questions)
        scores = (panel.score.pooled, panel.score.mean) if panel.score else (None, None)
        rows.append([*map(str, counts), *map(number, scores)])
    header = "Panel", "People", "Resolved", "Open", "Pooled Brier", "Mean's Brier"
    return f"The file holds {len(panels)} panels with no question in common.", Table(header, rows)


def titled(panels: Sequence[Panel]) -> dict[str, Panel]:
    return {
        f"Panel {place}" if len(panels) > 1 else "The panel": each for place, each in enumerate(panels, 1)
    }


def size(panel: Panel) -> str:
    people, waiting = len(panel.forecasters), len(panel.open_questions)
    who = "1 person" if people == 1 else f"{people:,} people"
    questions = counted(panel.resolved + waiting, "question")
    return f"{who} answered {questions}: {panel.resolved:,} resolved, {waiting:,} open."


def tally(panels: Sequence[Panel]) -> str:
    """Say in how many panels the pool does clearly better than the plain mean, and in how many worse."""
    winners = Counter(panel.score.winner for panel in panels if panel.score)
    better, worse = (winners[each] or "none" for each in ("pool", "mean"))
    return f"Pooling is clearly better than the plain mean in {better} of {len(panels)} panels, and worse in {worse}."


def verdict(score: Score | None) -> tuple[str, str]:
    """Return which of the pool and the plain mean to prefer, and the figures that say so."""
    if score is None:
        return (
            "The pool has no score yet.",
            f"With under {FOLDS} resolved questions, everyone has the same trust.",
        )
    return (
        JUDGEMENTS[score.winner],
        f"Cross-validated Brier: {score.pooled:.3f} pooled, {score.mean:.3f} for the plain mean "
        f"(gain {number(score.mean - score.pooled)} \N{PLUS-MINUS SIGN} {score.margin:.3f}, at 95%).",
    )


def people_table(people: pd.DataFrame) -> Table:
    rows = []
    for name, row in people.iterrows():
        like = MISSING if pd.isna(row["closest"]) else f"{row['closest']} ({number(row['correlation'], 2)})"
        figures = number(row["resolved"], 0), number(row["brier"]), number(row["trust"], 2)
        rows.append([str(name), like, *figures])
    return Table(("Forecaster", "Most like (correlation)", "Resolved", "Brier", "Trust"), rows, labels=2)


def open_table(questions: pd.DataFrame) -> Table:
    rows = [
        [str(question), number(row["answers"], 0), number(row["mean"], 2), number(row["pooled"], 2)]
        for question, row in questions.iterrows()
    ]
    return Table(("Open question", "Answers", "Mean", "Pooled"), rows)


def sharing(people: pd.DataFrame) -> tuple[str, list[str]]:
    """Return a sentence on who shares information, and the members of each group to list after it."""
    if people["closest"].isna().all():
        return f"To tell who shares information, people need {FEWEST_IN_COMMON} questions in common.", []
    if groups := [", ".join(sorted(members.index)) for _, members in people.groupby("group")]:
        return "Groups whose forecasts move together, as if they share information:", groups
    return "No one's forecasts move together by more than chance allows.", []


def _as_json(panel: Panel) -> dict[str, Any]:
    scores = asdict(panel.score) if panel.score else {}
    return {
        "resolved": panel.resolved,
        "brier": {name: round(value, JSON_DIGITS) for name, value in scores.items()} or None,
        "forecasters": _objects(panel.forecasters),
        "open_questions": _objects(panel.open_questions),
    }


def _objects(frame: pd.DataFrame) -> Any:
    return json.loads(frame.reset_index().to_json(orient="records", double_precision=JSON_DIGITS))
