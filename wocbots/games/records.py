"""The tidy table of a study: one row for each team, round and seat.

The game's export and `game simulate` write it, and `game report` reads it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Literal, get_args

import pandas as pd

from wocbots.games.brier import WORST, brier_score

Phase = Literal["training", "interaction"]
SeatKind = Literal["person", "simulated", "agent", "bot"]
PHASES: tuple[Phase, ...] = get_args(Phase)
SEAT_KINDS: tuple[SeatKind, ...] = get_args(SeatKind)
NO_BOT = "none"  # the treatment of a team without a bot
CUT_SHORT, IN_PLAY, NOT_ENTERED = "cut short", "in play", "outcome not entered"  # the notes


@dataclass(frozen=True, kw_only=True, slots=True)
class SeatRecord:
    """One seat in one round. None, a blank cell, is whatever was missed, is not known or does not apply.

    A bot always has a seat number of its own, and rows in the interaction phase only. When it takes a
    player's displayed place, that player plays on, with `shown` false.
    """

    team: str
    date: str  # the day the game began, as 2026-03-31
    treatment: str
    """What the team was assigned: its bots' strategy (`vae`, `random`, `sources`), NO_BOT or any label."""
    round: int  # from 1, counting on through both phases
    phase: Phase
    question: str | None = None  # the text of a custom question
    seat: int  # unique in the team
    player: str | None = None  # A name or id. For a bot, its strategy.
    kind: SeatKind
    shown: bool = True  # False when a bot's forecast was displayed in place of this one
    indicator: str | None = None
    """The source this seat sees; seats that share one form a group. None for bots and custom questions."""
    reading: float | None = None  # the indicator's value as shown, from 0 to 1
    z_score: float | None = None  # the indicator's z-score in this round, from `World.z_scores`
    first: float | None = None  # The forecast made alone, from 0 to 1. In training it is the only one.
    final: float | None = None
    """The forecast after seeing the others; None in training. A bot's is the same as its first."""
    outcome: int | None = None  # 1 if it rained, or the answer was yes; 0 if not; None until it is known
    score: float | None = None  # what the round counts toward the seat's rank; `records_frame` works it out
    note: str | None = None  # why the round has no outcome


COLUMNS = tuple(field.name for field in fields(SeatRecord))
TYPES = dict.fromkeys(COLUMNS, "str") | {"round": "int64", "seat": "int64", "shown": "bool"}
TYPES |= dict.fromkeys(("reading", "z_score", "first", "final", "outcome", "score"), "float64")


def records_frame(records: Iterable[SeatRecord], missed: float = WORST) -> pd.DataFrame:
    """Return the table, with COLUMNS in order and NaN for None."""
    rows = [[getattr(record, column) for column in COLUMNS] for record in records]
    return with_scores(pd.DataFrame(rows, columns=list(COLUMNS)).astype(TYPES), missed)


def with_scores(records: pd.DataFrame, missed: "float | pd.Series[float]") -> pd.DataFrame:
    """Return the records with their scores filled in. `missed` is the score of a round without a forecast."""
    cells = records[["first", "final", "outcome"]].assign(missed=missed)
    scores = [
        None if outcome is None else brier_score(first, final, outcome, penalty)
        for first, final, outcome, penalty in cells.astype(object).where(cells.notna(), None).to_numpy()
    ]
    return records.assign(score=pd.Series(scores, records.index, dtype="float64"))
