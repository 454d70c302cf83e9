"""Dataclasses with large arrays, sent in chunks. The arrays travel as they lie in memory, and land in place."""

import json
from collections.abc import Iterator
from importlib.metadata import version
from math import prod
from typing import Any, TypeVar

import numpy as np
from cattrs import Converter

from wocbots.errors import InputError
from wocbots.store.codec import DTYPES, is_array, with_targets
from wocbots.v1 import trainer_pb2 as pb

T = TypeVar("T")

VERSION = version("wocbots")
CHUNK_BYTES = 2**20
ALIGNMENT = 8  # the widest number's


def chunks_of(value: object) -> Iterator[pb.Piece]:
    contents: list[np.ndarray] = []
    size = 0

    def set_aside(array: np.ndarray) -> dict[str, Any]:
        nonlocal size
        start = size
        contents.append(array)
        size += _padded(array.nbytes)
        return {"dtype": array.dtype.str, "shape": array.shape, "start": start}

    converter = with_targets(Converter())
    converter.register_unstructure_hook_func(is_array, set_aside)
    outline = json.dumps(converter.unstructure(value))
    yield pb.Piece(outline=pb.Outline(json=outline, size=size, version=VERSION))
    yield from (pb.Piece(data=data) for data in _bytes_of(contents))


class ChunkAssembler:
    """A value as it arrives."""

    def __init__(self, outline: pb.Outline) -> None:
        self._json = outline.json
        self._bytes = np.empty(outline.size, np.uint8)
        self._filled = 0

    @property
    def is_complete(self) -> bool:
        return self._filled == len(self._bytes)

    def add(self, data: bytes) -> None:
        if not 0 < len(data) <= len(self._bytes) - self._filled:
            raise InputError("The chunks don't add up to the size in their outline.")
        self._bytes[self._filled : self._filled + len(data)] = np.frombuffer(data, np.uint8)
        self._filled += len(data)

    def value(self, kind: type[T]) -> T:
        converter = with_targets(Converter(detailed_validation=False))
        converter.register_structure_hook_func(is_array, lambda place, _: self._array(**place))
        try:
            return converter.structure(json.loads(self._json), kind)
        except (KeyError, OverflowError, TypeError, ValueError) as error:
            raise InputError(f"The chunks hold no whole {kind.__name__}.") from error

    def _array(self, dtype: str, shape: list[int], start: int) -> np.ndarray:
        if dtype not in DTYPES:
            raise ValueError("an array must hold plain numbers")
        return np.frombuffer(self._bytes, dtype, prod(shape), start).reshape(shape)


def _bytes_of(arrays: list[np.ndarray]) -> Iterator[bytes]:
    """Yield the arrays' bytes in chunks. Small arrays share one, since a crowd's networks have thousands."""
    waiting = bytearray()
    for array in arrays:
        flat = array.ravel().view(np.uint8)
        for start in range(0, len(flat), CHUNK_BYTES):
            waiting += flat[start : start + CHUNK_BYTES].data
            if len(waiting) >= CHUNK_BYTES:
                yield bytes(waiting)
                waiting.clear()
        waiting += bytes(_padded(len(flat)) - len(flat))
    if waiting:
        yield bytes(waiting)


def _padded(size: int) -> int:
    return size + -size % ALIGNMENT
