"""What `wocbots panel` prints: text for a terminal, or JSON."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import pandas as pd
from rich import box
from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from wocbots.games.panels.panel import Panel, Score
from wocbots.games.panels.pooling import FOLDS
from wocbots.games.panels.sharing import FEWEST_IN_COMMON
from wocbots.reports.page import MISSING, number

JSON_DIGITS = 6
LEGEND = (
    "Brier is (forecast - outcome)\N{SUPERSCRIPT TWO}: lower is better, and always saying 50% scores 0.250. "
    "Trust is a person's weight in the pool: 1 is an equal say, and below 0 the pool leans against them. "
    "It rewards what a person adds to the others, not accuracy alone."
)


def panels_json(panels: Sequence[Panel]) -> str:
    return json.dumps({"panels": [_as_json(panel) for panel in panels]}, indent=2, allow_nan=False)


def panels_text(panels: Sequence[Panel], top: int) -> Group:
    """`top` is how many people to list in each panel. Names are never read as markup."""
    parts: list[RenderableType] = []
    if len(panels) > 1:
        parts += [Text(f"The file holds {len(panels)} panels with no question in common."), _overview(panels)]
    for position, panel in enumerate(panels, start=1):
        parts += _panel(panel, f"Panel {position}" if len(panels) > 1 else "The panel", top)
    return Group(*parts, Text(LEGEND, "dim"))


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


def _overview(panels: Sequence[Panel]) -> Table:
    rows = []
    for position, panel in enumerate(panels, start=1):
        counts = position, len(panel.forecasters), panel.resolved, len(panel.open_questions)
        scores = (panel.score.pooled, panel.score.mean) if panel.score else (None, None)
        rows.append([*map(str, counts), *map(number, scores)])
    return _table(["Panel"], ["People", "Resolved", "Open", "Pooled Brier", "Mean's Brier"], rows)


def _panel(panel: Panel, title: str, top: int) -> Iterator[RenderableType]:
    people, waiting = panel.forecasters, panel.open_questions
    questions = f"{panel.resolved} resolved, {len(waiting)} open"
    yield Text(f"{title}: {len(people)} people; questions: {questions}", "bold")
    yield Text(_verdict(panel.score))
    yield _people(people.head(top))
    if len(people) > top:
        yield Text(f"And {len(people) - top} less trusted. Pass --top {len(people)} to list them all.\n")
    yield Text(_sharing(people) + "\n")
    if len(waiting):
        rows = [
            [str(question), number(row["answers"], 0), number(row["mean"], 2), number(row["pooled"], 2)]
            for question, row in waiting.iterrows()
        ]
        yield _table(["Open question"], ["Answers", "Mean", "Pooled"], rows)


def _verdict(score: Score | None) -> str:
    if score is None:
        return f"With under {FOLDS} resolved questions there is no score, and everyone has the same trust."
    gain = score.mean - score.pooled
    if abs(gain) <= score.margin:
        judgement = "These questions cannot tell the two apart"
    else:
        judgement = "Pooling does better" if gain > 0 else "The plain mean does better, so prefer it"
    return (
        f"Cross-validated Brier: {score.pooled:.3f} pooled, {score.mean:.3f} for the plain mean.\n"
        f"{judgement} (gain {number(gain)} \N{PLUS-MINUS SIGN} {score.margin:.3f}, at 95%)."
    )


def _people(people: pd.DataFrame) -> Table:
    rows = []
    for name, row in people.iterrows():
        like = MISSING if pd.isna(row["closest"]) else f"{row['closest']} ({number(row['correlation'], 2)})"
        figures = number(row["resolved"], 0), number(row["brier"]), number(row["trust"], 2)
        rows.append([str(name), like, *figures])
    return _table(["Forecaster", "Most like (correlation)"], ["Resolved", "Brier", "Trust"], rows)


def _sharing(people: pd.DataFrame) -> str:
    if people["closest"].isna().all():
        return f"To tell who shares information, people need {FEWEST_IN_COMMON} questions in common."
    groups = [f"  {', '.join(sorted(members.index))}" for _, members in people.groupby("group")]
    if not groups:
        return "No one's forecasts move together by more than chance allows."
    return "\n".join(["Groups whose forecasts move together, as if they share information:", *groups])


def _table(labels: list[str], figures: list[str], rows: list[list[str]]) -> Table:
    left = [Column(name, overflow="fold") for name in labels]
    table = Table(*left, *(Column(name, justify="right") for name in figures), box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*map(Text, row))
    return table
