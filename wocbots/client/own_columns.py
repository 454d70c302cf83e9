"""The columns that a training's table has beside its ids and labels."""

from collections.abc import Sequence
from dataclasses import dataclass

from wocbots.crowd.explain.notes import listed
from wocbots.data.cells import Table
from wocbots.data.columns.column import Column
from wocbots.data.columns.inference import choose_columns
from wocbots.data.columns.parsing import parse
from wocbots.data.headers import find_column
from wocbots.data.labels.rows import LabelledRows
from wocbots.errors import InputError


@dataclass(frozen=True)
class OwnColumns:
    columns: Sequence[Column]
    table: Table
    notes: Sequence[str]


def _spare_columns(rows: LabelledRows) -> list[str]:
    """Those that have no other part in the training."""
    reserved = rows.labels.target, rows.id_column, *rows.sampling.columns
    return [name for name in rows.frame.columns if name not in reserved]


def read_own(rows: LabelledRows, names: Sequence[str], already_read: Sequence[str] = ()) -> OwnColumns:
    """The columns of these `names`, with notes on how they were read and on the columns that go unused."""
    spare, headers = (
        _spare_columns(rows),
        list(dict.fromkeys(find_column(rows.frame, each) for each in names)),
    )
    for header in set(headers).difference(spare):
        raise InputError(
            f'"{header}" is the label, the id, or the group, time or weight, so no agent may read it. '
            "Leave it out of --own."
        )
    columns = choose_columns(rows.frame, headers, keep_all=True)[0] if headers else []
    table = parse(rows.frame, columns)
    notes = [f'"{column.name}" is read from each request, as a {column.reading}.' for column in columns]
    if unused := [name for name in spare if name not in (*headers, *already_read)]:
        notes.append(
            f"No agent learns from {listed(unused)} in {rows.source}. "
            "To use a column that will come with each request, name it with --own."
        )
    return OwnColumns(columns, table, notes)
