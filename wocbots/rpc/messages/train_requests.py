"""The groups, times, weights and own columns of a training's rows on the wire."""

from collections.abc import Sequence
from typing import Any

from wocbots.data.cells import Categories, Table
from wocbots.data.columns.column import Column
from wocbots.data.labels.sampling import Sampling
from wocbots.errors import InputError
from wocbots.rpc.messages.fields import (
    from_message,
    pack,
    pack_columns,
    pack_times,
    to_message,
    unpack,
    unpack_finite,
    unpack_table,
)
from wocbots.v1 import aggregator_pb2, crowd_pb2, data_pb2


def pack_sampling(sampling: Sampling) -> dict[str, Any]:
    """As fields of a TrainRequest. Groups go as numbers, so their names stay with the caller."""
    return {
        "group_column": sampling.group_column,
        "groups": b"" if sampling.groups is None else pack(sampling.groups, "<i4"),
        "time_column": sampling.time_column and to_message(sampling.time_column, crowd_pb2.Column),
        "times": pack_times(sampling.times),
        "weights": b"" if sampling.weights is None else pack(sampling.weights, "<f8"),
    }


def unpack_sampling(request: aggregator_pb2.TrainRequest) -> Sampling:
    rows, grouped = len(request.ids), request.group_column
    column = from_message(request.time_column, Column) if request.HasField("time_column") else None
    if (request.groups and not grouped) or (request.times and not column):
        raise InputError("Groups and times each need the name of their column.")
    if column and column.kind != "date":
        raise InputError(
            f'Parties answer as of a date, so "{column.name}" must hold dates, such as 2024-01-31.'
        )
    weights = unpack_finite(request.weights, "The weights", rows, dtype="<f8") if request.weights else None
    if weights is not None and (weights <= 0).any():
        raise InputError("A row's weight must be above 0.")
    groups = unpack(request.groups, "The groups", rows, dtype="<i4") if grouped else None
    times = unpack_finite(request.times, "The times", rows, dtype="<f8") if column else None
    return Sampling(grouped, groups, column, times, weights=weights)


def pack_own(columns: Sequence[Column], table: Table) -> dict[str, Any]:
    """As fields of a TrainRequest."""
    return {
        "own_columns": [to_message(column, crowd_pb2.Column) for column in columns],
        "own_cells": data_pb2.Table(columns=pack_columns(table).values()),
    }


def unpack_own(request: aggregator_pb2.TrainRequest) -> tuple[list[Column], Table]:
    columns = [from_message(column, Column) for column in request.own_columns]
    table = unpack_table(request.own_cells, len(request.ids))
    if sorted(table) != sorted(column.name for column in columns):
        raise InputError("own_columns and own_cells must name the same columns, once each.")
    for column in columns:
        if isinstance(table[column.name], Categories) != (column.kind == "category"):
            raise InputError(f'The cells of "{column.name}" are not those of a {column.kind} column.')
        if column.name in (request.labels.target, request.id_column):
            raise InputError(f'"{column.name}" is the label or the id, so no agent may read it.')
    return columns, table
