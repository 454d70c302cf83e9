"""Between messages and the library's own types. What arrives malformed is an InputError."""

from collections.abc import Iterable, Mapping
from itertools import compress
from math import prod
from typing import Any, TypeVar

import numpy as np
from google.protobuf.json_format import MessageToDict, ParseDict
from google.protobuf.message import Message
from google.protobuf.struct_pb2 import Struct, Value
from numpy.typing import ArrayLike

from wocbots.crowd.answers import Batch, Decision
from wocbots.crowd.arena.floor_plan import Cell
from wocbots.crowd.arena.ruling import Positions, Proposal, Refusal, Ruling
from wocbots.crowd.limits import LONGEST_REQUEST_ID, ROWS_A_REQUEST, require_within
from wocbots.crowd.tally import Verdicts
from wocbots.data.arrays import Bools, Floats
from wocbots.data.cells import Categories, Cells, Table
from wocbots.errors import InputError, WocbotsError
from wocbots.rpc.messages.plain import from_plain, to_plain
from wocbots.v1 import aggregator_pb2, arena_pb2, data_pb2, records_pb2

T = TypeVar("T")
M = TypeVar("M", bound=Message)
# A message's fields. Protobuf copies a whole message twice to put it inside another, and its fields only once.
Fields = dict[str, Any]

TERMS = ("without", "release", "what_if", "threshold", "request_id", "reasons")  # a batch beside its rows
_BLANK_DECISION: Fields = {
    field.name: None if field.has_presence else field.default_value
    for field in records_pb2.Decision.DESCRIPTOR.fields
} | {"threshold": None}


def to_message(value: object, kind: type[M]) -> M:
    """Return a dataclass as the message that has the same fields."""
    return ParseDict(to_plain(value), kind())


def from_message(message: Message, kind: type[T]) -> T:
    plain = MessageToDict(
        message, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
    )
    if plain.get("threshold") == 0:  # which is how a message says that its task has none
        del plain["threshold"]
    try:
        return from_plain(plain, kind)
    except WocbotsError:
        raise
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"A {message.DESCRIPTOR.name} is incomplete or malformed.") from error


def pack_decisions(decisions: Iterable[Decision]) -> records_pb2.ListDecisionsResponse:
    """Return a page of decisions as a message. `to_message` would take ten times as long."""
    response = records_pb2.ListDecisionsResponse()
    for decision in decisions:
        response.decisions.add(**vars(decision))
    return response


def unpack_decision(message: records_pb2.Decision) -> Decision:
    given: Fields = {field.name: value for field, value in message.ListFields()}
    given |= {"reasons": tuple(message.reasons), "probabilities": dict(message.probabilities)}
    return Decision(**_BLANK_DECISION | given)


def pack(array: ArrayLike, dtype: str = "<f4") -> bytes:
    return np.asarray(array, dtype).tobytes()


