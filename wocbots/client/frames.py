"""From a caller's data frame to a batch of rows, and from their verdicts back to a frame."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypedDict
from uuid import uuid4

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.extensions import ExtensionArray
from pandas.api.internals import create_dataframe_from_blocks  # type: ignore[import-not-found]

from wocbots.aggregator.predict.requests import GivenIds, batch_of
from wocbots.crowd.answers import Batch, Description, require_reasons
from wocbots.crowd.explain.notes import VerdictNotes, warn_of
from wocbots.crowd.limits import checked_number
from wocbots.crowd.tally import CONFIDENCE, Verdicts
from wocbots.crowd.threshold import require_threshold
from wocbots.data.arrays import Ints
from wocbots.data.cells import Categories
from wocbots.data.columns.column import Labels
from wocbots.data.headers import match_column
from wocbots.data.ids.canonical import as_given, holds_plain_ids
from wocbots.data.labels.typed import label_values, text_headers
from wocbots.errors import InputError
from wocbots.targets.registry import target_for
from wocbots.targets.target import Target

VERDICT_COLUMNS = ("confidence", "absent", "decision", "release")  # beside those of the target
LONGEST_REQUEST_ID = 180  # which leaves room, within the aggregator's limit, for each batch's place
_TEXT = pd.StringDtype("pyarrow", np.nan)
_CONFIDENCE = pd.array(CONFIDENCE, _TEXT)

Columns = dict[str, Any]  # each is an array of numpy's or of pandas'


class Keywords(TypedDict, total=False):
    """The keyword arguments of `predict`. Most are those of a PredictRequest in the gRPC API."""

    without: Sequence[str]
    id_column: str | None  # The name of the column of ids. The default is the one from training.
    threshold: float | None
    what_if: bool
    release: int | None
    # A unique id for the request. A retry with the same id gets the same decisions, even from another process.
    request_id: str | None
    reasons: int


@dataclass
class Options:
    without: Sequence[str] = ()
    id_column: str | None = None
    threshold: float | None = None
    what_if: bool = False
    release: int | None = None
    request_id: str | None = None
    reasons: int = 0

    def __post_init__(self) -> None:
        require_threshold(self.threshold)
        require_reasons(self.reasons)
        self.release = None if self.release is None else checked_number(self.release, "release")
        if self.request_id is not None and not self.request_id.strip():
            raise InputError(
                "The request id is blank, so a retry would not be known. Give one, or leave it out."
            )
        if len(self.request_id or "") > LONGEST_REQUEST_ID:
            raise InputError(f"A request id has at most {LONGEST_REQUEST_ID} characters. Give a shorter one.")
        self.without = (self.without,) if isinstance(self.without, str) else tuple(self.without)
        self.request_id = self.request_id or uuid4().hex

    @property
    def subject(self) -> tuple[Sequence[str], int]:
        """Return the options that a description depends on: `without` and the release."""
        return self.without, self.release or 0


class FrameRequest:
    """A frame as the batch to send, and what is needed to make a frame of its verdicts."""

    def __init__(
        self, frame: pd.DataFrame, description: Description, options: Options, rows_before: int = 0
    ) -> None:
        frame = text_headers(frame)
        rows, self._id_header, id_cells = batch_of(frame, description, options.id_column)
        terms = *options.subject, options.what_if, options.threshold, f"{options.request_id}/{rows_before}"
        self.batch = Batch(rows.rows, rows.ids, rows.table, *terms, reasons=options.reasons, times=rows.times)
        self._index, self._description, self._rows_before = frame.index, description, rows_before
        self._ids = _ids_as_given(id_cells, rows.ids)
        self._unused = [] if options.without else _unused_columns(frame, description, self._id_header)
        self._target, given, self._labels = _spelling(description.labels)
        if self._id_header in (*given, *VERDICT_COLUMNS, *_reason_columns(options.reasons)):
            raise InputError(
                f'The id column is called "{self._id_header}", as a column of verdicts is. Rename it.'
            )

    def answer(self, verdicts: Verdicts, so_far: VerdictNotes | None = None) -> pd.DataFrame:
        """Return the verdicts as a frame, and warn of their notes or, for a table in parts, add them to `so_far`."""
        if self._id_header:
            key: Columns = {self._id_header: self._ids}
        else:
            key = {"row": np.arange(self.batch.rows) + self._rows_before + 1}
        reasons = dict(zip(_reason_columns(self.batch.reasons), map(_texts, verdicts.reasons), strict=True))
        table = _frame_of(key | self._columns(verdicts) | _decision_columns(verdicts) | reasons, self._index)
        table.attrs["unseen"] = Counter(verdicts.unseen)
        notes = so_far or VerdictNotes()
        notes.unused = self._unused
        notes.add(self.batch, verdicts, "" if self._id_header else self._description.id_column)
        table.attrs["notes"] = lines = notes.lines()
        warn_of([] if so_far else lines, stacklevel=4)
        return table

    def _columns(self, verdicts: Verdicts) -> Columns:
        labels, threshold = self._description.labels, self.batch.threshold or verdicts.thresholds
        assert threshold is not None
        columns: Columns = {
            name: _taken(self._labels, cells.codes) if isinstance(cells, Categories) else cells.copy()
            for name, cells in self._target.columns(
                labels, verdicts.probability, verdicts.details, threshold
            ).items()
        }
        if self._target.has_classes:
            columns["confidence"] = _taken(_CONFIDENCE, verdicts.level)
        return columns | {"absent": _texts(verdicts.absent)}


def _unused_columns(frame: pd.DataFrame, description: Description, id_header: str | None) -> list[str]:
    """Return the columns that a crowd with parties ignores, except the label and group, which no agent may read."""
    if not description.needs_ids:
        return []
    read = (*description.columns, description.time_column)
    known = {id_header, description.labels.target, description.labels.exposure, description.group_column}
    known |= {column.name for column in read if column}
    if not (others := [name for name in frame.columns.tolist() if name not in known]):
        return []
    respelled = {match_column(frame, name) for name in known if name}
    return [name for name in others if name not in respelled]


def _ids_as_given(cells: GivenIds, ids: Sequence[str]) -> ExtensionArray:
    """Return the ids as the caller wrote them, so that the caller can join the verdicts to its own rows."""
    if isinstance(cells, pd.Series) and holds_plain_ids(cells):
        return cells.array.astype(_TEXT)
    pairs = zip(cells if isinstance(cells, list) else cells.tolist(), ids, strict=True)
    return _text_array(
        [as_given(cell) if isinstance(cell, str) and cell != each else each for cell, each in pairs]
    )


@lru_cache(64)
def _spelling(labels: Labels) -> tuple[Target, list[str], ExtensionArray]:
    """Return the labels' target, the names of its columns of verdicts, and the labels as the caller gave them."""
    target = target_for(labels)
    columns = target.columns(labels, *target.figures(np.zeros((*target.shape, 0))), 0.5)
    return target, list(columns), pd.array(label_values(labels))


