"""Between messages and the library's own types. What arrives malformed is an InputError."""

from collections.abc import Iterable, Mapping
from hashlib import sha256
from typing import Any, TypeVar

import numpy as np
from google.protobuf.json_format import MessageToDict, ParseDict
from google.protobuf.message import Message
from numpy.typing import ArrayLike

from wocbots.crowd.arena import Positions
from wocbots.errors import InputError, WocbotsError
from wocbots.plain import from_plain, to_plain
from wocbots.tables.cells import Categories, Table
from wocbots.v1 import arena_pb2, data_pb2

T = TypeVar("T")
M = TypeVar("M", bound=Message)


def to_message(value: object, kind: type[M]) -> M:
    """A dataclass as the message with the same fields."""
    return ParseDict(to_plain(value), kind())


def from_message(message: Message, kind: type[T]) -> T:
    plain = MessageToDict(
        message, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
    )
    try:
        return from_plain(plain, kind)
    except WocbotsError:
        raise
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"A {message.DESCRIPTOR.name} is incomplete or malformed.") from error


def pack(array: ArrayLike, dtype: str = "<f4") -> bytes:
    return np.asarray(array, dtype).tobytes()


def unpack(data: bytes, what: str, *shape: int, dtype: str = "<f4") -> np.ndarray[Any, Any]:
    """An array of a known shape. NaN passes, as a blank; infinity does not."""
    expected = int(np.prod(shape)) * np.dtype(dtype).itemsize
    if len(data) != expected:
        raise InputError(f"{what} has {len(data):,} bytes where {expected:,} were expected.")
    array = np.frombuffer(data, dtype).reshape(shape)
    if array.dtype.kind == "f" and np.isinf(array).any():
        raise InputError(f"{what} holds an infinity.")
    return array


def unpack_finite(data: bytes, what: str, *shape: int, dtype: str = "<f4") -> np.ndarray[Any, Any]:
    array = unpack(data, what, *shape, dtype=dtype)
    if np.isnan(array).any():
        raise InputError(f"{what} holds NaN.")
    return array


def seal(packed_opinion: bytes) -> bytes:
    return sha256(packed_opinion).digest()


def pack_texts(cells: Categories) -> data_pb2.Texts:
    """Only the names that these rows use."""
    used, codes = np.unique(np.concatenate([[-1], cells.codes]), return_inverse=True)
    return data_pb2.Texts(names=[cells.names[code] for code in used[1:]], codes=pack(codes[1:] - 1, "<i4"))


def unpack_texts(texts: data_pb2.Texts, what: str, rows: int) -> Categories:
    codes = unpack(texts.codes, what, rows, dtype="<i4")
    if ((codes < -1) | (codes >= len(texts.names))).any():
        raise InputError(f"{what} has a code that is not a place in its names.")
    return Categories(tuple(texts.names), codes)


def pack_columns(table: Table) -> dict[str, data_pb2.TableColumn]:
    return {
        name: data_pb2.TableColumn(name=name, texts=pack_texts(cells))
        if isinstance(cells, Categories)
        else data_pb2.TableColumn(name=name, numbers=pack(cells, "<f8"))
        for name, cells in table.items()
    }


def unpack_table(table: data_pb2.Table, rows: int) -> Table:
    return {
        column.name: unpack_texts(column.texts, f'Column "{column.name}"', rows)
        if column.HasField("texts")
        else unpack(column.numbers, f'Column "{column.name}"', rows, dtype="<f8")
        for column in table.columns
    }


def pack_positions(positions: Positions) -> dict[str, arena_pb2.Cell]:
    return {name: arena_pb2.Cell(x=x, y=y, floor=floor) for name, (x, y, floor) in positions.items()}


def unpack_positions(cells: Mapping[str, arena_pb2.Cell], order: Iterable[str]) -> Positions:
    """A map has no order on the wire, and a policy's answer may depend on one."""
    return {name: (cells[name].x, cells[name].y, cells[name].floor) for name in order if name in cells}
