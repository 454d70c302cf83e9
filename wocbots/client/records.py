"""Decisions as a caller names them and gets them: by time, by number, and as a frame."""

from collections.abc import Sequence
from dataclasses import fields
from datetime import UTC, date, datetime

import pandas as pd

from wocbots.crowd.answers import Decision
from wocbots.errors import InputError
from wocbots.tables.distinct import distinct
from wocbots.tables.headers import find_column

Time = str | date | datetime

_FIRST = ["decision", "id", "decided_at", "caller", "release", "threshold", "prediction", "probability"]
COLUMNS = [*_FIRST, *(each.name for each in fields(Decision) if each.name not in _FIRST)]


def utc_text(time: Time | None) -> str:
    """As the store writes times. One with no zone is in UTC already."""
    if time is None:
        return ""
    try:
        moment = datetime.fromisoformat(str(time).strip())
    except ValueError:
        raise InputError(
            f'"{time}" is not a time. Write it as 2030-01-31, or as 2030-01-31T09:30+01:00.'
        ) from None
    return (
        (moment.astimezone(UTC) if moment.tzinfo else moment).replace(tzinfo=None).isoformat(" ", "seconds")
    )


def decisions_frame(decisions: Sequence[Decision]) -> pd.DataFrame:
    return pd.DataFrame(map(vars, decisions), columns=COLUMNS).astype({"probability": float})


def read_decision_numbers(frame: pd.DataFrame, column: str) -> list[int]:
    """0 for a blank. A column with blanks may have been written with a final ".0"."""
    values = distinct(frame[find_column(frame, column)])
    digits = values.texts.str.replace(r"^(\d+)[.,]00?$", r"\1", regex=True)
    values.refuse(
        ~digits.str.fullmatch(r"[1-9][0-9]{0,17}"), lambda _: "which is not the number of a decision."
    )
    numbers: list[int] = values.spread(digits.astype("int64").to_numpy(), 0).tolist()
    return numbers
