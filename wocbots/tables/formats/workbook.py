"""Excel workbooks. Cells keep their types, and a formula gives the value that Excel last saved for it."""

import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING
from zipfile import BadZipFile
from zlib import error as ZlibError

import pandas as pd

from wocbots.errors import InputError
from wocbots.tables.formats.grid import Line, frames
from wocbots.tables.formats.source import Source

if TYPE_CHECKING:
    from openpyxl.worksheet.worksheet import Worksheet


def read(source: Source, rows: int) -> Iterator[pd.DataFrame]:
    from openpyxl import load_workbook  # slow to import, and most tables are not workbooks

    with source.path.open("rb") as stream:
        try:
            with warnings.catch_warnings(action="ignore"):  # about styles, which we never read
                book = load_workbook(stream, read_only=True, data_only=True)
            filled = [sheet.title for sheet in book.worksheets if next(_lines(sheet), None)]
            yield from frames(_lines(book[source.choose("sheet", filled)]), source, rows, "object")
        except (BadZipFile, ZlibError, KeyError, OSError, SyntaxError) as error:
            raise InputError(
                f"{source.name} is not a readable .xlsx workbook. If it is a zip archive, unpack it; "
                "otherwise save it again as .xlsx or CSV, without a password."
            ) from error


def _lines(sheet: "Worksheet") -> Iterator[Line]:
    for number, cells in enumerate(sheet.iter_rows(values_only=True), 1):
        if any(cell is not None and str(cell).strip() for cell in cells):
            yield number, list(cells)
