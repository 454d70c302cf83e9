"""Converting a client's rows into the form that the agents were trained on."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from math import inf
from types import NoneType
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from wocbots.crowd.answers import Batch, Description
from wocbots.crowd.limits import ROWS_A_REQUEST, require_within
from wocbots.data.arrays import Floats
from wocbots.data.cells import Categories, Cells
from wocbots.data.columns.column import Column, Labels
from wocbots.data.columns.parsing import parse
from wocbots.data.few_rows import FEW, parse_few, read_few_ids
from wocbots.data.headers import find_column, match_column, source_of
from wocbots.data.ids.canonical import EXACT_INTEGERS, read_each_id, read_ids
from wocbots.data.labels.sampling import read_exposures, read_times
from wocbots.data.limits import check_ids
from wocbots.data.spelling import fold
from wocbots.errors import InputError, StateError, did_you_mean

GivenIds: TypeAlias = "pd.Series[Any] | list[object]"  # as the caller wrote them
_CELL_TYPES = {str, float, int, bool, NoneType}


@dataclass(frozen=True)
class Request:
    """A caller's rows as they were sent, and the terms on which to decide them."""

    batch: Batch
    records: Iterable[Mapping[str, object]] | None = None  # the rows as JSON, if the batch holds none
    is_parsed: bool = False  # by this process, so that its cells need no more reading
    deadline: float = inf  # by `time.monotonic`
    may_defer: bool = False  # whether the caller will send it again while its new ids are being matched
    agents_digest: str = ""  # of the crowd that the caller expects
    labels: Labels | None = None  # that the caller expects

    def read(self, description: Description) -> Batch:
        """Return the rows in the form that the agents were trained on."""
        if self.agents_digest not in ("", description.agents_digest):
            raise StateError("The crowd's agents have just changed. Ask again.")
        if self.labels not in (None, description.labels):
            raise StateError(
                "A release that predicts other labels has gone live since this table's first rows were asked about. "
                "Ask again, as a new request."
            )
        if self.records is None:
            return self.batch if self.is_parsed else _from_columns(self.batch, description)
        require_within(self.batch.rows, ROWS_A_REQUEST, "rows in one request", "Use PredictStream.")
        rows = _from_records(list(self.records), description)
        return replace(self.batch, ids=rows.ids, table=rows.table, times=rows.times)


def _from_records(records: Sequence[Mapping[str, object]], description: Description) -> Batch:
    for number, record in enumerate(records, 1):
        if record.keys() != records[0].keys():
            odd = min(record.keys() ^ records[0].keys())
            raise InputError(f'Only one of rows 1 and {number} has "{odd}". Write null for a blank.')
        if not _CELL_TYPES.issuperset(map(type, record.values())):
            raise InputError(
                f"Row {number} holds a list or an object. A cell is a number, text, a boolean or null."
            )
    if 0 < len(records) <= FEW:
        cells = {name: [record[name] for record in records] for name in records[0]}
        if batch := _small_batch(cells, description, description.id_column or None):
            return batch
    frame = pd.DataFrame(records, dtype=object)
    frame.attrs["source"] = "the request"
    header = match_column(frame, description.id_column)
    if header and any(isinstance(each, float) and abs(each) >= EXACT_INTEGERS for each in frame[header]):
        raise InputError("An id has more digits than a JSON number keeps. Write it as a string.")
    return batch_of(frame, description, None)[0]


def _from_columns(batch: Batch, description: Description) -> Batch:
    check_ids(batch.ids, "the request")
    _require_complete(batch, description)
    table = {each.name: _parse_cells(each, batch.table[each.name]) for each in description.columns}
    if (name := description.labels.exposure) and name in batch.table:
        exposures = table[name] = _parse_cells(Column(name, "number"), batch.table[name])
        if isinstance(exposures, Categories) or not (exposures > 0).all():
            raise InputError(f'Every "{name}" of the request must be above 0, since it is the exposure.')
    return replace(batch, ids=read_each_id(batch.ids), table=table)


