"""Reading a caller's outcomes and search for decisions, and returning the decisions as frames."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import fields
from datetime import UTC, date, datetime
from itertools import islice

import numpy as np
import pandas as pd

from wocbots.crowd.answers import Decision, DecisionSearch, Outcome
from wocbots.crowd.limits import PAGE
from wocbots.data.columns.column import Column, Labels
from wocbots.data.columns.days import spell_date
from wocbots.data.columns.parsing import parse
from wocbots.data.distinct import distinct
from wocbots.data.headers import find_column, match_column
from wocbots.data.ids.canonical import read_id
from wocbots.data.labels.rows import LabelledRows
from wocbots.errors import InputError
from wocbots.targets.reading import rows_labelled_as

Time = str | date | datetime

_FIRST = ["decision", "id", "decided_at", "caller", "release", "threshold", "prediction", "probability"]
_OF_A_NUMBER = ["value", "lower", "upper"]
_OF_SOME_TASKS = ["task", "probabilities", *_OF_A_NUMBER]
COLUMNS = [*_FIRST, *(each.name for each in fields(Decision) if each.name not in _FIRST + _OF_SOME_TASKS)]


def search_for(row: str | int | None, since: Time | None, until: Time | None) -> DecisionSearch:
    if row is not None and not read_id(str(row)):
        raise InputError("The id to look for is blank.")
    start, end = _utc_text(since, "00:00:00"), _utc_text(until, "24:00:00")
    if end and start > end:
        raise InputError(f"The search would begin at {since}, after it ends at {until}. Swap the two.")
    return DecisionSearch(PAGE, "" if row is None else read_id(str(row)), start, end)


def _utc_text(time: Time | None, clock: str) -> str:
    """Return a time as the store writes it, since the store compares times as text. A bare date gets the `clock`."""
    if time is None:
        return ""
    with suppress(ValueError):
        return f"{date.fromisoformat(str(time).strip())} {clock}"
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(str(time).strip())
        return (
            (moment.astimezone(UTC) if moment.tzinfo else moment)
            .replace(tzinfo=None)
            .isoformat(" ", "seconds")
        )
    raise InputError(f'"{time}" is not a time. Write it as 2030-01-31, or as 2030-01-31T09:30+01:00.')


def read_as_of(text: str) -> str:
    """Return a date as a decision's `as_of` spells it. A blank stays blank."""
    return _utc_text(text or None, "00:00:00").removesuffix(" 00:00:00")


def read_as_of_dates(frame: pd.DataFrame, column: Column | None) -> list[str]:
    """Return a column's dates as `read_as_of` does, or none if the frame lacks the column."""
    if not (column and match_column(frame, column.name)):
        return []
    codes, days = pd.factorize(np.asarray(parse(frame, [column])[column.name]))
    spelled = [*map(spell_date, days), ""]
    return [spelled[code] for code in codes.tolist()]


def decisions_frame(decisions: Sequence[Decision]) -> pd.DataFrame:
    """Return the decisions, with columns for an interval or for each class's probability if any of them has those."""
    details = [_details_of(each) for each in decisions]
    more = list(dict.fromkeys(name for each in details for name in each))
    rows = (
        vars(each) | {"reasons": "; ".join(each.reasons)} | own
        for each, own in zip(decisions, details, strict=True)
    )
    return pd.DataFrame(rows, columns=[*COLUMNS, *more]).astype(
        dict.fromkeys(["threshold", "probability", *more], float)
    )


def _details_of(decision: Decision) -> dict[str, float]:
    if decision.value is not None:
        return {name: getattr(decision, name) for name in _OF_A_NUMBER}
    return {f"probability_{name}": each for name, each in sorted(decision.probabilities.items())}


def decisions_frames(decisions: Iterator[Decision], rows: int) -> Iterator[pd.DataFrame]:
    """Yield the decisions in frames of at most `rows` rows. The first may be empty, and all have its columns."""
    yield (first := decisions_frame(list(islice(decisions, rows))))
    while part := list(islice(decisions, rows)):
        yield decisions_frame(part).reindex(columns=first.columns)


def outcomes_in(rows: LabelledRows) -> list[Outcome]:
    exposures = np.ones(len(rows.values)) if rows.sampling.exposures is None else rows.sampling.exposures
    return list(map(Outcome, rows.values.astype(float).tolist(), exposures.tolist()))


def read_outcomes(
    labels: Labels, cells: Sequence[object], exposures: Sequence[float | None], field: str
) -> list[Outcome]:
    """Read a request's outcomes as those of a table are read. `field` names a label, with {} for its place."""
    is_exposed = any(each is not None for each in exposures)
    if labels.exposure and cells and not (len(exposures) == len(cells) and None not in exposures):
        raise InputError(
            f'Give each outcome its exposure, since this crowd was trained with "{labels.exposure}".'
        )
    if is_exposed and not labels.exposure:
        raise InputError("This crowd was trained with no exposure, so its outcomes take none.")
    if not cells:
        return []
    frame = pd.DataFrame({labels.target: list(cells)}, dtype=object)
    if is_exposed:
        frame[labels.exposure] = list(exposures)
    frame.attrs["source"] = "the request"
    rows = rows_labelled_as(frame, labels, None)
    for place in frame.index.difference(rows.frame.index):
        raise InputError(f"{field.format(place)} is blank. Leave out a case until its outcome is known.")
    return outcomes_in(rows)


def read_decision_numbers(frame: pd.DataFrame, column: str) -> list[int]:
    """Return a column's decision numbers, with 0 for a blank. A column with blanks may have a final ".0" on each."""
    values = distinct(frame[find_column(frame, column)])
    digits = values.texts.str.replace(r"^(\d+)[.,]00?$", r"\1", regex=True)
    values.refuse(
        ~digits.str.fullmatch(r"[1-9][0-9]{0,17}"),
        lambda _: "which is not the number of a decision. Write it in plain digits.",
    )
    numbers: list[int] = values.spread(digits.astype("int64").to_numpy(), 0).tolist()
    return numbers
