"""Writing files whole or not at all. Pandas is not imported, since crowd files are written this way too."""

import json
import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from io import TextIOWrapper
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, TextIO

from wocbots.data.escaping import defuse
from wocbots.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_STANDARD_OUTPUT = Path("-")
_SQLITE = b"SQLite format 3\0"
_OURS = b"WoC"  # how each of our application ids begins
_HISTORY = b"WoCh"  # a history is an export, so it is the one database that a command may overwrite


def whole_file(path: Path) -> AbstractContextManager[Path]:
    """Give an empty file that takes the place of `path` only if the block succeeds. `-` is standard output."""
    return _printed() if path == _STANDARD_OUTPUT else _replacing(path)


def write_csv(batches: Iterable["pd.DataFrame"], out: Path | None) -> None:
    """Write all the batches as one CSV table, to standard output when `out` is None or `-`."""
    with text_to(out) as stream:
        for number, batch in enumerate(batches):
            header = [defuse(str(name)) for name in batch.columns] if number == 0 else False
            batch.apply(_defused).to_csv(stream, header=header, index=False, lineterminator="\n")


def write_json_lines(batches: Iterable["pd.DataFrame"], out: Path | None) -> None:
    """Write like `write_csv`, but with a JSON object for each row, and null where a value is missing."""
    with text_to(out) as stream:
        for batch in batches:
            rows = batch.astype(object).where(batch.notna(), None).to_dict("records")
            stream.writelines(json.dumps(row) + "\n" for row in rows)


@contextmanager
def text_to(out: Path | None) -> Iterator[TextIO]:
    if out is None or out == _STANDARD_OUTPUT:
        yield _standard_output()
        return
    with whole_file(out) as draft, draft.open("w", encoding="utf-8", newline="") as stream:
        yield stream


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    draft = _start_draft(path)
    try:
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        if path.exists():
            _protect_database(path, unless=_application_id(draft))
            shutil.copymode(path, draft)
        draft.replace(path.resolve())
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _printed() -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        draft = Path(folder, "draft")
        draft.touch()
        yield draft
        if _application_id(draft):
            raise InputError("Can't write a database to standard output. Name a file.")
        _standard_output().write(draft.read_text(encoding="utf-8"))


def _standard_output() -> TextIO:
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    return sys.stdout


def _protect_database(path: Path, unless: bytes) -> None:
    found = _application_id(path)
    if found.startswith(_OURS) and found != unless:
        raise InputError(
            f"Can't write {path}: it is a wocbots database, and would be lost. Name another file."
        )


def _application_id(path: Path) -> bytes:
    """Return the application id in a SQLite file's header, or no bytes for any other file."""
    with path.open("rb") as stream:
        header = stream.read(72)
    return header[68:] if header.startswith(_SQLITE) else b""


def _start_draft(path: Path) -> Path:
    real = path.resolve()
    draft = real.parent / f".{secrets.token_hex(6)}.draft{real.suffix}"
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"Can't write {path}: it is a folder or a device. Name a file.")
        if not real.parent.is_dir():
            raise InputError(f"Can't write {path}: there is no folder {path.parent}. Create it first.")
        if path.exists():
            _protect_database(path, unless=_HISTORY)
        draft.touch(exist_ok=False)
    except OSError as error:
        raise InputError(f"Can't write {path}: {error.strerror}. Choose another place.") from error
    return draft


def _defused(cells: "pd.Series[str]") -> "pd.Series[str]":
    return cells.map(lambda cell: defuse(str(cell)), na_action="ignore") if cells.dtype.kind == "O" else cells
