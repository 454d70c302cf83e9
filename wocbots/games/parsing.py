"""Parsing a table from `read_table` as a study's records or outcomes, or as a panel's history."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import pandas as pd

from wocbots.data.headers import find_column, match_column, source_of
from wocbots.errors import InputError
from wocbots.games import fields
from wocbots.games.brier import WORST
from wocbots.games.records import COLUMNS, PHASES, SEAT_KINDS, TYPES, with_scores

Reader = Callable[["pd.Series[str]"], Any]

_RECORD_READERS: dict[str, Reader] = dict.fromkeys(COLUMNS, fields.names) | {
    "round": fields.whole_numbers,
    "phase": partial(fields.choices, allowed=PHASES),
    "seat": fields.whole_numbers,
    "kind": partial(fields.choices, allowed=SEAT_KINDS),
    "shown": fields.yes_or_no,
    "reading": fields.numbers,
    "z_score": fields.numbers,
    "first": fields.probabilities,
    "final": fields.probabilities,
    "outcome": fields.yes_or_no,
    "score": fields.numbers,
}
_OPTIONAL = ("score", "note")
_KEYS = ("team", "date", "treatment", "round", "phase", "seat", "kind")


def parse_records(table: pd.DataFrame) -> pd.DataFrame:
    """Return the tidy table of `wocbots.games.records`."""
    given = {name: name for name in COLUMNS if name not in _OPTIONAL or match_column(table, name)}
    records = _read(table, given, _RECORD_READERS).reindex(columns=COLUMNS)
    for name in _KEYS:
        fields.require_filled(records, name, name)
    repeats = records.duplicated(["team", "round", "seat"]).to_numpy()
    fields.refuse_rows(records, repeats, "repeats a team, round and seat. Give each team its own name.")
    for name, per in (("date", []), ("treatment", []), ("outcome", ["round"]), ("indicator", ["seat"])):
        fields.require_one_value(records, name, ["team", *per])
    outcomes = records.groupby(["team", "round"])["outcome"].transform("first")
    records = records.assign(outcome=outcomes, shown=records["shown"] != 0).astype(TYPES)
    # Scores are worked out again, to follow any corrected cell. Only a missed round keeps the file's score.
    return with_scores(records, missed=records["score"].fillna(WORST))


def parse_history(table: pd.DataFrame, headers: Mapping[str, str], percent: bool) -> tuple[pd.DataFrame, int]:
    """Return the history for `study_panels`, and how many forecasts the same person's later rows replaced.

    `headers` gives the file's names for `question`, `forecaster`, `probability` and `outcome`.
    """
    advice = "" if percent else ", or pass --percent"
    readers: dict[str, Reader] = {
        "question": fields.names,
        "forecaster": fields.names,
        "probability": partial(fields.probabilities, percent=percent, advice=advice),
        "outcome": fields.yes_or_no,
    }
    rows = _read(table, headers, readers)
    fields.require_filled(rows, "question", headers["question"])
    fields.require_one_value(rows, "outcome", ["question"])
    rows = rows.assign(outcome=rows.groupby("question")["outcome"].transform("first"))
    answers = rows.dropna(subset="probability")
    if answers.empty:
        raise InputError(f'{source_of(table)} has no forecasts: fill in column "{headers["probability"]}".')
    fields.require_filled(answers, "forecaster", headers["forecaster"])
    latest = answers.drop_duplicates(["question", "forecaster"], keep="last")
    return latest, len(answers) - len(latest)


def parse_outcomes(table: pd.DataFrame) -> list[tuple[int, bool]]:
    """Return each question's number with its outcome. A row without an outcome is skipped."""
    readers: dict[str, Reader] = {"question": fields.whole_numbers, "outcome": fields.yes_or_no}
    known = _read(table, {name: name for name in readers}, readers).dropna(subset="outcome")
    fields.require_filled(known, "question", "question")
    return [(int(number), bool(outcome)) for number, outcome in known.to_numpy()]


def _read(table: pd.DataFrame, headers: Mapping[str, str], readers: Mapping[str, Reader]) -> pd.DataFrame:
    found = {name: find_column(table, header) for name, header in headers.items()}
    values = pd.DataFrame({name: readers[name](table[header]) for name, header in found.items()}, table.index)
    values.attrs.update(table.attrs)
    return values
