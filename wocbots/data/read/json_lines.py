"""JSON Lines: an object for each row. A key that a row lacks is a blank."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

import pandas as pd

from wocbots.data.read.source import TableSource, decoded
from wocbots.errors import InputError


def read(source: TableSource, rows: int) -> Iterator[pd.DataFrame]:
    # A first pass finds every key, so that all batches have the same columns.
    header = list(dict.fromkeys(key for record in _records(source) for key in record))
    cells = ([record.get(key) for key in header] for record in _records(source))
    while batch := list(islice(cells, rows)):
        yield pd.DataFrame(batch, columns=header, dtype=object)


def _records(source: TableSource) -> Iterator[dict[str, Any]]:
    with decoded(source) as stream:
        for number, line in enumerate(stream, 1):
            if line.strip():
                yield _record(line, f"Line {number} of {source.name}")


def _record(line: str, place: str) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        raise InputError(
            f'{place} is not a JSON object. Write one for each row, as in {{"age": 31}}, on one line.'
        )
    return record
