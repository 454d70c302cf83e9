"""Dataclasses to and from plain JSON values: the form in which they are stored, and sent off the hot path."""

from base64 import b64decode, b64encode
from typing import Any, TypeVar, get_origin

import numpy as np
from cattrs import Converter
from cattrs.strategies import configure_tagged_union

from wocbots.crowd.floor_plan import Cell
from wocbots.tables.encoding import Encoder

T = TypeVar("T")

DTYPES = ("<f4", "<f8", "<i4", "<i8", "<u8", "|i1", "|b1")


def to_plain(value: object) -> Any:
    return _converter.unstructure(value)


def from_plain(plain: Any, kind: type[T]) -> T:
    return _converter.structure(plain, kind)


def _is_array(kind: Any) -> bool:
    return (get_origin(kind) or kind) is np.ndarray


def _array_to_plain(array: np.ndarray) -> dict[str, Any]:
    return {"dtype": array.dtype.str, "shape": list(array.shape), "data": b64encode(array.tobytes()).decode()}


def _array_from_plain(plain: dict[str, Any], _: object) -> np.ndarray:
    if plain["dtype"] not in DTYPES:
        raise ValueError("an array must hold plain numbers")
    return np.frombuffer(b64decode(plain["data"]), plain["dtype"]).reshape(plain["shape"])


_converter = Converter(detailed_validation=False, unstruct_collection_overrides={tuple: list})
_converter.register_unstructure_hook_func(_is_array, _array_to_plain)
_converter.register_structure_hook_func(_is_array, _array_from_plain)
_converter.register_unstructure_hook_func(
    lambda kind: kind == Cell, lambda cell: dict(zip(("x", "y", "floor"), cell, strict=True))
)
_converter.register_structure_hook_func(
    lambda kind: kind == Cell, lambda cell, _: (cell["x"], cell["y"], cell["floor"])
)
configure_tagged_union(Encoder, _converter, tag_name="kind")
