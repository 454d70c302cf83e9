"""Writing files whole or not at all. Pandas is not imported, since crowd files are written this way too."""

import os
import re
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from wocbots.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

# Where a spreadsheet would start a formula: at the start of a cell, unless it is a number or a lone sign,
# or after a character at which some spreadsheets start a new cell.
_FORMULA = re.compile(r"^(?=\s*[-+=@])(?![-+]?\Z|[-+][\d.,]+(?:[eE][-+]?\d+)?%?\Z)|(?<=[;\t])(?=[-+=@])")


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """An empty file beside `path`, which takes its place only if the block ends well."""
    draft = _start_draft(path)
    try:
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path.resolve())
    finally:
        draft.unlink(missing_ok=True)


def write_csv(batches: Iterable["pd.DataFrame"], out: Path | None) -> None:
    """One CSV table from all the batches, to standard output when `out` is None."""
    if out is None:
        if isinstance(sys.stdout, TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        _write_batches(batches, sys.stdout)
        return
    with whole_file(out) as draft, draft.open("w", encoding="utf-8", newline="") as stream:
        _write_batches(batches, stream)


def _start_draft(path: Path) -> Path:
    real = path.resolve()
    draft = real.parent / f".{secrets.token_hex(6)}.draft{real.suffix}"
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"Can't write {path}: it is a folder or a device. Name a file.")
        if not real.parent.is_dir():
            raise InputError(f"Can't write {path}: there is no folder {path.parent}. Create it first.")
        draft.touch(exist_ok=False)
    except OSError as error:
        raise InputError(f"Can't write {path}: {error.strerror}. Choose another place.") from error
    return draft


def _write_batches(batches: Iterable["pd.DataFrame"], stream: TextIO) -> None:
    for number, batch in enumerate(batches):
        defused = batch.apply(lambda cells: _defuse_all(cells) if cells.dtype.kind == "O" else cells)
        header = [_defuse(str(name)) for name in batch.columns] if number == 0 else False
        defused.to_csv(stream, header=header, index=False, lineterminator="\n")


def _defuse_all(cells: "pd.Series[str]") -> "pd.Series[str]":
    return cells.map(lambda cell: _defuse(str(cell)), na_action="ignore")


def _defuse(text: str) -> str:
    # Python's writer leaves a carriage return unquoted, where it would start a new row.
    return _FORMULA.sub("'", text.replace("\r\n", "\n").replace("\r", "\n"))