def unpack(data: bytes, what: str, *shape: int, dtype: str = "<f4") -> np.ndarray[Any, Any]:
    """Return an array of this shape, or a flat one if none is given. NaN passes, as a blank, and infinity doesn't."""
    width = np.dtype(dtype).itemsize
    shape = shape or (len(data) // width,)
    expected = prod(shape) * width
    if len(data) != expected:
        raise InputError(f"{what} has {len(data):,} bytes where {expected:,} were expected.")
    array = np.frombuffer(data, dtype).reshape(shape)
    if array.dtype.kind == "f" and np.count_nonzero(np.isinf(array)):  # which is quicker than `any`
        raise InputError(f"{what} holds an infinity.")
    return array


def unpack_finite(data: bytes, what: str, *shape: int, dtype: str = "<f4") -> np.ndarray[Any, Any]:
    array = unpack(data, what, *shape, dtype=dtype)
    if np.count_nonzero(np.isnan(array)):
        raise InputError(f"{what} holds NaN.")
    return array


def unpack_flags(data: bytes, what: str, rows: int) -> Bools:
    return unpack(data, what, rows, dtype="i1") != 0


def pack_times(times: Floats | None) -> bytes:
    """Return the times as bytes. None, which means now, is no bytes."""
    return b"" if times is None else pack(times, "<f8")


def unpack_times(data: bytes, rows: int) -> Floats | None:
    return unpack(data, "The times", rows, dtype="<f8") if data else None


def pack_texts(cells: Categories) -> data_pb2.Texts:
    """Return the cells as a message, with only the names that these rows use."""
    if not cells.names:
        return data_pb2.Texts(codes=pack(cells.codes, "<i4"))
    used = np.bincount(cells.codes + 1, minlength=len(cells.names) + 1)[1:] > 0
    renumbered = np.append(used.cumsum() - 1, -1)
    return data_pb2.Texts(names=compress(cells.names, used), codes=pack(renumbered[cells.codes], "<i4"))


def unpack_texts(texts: data_pb2.Texts, what: str, rows: int) -> Categories:
    codes = unpack(texts.codes, what, rows, dtype="<i4")
    if np.count_nonzero((codes + 1).view(np.uint32) > len(texts.names)):  # -1 is a blank
        raise InputError(f"{what} has a code that is not a place in its names.")
    return Categories(tuple(texts.names), codes)


def pack_column(name: str, cells: Cells) -> Fields:
    if isinstance(cells, Categories):
        return {"name": name, "texts": pack_texts(cells)}
    return {"name": name, "numbers": pack(cells, "<f8")}


def pack_table(table: Table) -> data_pb2.Table:
    return data_pb2.Table(columns=[data_pb2.TableColumn(**pack_column(*each)) for each in table.items()])


def unpack_table(table: data_pb2.Table, rows: int) -> Table:
    return {
        column.name: unpack_texts(column.texts, f'Column "{column.name}"', rows)
        if column.HasField("texts")
        else unpack(column.numbers, f'Column "{column.name}"', rows, dtype="<f8")
        for column in table.columns
    }


def pack_batch(batch: Batch) -> aggregator_pb2.Batch:
    return aggregator_pb2.Batch(
        rows=batch.rows,
        ids=batch.ids,
        table=pack_table(batch.table) if batch.table else None,
        times=pack_times(batch.times),
        **{name: getattr(batch, name) for name in TERMS},
    )


def unpack_batch(batch: aggregator_pb2.Batch) -> Batch:
    require_within(batch.rows, ROWS_A_REQUEST, "rows in one request", "Stream them in smaller batches.")
    if not batch.rows or len(batch.ids) not in (0, batch.rows):
        raise InputError(
            f"A batch needs rows, and an id for each or for none, but has {batch.rows:,} and {len(batch.ids):,}."
        )
    times = unpack_finite(batch.times, "The times", batch.rows, dtype="<f8") if batch.times else None
    table = unpack_table(batch.table, batch.rows)
    return with_terms(Batch(batch.rows, batch.ids[:], table, times=times), batch)


def unpack_record(row: Struct) -> dict[str, object]:
    """Return a row's cells by column. Most are text or a number, and those are read without asking for their kind."""
    cells = row.fields
    return {name: (cell := cells[name]).string_value or cell.number_value or _cell(cell) for name in cells}


def _cell(cell: Value) -> object:
    kind = cell.WhichOneof("kind")
    return None if kind is None or kind == "null_value" else getattr(cell, kind)


def with_terms(batch: Batch, request: aggregator_pb2.Batch | aggregator_pb2.PredictRequest) -> Batch:
    if len(request.request_id) > LONGEST_REQUEST_ID:
        raise InputError(f"A request_id has at most {LONGEST_REQUEST_ID} characters.")
    threshold = request.threshold if request.HasField("threshold") else None
    terms = list(request.without), request.release, request.what_if, threshold, request.request_id
    return Batch(batch.rows, batch.ids, batch.table, *terms, reasons=request.reasons, times=batch.times)


def pack_verdicts(
    verdicts: Verdicts, first_decision: int, release: int, threshold: float
) -> aggregator_pb2.PredictStreamResponse:
    figures = pack([verdicts.probability, *verdicts.details], "<f8")
    return aggregator_pb2.PredictStreamResponse(
        # A client that knows only yes and no must fail on other verdicts, and not take them for probabilities.
        probability=b"" if verdicts.details else figures,
        figures=figures if verdicts.details else b"",
        level=pack(verdicts.level, "i1"),
        absent=pack_texts(verdicts.absent),
        unseen=verdicts.unseen,
        first_decision=first_decision,
        release=release,
        threshold=threshold,
        reasons=map(pack_texts, verdicts.reasons),
        notes=verdicts.notes,
    )


def unpack_verdicts(response: aggregator_pb2.PredictStreamResponse, rows: int) -> Verdicts:
    figures = response.figures or response.probability
    probability, *details = unpack(
        figures, "The verdicts", len(figures) // (8 * rows) or 1, rows, dtype="<f8"
    )
    return Verdicts(
        probability,
        unpack(response.level, "The levels", rows, dtype="i1"),
        unpack_texts(response.absent, "The absences", rows),
        dict(response.unseen),
        response.first_decision + np.arange(rows) if response.first_decision else np.zeros(rows, int),
        np.full(rows, response.release),
        thresholds=np.full(rows, response.threshold),
        reasons=tuple(unpack_texts(each, "The reasons", rows) for each in response.reasons),
        notes=dict(sorted(response.notes.items())),
        details=tuple(details),
    )


def pack_positions(positions: Positions) -> dict[str, arena_pb2.Cell]:
    return {name: _pack_cell(cell) for name, cell in positions.items()}


def unpack_positions(cells: Mapping[str, arena_pb2.Cell], order: Iterable[str]) -> Positions:
    """Return the positions in this order. A map has none on the wire, and a policy's answer may depend on it."""
    return {name: _unpack_cell(cells[name]) for name in order if name in cells}


def pack_proposal(proposal: Proposal) -> arena_pb2.Proposal:
    return arena_pb2.Proposal(agent=proposal.agent, cells=map(_pack_cell, proposal.cells))


def unpack_proposal(proposal: arena_pb2.Proposal) -> Proposal:
    return Proposal(proposal.agent, tuple(map(_unpack_cell, proposal.cells)))


def pack_ruling(ruling: Ruling) -> arena_pb2.Ruling:
    message = arena_pb2.Ruling(positions=pack_positions(ruling.positions))
    for each in ruling.refusals:
        message.refusals.add(agent=each.agent, cell=_pack_cell(each.cell), reason=each.reason)
    return message


def unpack_ruling(ruling: arena_pb2.Ruling, order: Iterable[str]) -> Ruling:
    refusals = tuple(Refusal(each.agent, _unpack_cell(each.cell), each.reason) for each in ruling.refusals)
    return Ruling(unpack_positions(ruling.positions, order), refusals)


def _pack_cell(cell: Cell) -> arena_pb2.Cell:
    return arena_pb2.Cell(x=cell[0], y=cell[1], floor=cell[2])


def _unpack_cell(cell: arena_pb2.Cell) -> Cell:
    return cell.x, cell.y, cell.floor
