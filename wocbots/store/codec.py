"""Dataclasses to and from JSON under names that a format fixes, so that renaming a field can't change a file."""

from base64 import b64decode, b64encode
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any, get_origin

import numpy as np
from cattrs import Converter, override
from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn

from wocbots.crowd.agent import Agent
from wocbots.crowd.arena.floor_plan import Cell
from wocbots.targets.registry import from_fields, to_fields
from wocbots.targets.target import PerOutput, Target

DTYPES = ("<f4", "<f8", "<i4", "<i8", "<u8", "|i1", "|b1")


def json_converter() -> Converter:
    """Return a converter for arrays and cells, and for dataclasses under their own field names."""
    converter = Converter(detailed_validation=False, unstruct_collection_overrides={tuple: list})
    converter.register_unstructure_hook_func(is_array, _array_to_json)
    converter.register_structure_hook_func(is_array, _array_from_json)
    converter.register_unstructure_hook_func(_is_cell, lambda at: {"x": at[0], "y": at[1], "floor": at[2]})
    converter.register_structure_hook_func(_is_cell, lambda at, _: (at["x"], at["y"], at["floor"]))
    converter.register_unstructure_hook_factory(  # no message says this, since no node may claim it
        lambda kind: kind is Agent,
        lambda kind: make_dict_unstructure_fn(kind, converter, in_aggregator=override(omit=True)),
    )
    converter.register_unstructure_hook(
        PerOutput, lambda each: _array_to_json(each) if np.ndim(each) else each
    )
    converter.register_structure_hook(
        PerOutput, lambda each, _: _array_from_json(each, _) if isinstance(each, dict) else each
    )
    return with_targets(converter)


def with_targets(converter: Converter) -> Converter:
    """Return the converter, which now writes a target as its fields with the name of its task."""
    converter.register_unstructure_hook(Target, to_fields)
    converter.register_structure_hook(Target, lambda fields, _: from_fields(fields))
    return converter


def stored_converter(names: Mapping[type, str]) -> Converter:
    """Return a converter that uses each dataclass's stored `names`, in which `stored=field` renames a field."""

    def renames(kind: type) -> dict[str, Any]:
        pairs = [name.split("=") for name in names.get(kind, "").split()]
        if unmatched := {pair[-1] for pair in pairs} ^ {field.name for field in fields(kind)}:
            raise TypeError(f"{kind.__name__} and its stored names differ in {sorted(unmatched)}.")
        return {pair[-1]: override(rename=pair[0]) for pair in pairs}

    converter = json_converter()
    converter.register_unstructure_hook_factory(
        is_dataclass, lambda kind: make_dict_unstructure_fn(kind, converter, **renames(kind))
    )
    converter.register_structure_hook_factory(
        is_dataclass, lambda kind: make_dict_structure_fn(kind, converter, **renames(kind))
    )
    return converter


def _is_cell(kind: Any) -> bool:
    return kind == Cell


def is_array(kind: Any) -> bool:
    return (get_origin(kind) or kind) is np.ndarray


def _array_to_json(array: np.ndarray) -> dict[str, Any]:
    return {"dtype": array.dtype.str, "shape": list(array.shape), "data": b64encode(array.tobytes()).decode()}


def _array_from_json(plain: dict[str, Any], _: object) -> np.ndarray:
    if plain["dtype"] not in DTYPES:
        raise ValueError("an array must hold plain numbers")
    return np.frombuffer(b64decode(plain["data"]), plain["dtype"]).reshape(plain["shape"])
