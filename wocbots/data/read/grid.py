"""Finding the table in the lines of a CSV file or a sheet: skipping any title, and recognising the header."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from math import isnan
from statistics import median_high
from typing import Any

import pandas as pd

from wocbots.data.columns.notation.numerals import MARKS, read_number
from wocbots.data.limits import check_columns
from wocbots.data.read.source import TableSource
from wocbots.data.spelling import BLANKS, spell
from wocbots.errors import InputError

Line = tuple[int, list[Any]]  # its number in the file, and its cells, of which one at least is filled

TOP_LINES = 50
_TOTALS = ("total", "totals", "grand total", "sum")
_CODE = re.compile(r"[^\W\d]*[ .:]*\d+|[A-Z]{1,2}")  # X1, Column 2, 3 or Y
_CELLS_AT_A_TIME = 2_000_000  # each is a Python object until its frame is built


def frames(lines: Iterator[Line], source: TableSource, rows: int, dtype: str) -> Iterator[pd.DataFrame]:
    top = _without_title(list(islice(lines, TOP_LINES)), source)
    if not top:
        return
    check_columns(extent(top[0][1]), source.name)
    header, top = _split_header(top, source)
    records = _records(_refusing_totals(chain(top, lines), source), header, source)
    while batch := list(islice(records, min(rows, _CELLS_AT_A_TIME // len(header)))):
        yield pd.DataFrame(batch, columns=header, dtype=dtype)


def _without_title(top: list[Line], source: TableSource) -> list[Line]:
    """Drop the title, which is the lines at the start that are much shorter than the usual line."""
    # With no header, a first line that ends in blanks may be a row, so its blanks count.
    extents = [len(cells) if source.options.header is False else extent(cells) for _, cells in top]
    usual = median_high(extents or [0])
    start = next((at for at, each in enumerate(extents) if each >= usual or each > max(2, usual / 2)), 0)
    return top[start:]


def _split_header(top: list[Line], source: TableSource) -> tuple[list[str], list[Line]]:
    if source.options.header is False:
        return [f"column_{at + 1}" for at in range(len(top[0][1]))], top
    if source.options.header is None and _has_second_header([cells for _, cells in top]):
        top = _without_codes(top, source)
    (number, first), below = top[0], top[1:]
    width = max(extent(cells[: len(first)]) for _, cells in top)
    header = [_text(cell) for cell in first[:width]]
    if source.options.header is None and _is_data(header, [cells for _, cells in below]):
        raise InputError(
            f"{source.name} seems to have no header: line {number} looks like data. Pass --no-header to "
            "call the columns column_1, column_2 and so on, or --header if that line does name them."
        )
    return header, below


def _has_second_header(lines: list[list[Any]]) -> bool:
    """Return whether line two is a header: words over all columns of numbers (two or more), and none that recurs."""
    if len(lines) < 3 or lines[1] in (lines[0], *lines[2:]):
        return False
    named = _named_columns([_text(cell) for cell in lines[1]], lines[2:])
    if any(cell in values for cell, values in named):
        return False
    over_numbers = (cell for cell, values in named if _are_numbers(values))
    are_words = (any(map(str.isalpha, cell)) and not _are_numbers([cell]) for cell in over_numbers)
    return list(islice(are_words, 2)) == [True, True] and all(are_words)


def _without_codes(top: list[Line], source: TableSource) -> list[Line]:
    """Drop the first of two headers if it is mostly codes. Otherwise refuse, as either could hold the names."""
    first, second = ([text for text in map(_text, cells) if text] for _, cells in top[:2])
    codes = sum(bool(_CODE.fullmatch(text)) for text in first)
    if codes > len(first) / 2 and len(set(second)) == len(second) >= len(first):
        return top[1:]
    raise InputError(
        f"{source.name} seems to have two header rows, in lines {top[0][0]} and {top[1][0]}. Remove the one "
        f"that doesn't name the columns, or pass --header if line {top[1][0]} is data."
    )


def _is_data(first: list[str], below: list[list[Any]]) -> bool:
    """Return whether the line has numbers wherever the rest do or, if they have none, mostly repeats their values."""
    if first == [str(number) for number in range(len(first))]:  # how pandas names columns
        return False
    named = _named_columns(first, below)
    over_numbers = (_are_numbers([cell]) for cell, values in named if _are_numbers(values))
    if (leading := next(over_numbers, None)) is not None:
        return leading and all(over_numbers)
    repeated_header = any([_text(cell) for cell in cells] == first for cells in below)
    return not repeated_header and sum(cell in values for cell, values in named) > len(first) / 2


def _named_columns(line: list[str], below: list[list[Any]]) -> list[tuple[str, set[str]]]:
    """Return each filled cell of the line, with the values under it."""
    filled = [(at, cell) for at, cell in enumerate(line) if cell.lower() not in BLANKS]
    return [(cell, {_text(cells[at]) for cells in below if at < len(cells)}) for at, cell in filled]


def _are_numbers(texts: Iterable[str]) -> bool:
    filled = [text for text in texts if text.lower() not in BLANKS]
    return bool(filled) and any(all(not isnan(read_number(text, mark)) for text in filled) for mark in MARKS)


def _refusing_totals(lines: Iterable[Line], source: TableSource) -> Iterator[Line]:
    """Yield the lines, but refuse a last one such as `Total,,1200`, which would pass for one more row."""
    line: Line = (0, [""])
    for line in lines:
        yield line
    number, cells = line
    if _text(cells[0]).lower().rstrip(":") in _TOTALS and not all(map(_text, cells)):
        raise InputError(f"Line {number} of {source.name} holds totals, not a row of the table. Remove it.")


def _records(lines: Iterable[Line], header: list[str], source: TableSource) -> Iterator[list[Any]]:
    width = len(header)
    for number, cells in lines:
        if len(cells) < width or (len(cells) > width and extent(cells) > width):
            raise InputError(
                f"{source.name} has {width} columns, but line {number} has {len(cells)}. "
                "Mend or remove that line, or pass --delimiter if the columns are split wrongly."
            )
        record = cells[:width]
        if record != header:  # files joined end to end repeat theirs
            yield record


def extent(cells: Sequence[Any]) -> int:
    """Count the cells up to the last filled one."""
    return next((at for at in range(len(cells), 0, -1) if _text(cells[at - 1])), 0)


def _text(cell: object) -> str:
    return "" if cell is None else spell(cell).strip()
