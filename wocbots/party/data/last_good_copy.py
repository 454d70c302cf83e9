"""The last copy of a party's table that was accepted, kept as Parquet so that a restart accepts no bad one."""

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from wocbots.data.cells import Categories, Cells
from wocbots.data.checks.drift import Profile
from wocbots.data.columns.column import Column
from wocbots.data.distinct import spell_each
from wocbots.errors import InputError
from wocbots.party.data.refresh_checks import Reference, Trainings
from wocbots.party.data.retired_columns import Retirements
from wocbots.party.data.sizes import Sizes
from wocbots.store.location import Location, database_at
from wocbots.store.stored_names import from_stored, to_stored

FORMAT = 1
_KEY = b"wocbots"
_RETIRED = "\x1fretired "  # and its number, as the header of a retired column


@dataclass(frozen=True)
class Origin:
    """Where a copy is from, and how it was read."""

    location: str
    stamp: str
    written_at: float  # in seconds since 1970
    keys: list[str]  # the headers of its ids and any dates
    shared: list[str]  # the other headers whose cells are kept
    sizes: Sizes = field(default_factory=Sizes)  # of the copies that led to it
    retired: Retirements = field(default_factory=dict)


class LastGoodCopy:
    def __init__(self, state: Location) -> None:
        """Find the copy that goes with a party's model file or database."""
        self.place = database_at(state).last_good_copy()

    def read_origin(self) -> tuple[Origin | None, Reference, Trainings]:
        with self._opened() as stream:
            if stream is None:
                return None, {}, {}
            notes = _notes(pq.read_schema(stream))
            trainings = {version: _reference(pairs) for version, pairs in notes["trainings"].items()}
            sizes = notes.get("sizes", asdict(Sizes()))
            notes["sizes"] = Sizes(
                sizes["trained"], tuple(map(tuple, sizes["recent"])), tuple(sizes["endorsed"])
            )
            notes["retired"] = {from_stored(each, Column): until for each, until in notes.get("retired", ())}
            origin = Origin(*(notes[each.name] for each in fields(Origin)))
            return origin, _reference(notes["reference"]), trainings

    def read_frame(self) -> pd.DataFrame:
        return self.read_cells()[0]

    def read_cells(self) -> tuple[pd.DataFrame, dict[Column, Cells]]:
        """Return the table, and the cells of its retired columns, which end in a blank row as a snapshot's do."""
        with self._opened() as stream:
            table = pq.ParquetFile(stream, page_checksum_verification=True).read()
            notes = _notes(table.schema)
            columns = {
                f"{_RETIRED}{number}": from_stored(each, Column)
                for number, (each, _) in enumerate(notes.get("retired", ()))
            }
            frame: pd.DataFrame = table.drop_columns(list(columns)).to_pandas(integer_object_nulls=True)
            frame.attrs = notes["attrs"] | {"source": "the last good copy"}
            return frame, {column: _as_cells(table[header]) for header, column in columns.items()}

    def write(
        self,
        frame: pd.DataFrame,
        origin: Origin,
        reference: Reference,
        trainings: Trainings,
        cells: Mapping[Column, Cells] | None = None,
    ) -> None:
        """Store the copy, whole or not at all. Of a column that is not shared, only the header is kept.

        `cells` has those of the origin's retired columns.
        """
        table = _as_arrow(frame, {*origin.keys, *origin.shared}, reference)
        for number, column in enumerate(origin.retired):
            table = table.append_column(f"{_RETIRED}{number}", _as_array((cells or {})[column]))
        notes = {"format": FORMAT, **asdict(replace(origin, retired={})), "attrs": frame.attrs}
        notes["retired"] = [(to_stored(column), until) for column, until in origin.retired.items()]
        notes["reference"] = _pairs(reference)
        notes["trainings"] = {version: _pairs(each) for version, each in trainings.items()}
        table = table.replace_schema_metadata({**table.schema.metadata, _KEY: json.dumps(notes).encode()})
        pq.write_table(table, written := pa.BufferOutputStream(), write_page_checksum=True)
        self.place.replace(memoryview(written.getvalue()))

    @contextmanager
    def _opened(self) -> Iterator[BinaryIO | None]:
        try:
            with self.place.open() or nullcontext() as stream:
                yield stream
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"Can't read the last good copy, {self.place.name}: {error}. "
                "Check the party's data, and delete the copy."
            ) from error


def _notes(schema: Any) -> Any:
    notes = json.loads(schema.metadata[_KEY])
    if notes["format"] != FORMAT:
        raise ValueError("a newer wocbots wrote it")
    return notes


def _as_array(cells: Cells) -> Any:
    """Return cells without their last, blank row. A category that no row has any longer is not kept."""
    if isinstance(cells, Categories):
        return pa.array(np.array([*cells.names, None], object)[cells.codes[:-1]], pa.string())
    return pa.array(cells[:-1])


def _as_cells(array: Any) -> Cells:
    if array.type != pa.string():
        return np.append(array.to_numpy(), np.nan)
    codes, names = pd.factorize(array.to_numpy())
    return Categories(tuple(names), np.append(codes, -1))


def _pairs(reference: Reference) -> list[Any]:
    return [(to_stored(column), to_stored(was)) for column, was in reference.items()]


def _reference(pairs: list[Any]) -> Reference:
    return {from_stored(column, Column): from_stored(was, Profile) for column, was in pairs}


def _as_arrow(frame: pd.DataFrame, kept: Collection[str], columns: Collection[Column]) -> Any:
    """Return the frame as an Arrow table. A typed fraction gets a decimal mark only in a column of numbers."""
    marks = {each.name: frame.attrs.get("decimal", each.decimal) for each in columns if each.kind == "number"}
    cells = {
        name: _of_one_type(frame[name], marks.get(name, ".")) if name in kept else None
        for name in frame.columns
    }
    return pa.Table.from_pandas(pd.DataFrame(cells), preserve_index=False)


def _of_one_type(cells: "pd.Series[Any]", decimal: str) -> "pd.Series[Any]":
    """Return the cells in one type. A workbook or SQLite may mix text and numbers, and Parquet can't."""
    if cells.dtype != object or pd.api.types.infer_dtype(cells) in ("floating", "string", "boolean"):
        return cells
    return pd.Series(spell_each(cells, decimal), cells.index, "str")