def _frame_of(columns: Columns, index: "pd.Index[Any]") -> pd.DataFrame:
    """Return the columns as a frame. For one row, `pd.DataFrame` would take a third of the client's time."""
    blocks = [
        (cells[None] if isinstance(cells, np.ndarray) else cells, np.array([place]))
        for place, cells in enumerate(columns.values())
    ]
    return create_dataframe_from_blocks(blocks, index.view(), _headers(tuple(columns)).view())


@lru_cache(64)
def _headers(names: tuple[str, ...]) -> "pd.Index[str]":
    return pd.Index(names)


def _taken(values: ExtensionArray, codes: Ints) -> ExtensionArray:
    """Return the values at these places, and a blank for -1."""
    if len(codes) == 1 and (code := int(codes[0])) >= 0:  # a slice is ten times quicker
        return values[code : code + 1].copy()
    return values.take(codes, allow_fill=True)


def _text_array(texts: Sequence[str]) -> ExtensionArray:
    return pd.arrays.ArrowStringArray(pa.array(texts, pa.large_string()), dtype=_TEXT)  # type: ignore[call-arg]


def _texts(cells: Categories) -> ExtensionArray:
    return _taken(_names(cells.names), cells.codes + 1)


@lru_cache(64)
def _names(names: tuple[str, ...]) -> ExtensionArray:
    return _text_array(["", *names])


def _reason_columns(count: int) -> list[str]:
    return [f"reason_{place + 1}" for place in range(count)]


def _decision_columns(verdicts: Verdicts) -> Columns:
    if verdicts.decisions is None:
        return {}
    return {
        "decision": pd.arrays.IntegerArray(verdicts.decisions, verdicts.decisions == 0),
        "release": verdicts.releases,
    }
