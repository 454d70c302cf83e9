"""Excel workbooks. Cells keep their types, and a formula gives the value that Excel last saved for it."""

import warnings
from collections.abc import Iterator
from itertools import islice
from typing import Any
from zipfile import BadZipFile
from zlib import error as ZlibError

import pandas as pd

from wocbots.errors import InputError
from wocbots.tables.formats.grid import TOP_LINES, Line, extent, frames
from wocbots.tables.formats.source import TableSource


def read(source: TableSource, rows: int) -> Iterator[pd.DataFrame]:
    from openpyxl import load_workbook  # slow to import, and most tables are not workbooks

    with source.path.open("rb") as stream:
        try:
            with warnings.catch_warnings(action="ignore"):  # about styles, which we never read
                book = load_workbook(stream, read_only=True, data_only=True)
            name = source.choose("sheet", _candidates(book, source))
            yield from frames(_lines(book[name]), source, rows, "object")
        except (BadZipFile, ZlibError, KeyError, OSError, SyntaxError) as error:
            raise InputError(
                f"{source.name} is not a readable .xlsx workbook. If it is a zip archive, unpack it; "
                "otherwise save it again as .xlsx or CSV, without a password."
            ) from error


def _candidates(book: Any, source: TableSource) -> list[str]:
    """Unless one is named, hidden sheets and those with only a column of notes are passed over."""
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
