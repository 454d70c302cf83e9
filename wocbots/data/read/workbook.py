"""Excel workbooks. Cells keep their types, and a formula gives the value that Excel last saved for it."""

import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from tempfile import TemporaryFile
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

import pandas as pd

from wocbots.data.limits import check_bytes
from wocbots.data.read.grid import TOP_LINES, Line, extent, frames
from wocbots.data.read.source import TableSource
from wocbots.errors import InputError, WocbotsError

_STRICT = b"http://purl.oclc.org/ooxml/"
_USUAL_NAMESPACES = {
    b"spreadsheetml/main": b"http://schemas.openxmlformats.org/spreadsheetml/2006/main",
    b"officeDocument/relationships": b"http://schemas.openxmlformats.org/officeDocument/2006/relationships",
}
_HEAD_BYTES = 2**20  # of a part, which declares its namespaces at its start


def read(source: TableSource, rows: int) -> Iterator[pd.DataFrame]:
    from openpyxl import load_workbook  # slow to import, and most tables are not workbooks

    try:
        with _in_the_usual_form(source) as stream:
            with warnings.catch_warnings(action="ignore"):  # about styles, which we never read
                book = load_workbook(stream, read_only=True, data_only=True)
            if not book.sheetnames:
                raise BadZipFile("Every workbook has a sheet, and none was found.")
            name = source.choose("sheet", _candidates(book, source))
            yield from frames(_lines(book[name]), source, rows, "object")
    except (WocbotsError, MemoryError):
        raise
    except Exception as error:  # openpyxl checks nothing, so damage shows as whatever error it leads to
        raise InputError(
            f"{source.name} is not a readable .xlsx workbook. If it is a zip archive, unpack it; "
            "otherwise save it again as .xlsx or CSV, without a password."
        ) from error


@contextmanager
def _in_the_usual_form(source: TableSource) -> Iterator[IO[bytes]]:
    """Open the workbook, converting a "Strict Open XML Spreadsheet", whose namespaces openpyxl would skip."""
    with source.path.open("rb") as stream, ZipFile(stream) as archive:
        if "_rels/.rels" not in archive.namelist() or _STRICT not in archive.read("_rels/.rels"):
            yield stream
            return
        check_bytes(sum(part.file_size for part in archive.infolist()), source.name)
        with TemporaryFile() as copy:
            _rename_namespaces(archive, copy)
            yield copy


def _rename_namespaces(strict: ZipFile, copy: IO[bytes]) -> None:
    with ZipFile(copy, "w") as usual:
        for name in strict.namelist():
            with strict.open(name) as old, usual.open(name, "w", force_zip64=True) as new:
                head = old.read(_HEAD_BYTES)
                for ending, namespace in _USUAL_NAMESPACES.items():
                    head = head.replace(_STRICT + ending, namespace)
                new.write(head)
                shutil.copyfileobj(old, new)


def _candidates(book: Any, source: TableSource) -> list[str]:
    """Return the sheets to choose from. Unless one is named, hidden sheets and columns of notes are passed over."""
    if source.options.sheet is not None:
        return [sheet.title for sheet in book.worksheets]
    widths = {sheet.title: _width(sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"}
    tables = [name for name, width in widths.items() if width > 1]
    return tables or [name for name, width in widths.items() if width]


def _width(sheet: Any) -> int:
    return max((len(cells) for _, cells in islice(_ragged_lines(sheet), TOP_LINES)), default=0)


def _lines(sheet: Any) -> Iterator[Line]:
    width = _width(sheet)
    return ((number, cells + [None] * (width - len(cells))) for number, cells in _ragged_lines(sheet))


def _ragged_lines(sheet: Any) -> Iterator[Line]:
    sheet.reset_dimensions()  # some programs record too small a size, which would cut the table short
    for number, cells in enumerate(sheet.iter_rows(values_only=True), 1):
        if width := extent(cells):
            yield number, list(cells[:width])
