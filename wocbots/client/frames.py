"""From a caller's data frame to a batch of rows, and from their verdicts back to a frame."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from wocbots.crowd.answers import Batch, Description
from wocbots.crowd.tally import LEVELS, Verdicts
from wocbots.errors import InputError
from wocbots.tables.cells import blanks
from wocbots.tables.few_rows import FEW, parse_few, read_few_ids
from wocbots.tables.headers import find_column, match_column, source_of
from wocbots.tables.ids import read_ids
from wocbots.tables.parsing import parse
from wocbots.tables.typed import label_values, text_headers

VERDICT_COLUMNS = ("prediction", "probability", "confidence", "absent")
_TEXT = pd.StringDtype(na_value=np.nan)


@dataclass(frozen=True)
class Options:
    """What `predict` takes beside the rows."""

    without: tuple[str, ...]
    id_column: str | None
    threshold: float

    @classmethod
    def checked(cls, without: Sequence[str], id_column: str | None, threshold: float = 0.5) -> "Options":
        if not 0 < threshold < 1:
            raise InputError(f"The threshold is a probability between 0 and 1, not {threshold}.")
        return cls((without,) if isinstance(without, str) else tuple(without), id_column, threshold)


class Question:
    """A frame that is put to a crowd."""

    def __init__(self, frame: pd.DataFrame, description: Description, options: Options) -> None:
        frame = text_headers(frame)
        self.batch, self._id_header = batch_of(frame, description, options.without, options.id_column)
        self._index, self._description, self._threshold = frame.index, description, options.threshold
        if self._id_header in VERDICT_COLUMNS:
            raise InputError(
                f'The id column is called "{self._id_header}", as a column of verdicts is. Rename it.'
            )

    def answer(self, verdicts: Verdicts, rows_before: int = 0) -> pd.DataFrame:
        numbers = {"row": np.arange(self.batch.rows) + rows_before + 1}
        key = {self._id_header: pd.array(self.batch.ids, _TEXT)} if self._id_header else numbers
        table = pd.DataFrame({**key, **self._columns(verdicts)}, index=self._index, copy=False)
        table.attrs["unseen"] = Counter(verdicts.unseen)
        table.attrs["filled"] = {name: not blanks(cells).all() for name, cells in self.batch.table.items()}
        table.attrs["lacks_id"] = "" if self._id_header else self._description.id_column
        return table

    def _columns(self, verdicts: Verdicts) -> dict[str, object]:
        probability = verdicts.probability
        yes = probability >= self._threshold
        # A level says how sure the crowd is of its own side, so an answer that a threshold overturns has the lowest.
        level = np.where(yes == (probability >= 0.5), verdicts.level, LEVELS.index("low"))
        choices = pd.array(label_values(self._description.labels))
        return {
            "prediction": choices.take(np.where(np.isnan(probability), -1, yes), allow_fill=True),
            "probability": probability.copy(),
            "confidence": pd.array(LEVELS, _TEXT).take(level),
            "absent": pd.array([*verdicts.absent.names, ""], _TEXT).take(verdicts.absent.codes),
        }


def batch_of(
    frame: pd.DataFrame, description: Description, without: Sequence[str], id_column: str | None
) -> tuple[Batch, str | None]:
    """The rows as a crowd takes them, and the header of their ids if they have any."""
    if not len(frame):
        raise InputError(f"There are no rows in {source_of(frame)}.")
    if (name := id_column or description.id_column) in frame.index.names and name not in frame.columns:
        frame = frame.reset_index(name)
    if id_column or description.needs_ids:
        header: str | None = find_column(frame, id_column or description.id_column)
    else:
        header = match_column(frame, description.id_column) if description.id_column else None
    if len(frame) <= FEW and not frame.attrs and frame.columns.is_unique:
        cells = dict(zip(frame.columns.tolist(), frame.to_numpy(object).T.tolist(), strict=True))
        if batch := small_batch(cells, description, without, header):
            return batch, header
    ids = read_ids(frame, header) if header else []
    return Batch(len(frame), ids, parse(frame, description.columns), without), header


def small_batch(
    cells: Mapping[str, Sequence[object]],
    description: Description,
    without: Sequence[str],
    id_header: str | None,
) -> Batch | None:
    """None unless every header is exact and every cell is plain."""
    with suppress(InputError, KeyError, StopIteration):
        ids = read_few_ids(cells[id_header]) if id_header else []
        table = {column.name: parse_few(cells[column.name], column) for column in description.columns}
        return Batch(len(next(iter(cells.values()))), ids, table, without)
    return None
