"""CSV and its relatives."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain

import pandas as pd
from clevercsv import Detector

from wocbots.data.read.grid import Line, frames
from wocbots.data.read.source import TableSource, decoded
from wocbots.errors import InputError

_DELIMITERS = ",;\t|"
_SAMPLE_CHARACTERS = 8000
_EXCEL_HINT = re.compile(r"sep=(.)\s*")


def read(source: TableSource, rows: int) -> Iterator[pd.DataFrame]:
    with decoded(source) as stream:
        sample = stream.readlines(_SAMPLE_CHARACTERS) + stream.readlines(1)
        if any("\0" in line for line in sample):
            raise InputError(f"{source.name} holds NUL bytes. If it is a table of text, pass its --encoding.")
        delimiter = source.options.delimiter or _sniff(sample)
        for frame in frames(_lines(chain(sample, stream), delimiter, source), source, rows, "str"):
            frame.attrs["delimiter"] = delimiter
            yield frame


def _sniff(sample: list[str]) -> str:
    if sample and (hint := _EXCEL_HINT.fullmatch(sample[0])):
        return hint[1]
    text = "".join(sample)
    if (candidates := _candidates(text)) == [","]:  # as in most files, and detecting is slow
        return ","
    dialect = Detector().detect(text, delimiters=candidates, method="consistency")
    return (dialect and dialect.delimiter) or ","  # a table of one column has none


def _candidates(text: str) -> list[str]:
    """Return the possible delimiters. Spaces are common in cells, so they count only if there are many and no other."""
    many_spaces = text.count(" ") >= 2 * len(text.strip().splitlines())
    return [each for each in _DELIMITERS if each in text] or [" " if many_spaces else ","]


def _lines(text: Iterable[str], delimiter: str, source: TableSource) -> Iterator[Line]:
    records = csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = 1
    try:
        for cells in records:
            if "".join(cells).strip():
                yield number, cells
            number = records.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"Line {number} of {source.name} is not valid CSV ({error}). "
            "Check its quotation marks, or pass --delimiter."
        ) from error
