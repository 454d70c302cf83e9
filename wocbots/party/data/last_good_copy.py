"""The last copy of a party's table that was accepted, kept as Parquet so that a restart accepts no bad one."""

import json
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock

from wocbots.data.checks.drift import Profile
from wocbots.data.columns.column import Column
from wocbots.data.ids.canonical import read_ids
from wocbots.data.spelling import spell
from wocbots.errors import InputError
from wocbots.party.data.refresh_checks import Reference, Trainings
from wocbots.party.data.sizes import Sizes
from wocbots.store.stored_names import from_stored, to_stored

FORMAT = 1
_KEY = b"wocbots"


@dataclass(frozen=True)
class Origin:
    """Where a copy is from, and how it was read."""

    location: str
    stamp: str
    written_at: float  # in seconds since 1970
    keys: list[str]  # the headers of its ids and any dates
    shared: list[str]  # the other headers whose cells are kept
    sizes: Sizes = field(default_factory=Sizes)  # of the copies that led to it


class LastGoodCopy:
    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def beside(cls, model_file: Path) -> "LastGoodCopy":
        return cls(model_file.with_suffix(".last-good"))

    def held_among(self, ids: Sequence[str]) -> list[str]:
        origin, *_ = self.read_origin()
        held = set(read_ids(self.read_frame(), origin.keys[0])) if origin else ()
        return [each for each in ids if each in held]

    def read_origin(self) -> tuple[Origin | None, Reference, Trainings]:
        if not self.path.exists():
            return None, {}, {}
        with self._explained():
            notes = self._notes()
            trainings = {version: _reference(pairs) for version, pairs in notes["trainings"].items()}
            sizes = notes.get("sizes", asdict(Sizes()))
            notes["sizes"] = Sizes(
                sizes["trained"], tuple(map(tuple, sizes["recent"])), tuple(sizes["endorsed"])
            )
            origin = Origin(*(notes[each.name] for each in fields(Origin)))
            return origin, _reference(notes["reference"]), trainings

    def read_frame(self) -> pd.DataFrame:
        with self._explained():
            table = pq.read_table(self.path, page_checksum_verification=True)
            frame: pd.DataFrame = table.to_pandas(integer_object_nulls=True)
            frame.attrs = self._notes()["attrs"] | {"source": f"the last good copy, {self.path.name},"}
            return frame

    def write(self, frame: pd.DataFrame, origin: Origin, reference: Reference, trainings: Trainings) -> None:
        """Store the copy, whole or not at all. Of a column that is not shared, only the header is kept."""
        table = _as_arrow(frame, {*origin.keys, *origin.shared}, reference)
        notes = {"format": FORMAT, **asdict(origin), "attrs": frame.attrs, "reference": _pairs(reference)}
        notes["trainings"] = {version: _pairs(each) for version, each in trainings.items()}
        table = table.replace_schema_metadata({**table.schema.metadata, _KEY: json.dumps(notes).encode()})
        draft = self.path.with_name(f".{self.path.name}.draft")
        with FileLock(self.path.with_name(f".{self.path.stem}.lock")):  # the party's nodes share the draft
            try:
                draft.touch(0o600)
                with draft.open("wb") as stream:
                    pq.write_table(table, stream, write_page_checksum=True)
                    stream.flush()
                    os.fsync(stream.fileno())
                draft.replace(self.path)
            finally:
                draft.unlink(missing_ok=True)

    def _notes(self) -> Any:
        notes = json.loads(pq.read_schema(self.path).metadata[_KEY])
        if notes["format"] != FORMAT:
            raise ValueError("a newer wocbots wrote it")
        return notes

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"Can't read the last good copy, {self.path}: {error}. Check the party's data, and delete the copy."
            ) from error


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
    spelled = [
        None if blank else spell(cell, decimal) for cell, blank in zip(cells, cells.isna(), strict=True)
    ]
    return pd.Series(spelled, cells.index, "str")
