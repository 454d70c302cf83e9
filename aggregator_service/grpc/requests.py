"""What any client may send, brought into the form that the agents were trained on."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import pandas as pd
from google.protobuf.struct_pb2 import Struct

from wocbots.client.frames import batch_of, small_batch
from wocbots.crowd.answers import Batch, Description
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.limits import ROWS_A_REQUEST, require_within
from wocbots.data.cells import Categories, Cells
from wocbots.data.columns.column import Column, Labels
from wocbots.data.columns.parsing import parse
from wocbots.data.few_rows import FEW, parse_few
from wocbots.data.headers import match_column
from wocbots.data.ids.canonical import EXACT_INTEGERS, read_id
from wocbots.data.limits import check_ids
from wocbots.errors import InputError, StateError, did_you_mean
from wocbots.rpc.messages.fields import from_message, unpack_batch, with_terms
from wocbots.v1 import aggregator_pb2


def require_as_described(request: aggregator_pb2.PredictBatchRequest, crowd: Crowd) -> None:
    if request.agents_digest not in ("", crowd.agents_digest):
        raise StateError("The crowd's agents have just changed. Ask again.")
    if request.HasField("labels") and from_message(request.labels, Labels) != crowd.labels:
        raise StateError(
            "A release that predicts other labels has gone live since this table's first rows were asked about. "
            "Ask again, as a new request."
        )


async def read_request(
    request: aggregator_pb2.PredictRequest | aggregator_pb2.Batch, description: Description
) -> Batch:
    """Many rows are read on a thread, so that other rounds and heartbeats go on."""
    if isinstance(request, aggregator_pb2.Batch):
        rows, read = request.rows, partial(from_packed, request, description)
    else:
        rows, read = len(request.rows), partial(from_json, request, description)
    return read() if rows <= FEW else await asyncio.to_thread(read)


def from_json(request: aggregator_pb2.PredictRequest, description: Description) -> Batch:
    return with_terms(_rows_of(request.rows, description), request)


def _rows_of(rows: Sequence[Struct], description: Description) -> Batch:
    require_within(len(rows), ROWS_A_REQUEST, "rows in one request", "Use PredictStream.")
    records = [dict(row.items()) for row in rows]
    for number, record in enumerate(records, 1):
        if odd := record.keys() ^ records[0].keys():
            raise InputError(f'Only one of rows 1 and {number} has "{min(odd)}". Write null for a blank.')
        if not all(value is None or isinstance(value, str | float | int) for value in record.values()):
            raise InputError(
                f"Row {number} holds a list or an object. A cell is a number, text, a boolean or null."
            )
    if 0 < len(records) <= FEW:
        cells = {name: [record[name] for record in records] for name in records[0]}
        if batch := small_batch(cells, description, description.id_column or None):
            return batch
    frame = pd.DataFrame(records, dtype=object)
    frame.attrs["source"] = "the request"
    header = match_column(frame, description.id_column)
    if header and any(isinstance(each, float) and abs(each) >= EXACT_INTEGERS for each in frame[header]):
        raise InputError("An id has more digits than a JSON number keeps. Write it as a string.")
    return batch_of(frame, description, None)[0]


def from_packed(packed: aggregator_pb2.Batch, description: Description) -> Batch:
    batch = unpack_batch(packed)
    check_ids(batch.ids, "the request")
    _require_complete(batch, description)
    return replace(
        batch,
        ids=list(map(read_id, batch.ids)),
        table={each.name: _as(each, batch.table[each.name]) for each in description.columns},
    )


def _require_complete(batch: Batch, description: Description) -> None:
    if description.needs_ids and not batch.ids:
        raise InputError("Parties look rows up by id, and the request has none.")
    for column in description.columns:
        if column.name not in batch.table:
            raise InputError(
                f'The request has no column "{column.name}". {did_you_mean(column.name, batch.table)}'
            )


def _as(column: Column, cells: Cells) -> Cells:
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