def _require_complete(batch: Batch, description: Description) -> None:
    if description.needs_ids and not batch.ids:
        raise InputError("Parties look rows up by id, and the request has none.")
    for column in description.columns:
        if column.name not in batch.table:
            raise InputError(
                f'The request has no column "{column.name}". {did_you_mean(column.name, batch.table)}'
            )


def _parse_cells(column: Column, cells: Cells) -> Cells:
    if isinstance(cells, Categories) and len(cells.names) <= FEW:
        with suppress(InputError):
            return parse_few([*cells.names, None], column)[cells.codes]
    if isinstance(cells, Categories) and column.kind == "category":  # only the names need reading
        names = pd.DataFrame({column.name: pd.array([*cells.names, None], "str")})
        return parse(names, [column])[column.name][cells.codes]
    if isinstance(cells, Categories):
        frame = pd.DataFrame({column.name: pd.array(cells.names, "str").take(cells.codes, allow_fill=True)})
    elif column.kind == "category":
        frame = pd.DataFrame({column.name: cells})
    else:
        return cells
    frame.attrs["source"] = "the request"
    return parse(frame, [column])[column.name]


def batch_of(
    frame: pd.DataFrame, description: Description, id_column: str | None
) -> tuple[Batch, str | None, GivenIds]:
    """Return a frame's rows as a crowd takes them, with the header and the cells of their ids if they have any."""
    if not len(frame):
        raise InputError(f"There are no rows in {source_of(frame)}.")
    for name in (
        id_column or description.id_column,
        description.time_column and description.time_column.name,
    ):
        if name and name in frame.index.names and name not in frame.columns:
            frame = frame.reset_index(name)
    if id_column or description.needs_ids:
        header: str | None = find_column(frame, id_column or description.id_column)
    else:
        header = match_column(frame, description.id_column) if description.id_column else None
    if len(frame) <= FEW and not frame.attrs and frame.columns.is_unique:
        cells = dict(zip(frame.columns.tolist(), frame.to_numpy(object).T.tolist(), strict=True))
        float_ids = header and float in map(type, cells[header])  # only their dtype says how exact they are
        if not float_ids and (batch := _small_batch(cells, description, header)):
            return batch, header, cells[header] if header else []
    ids = read_ids(frame, header) if header else []
    check_ids(ids, source_of(frame))
    dated = description.time_column
    times = read_times(frame, dated) if dated and match_column(frame, dated.name) else None
    table, exposure = dict(parse(frame, description.columns)), description.labels.exposure
    if exposure and (exposure_header := match_column(frame, exposure)):
        table[exposure] = read_exposures(frame, exposure_header)
    return Batch(len(frame), ids, table, times=times), header, frame[header] if header else []


def _small_batch(
    cells: Mapping[str, Sequence[object]],
    description: Description,
    id_header: str | None,
) -> Batch | None:
    """Read a few rows without a data frame. Return None unless every header is exact and every cell is plain."""
    with suppress(InputError, KeyError, StopIteration):
        ids = read_few_ids(cells[id_header]) if id_header else []
        table = {column.name: parse_few(cells[column.name], column) for column in description.columns}
        if (name := description.labels.exposure) and fold(name) in map(fold, cells):
            exposures = table[name] = parse_few(cells[name], Column(name, "number"))
            if isinstance(exposures, Categories) or not (exposures > 0).all():
                return None
        return Batch(len(next(iter(cells.values()))), ids, table, times=_few_times(cells, description))
    return None


def _few_times(cells: Mapping[str, Sequence[object]], description: Description) -> Floats | None:
    column = description.time_column
    if column is None or fold(column.name) not in map(fold, cells):
        return None
    times = parse_few(cells[column.name], column)
    if isinstance(times, Categories) or np.isnan(times).any():
        raise InputError("These times need the whole parser.")
    return times
