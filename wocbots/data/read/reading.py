"""The one reader of tables. A file's first bytes tell its format, so its name does not matter."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

import pandas as pd

from wocbots.data.headers import source_of
from wocbots.data.limits import check_cells, check_columns
from wocbots.data.read import database, delimited, json_lines, parquet, workbook
from wocbots.data.read.options import AUTOMATIC, ReadOptions
from wocbots.data.read.source import TableSource, opened
from wocbots.errors import InputError
from wocbots.logs import Progress

Reader = Callable[[TableSource, int], Iterator[pd.DataFrame]]

_ROWS_AT_A_TIME = 10_000
_READERS: dict[bytes, Reader] = {
    rb"PAR1\x15": parquet.read,
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": workbook.read,
    rb"SQLite format 3\x00": database.read,
    rb"(\xef\xbb\xbf|\xff\xfe|\xfe\xff)?[\s\x00]*(\[[\s\x00]*)?\{": json_lines.read,
}


def read_table(path: Path, options: ReadOptions = AUTOMATIC) -> pd.DataFrame:
    """Read the whole table, as `read_batches` gives it."""
    batches, progress = [], Progress("reading rows")
    for batch in read_batches(path, options, _ROWS_AT_A_TIME):
        check_cells((batch.index[-1] + 1) * len(batch.columns), source_of(batch))
        batches.append(batch)
        progress.note(done=int(batch.index[-1]) + 1)
    table = pd.concat(batches)
    for name in batches[0].select_dtypes("category"):  # concat drops that type where the batches differ
        table[name] = table[name].astype("category")
    return table


def read_batches(path: Path, options: ReadOptions, rows: int) -> Iterator[pd.DataFrame]:
    """Yield the table, at most `rows` rows at a time. The path `-` is standard input.

    Text formats give cells exactly as written. The index counts data rows from 0, across batches.
    `attrs` holds the `source` to name in messages, and what parsing needs of the options.
    """
    with opened(path, options) as source:
        start = 0
        for batch in _reader_of(source)(source, rows):
            batch.columns = _column_names(list(batch.columns), source)
            batch.index = pd.RangeIndex(start, start + len(batch))
            batch.attrs.update(options.attrs(source.name))
            start += len(batch)
            yield batch
        if not start:
            raise InputError(f"{source.name} has no rows. It needs a header and at least one row under it.")


def _reader_of(source: TableSource) -> Reader:
    with source.path.open("rb") as stream:
        start = stream.read(256)
    return next((read for mark, read in _READERS.items() if re.match(mark, start)), delimited.read)


def _column_names(headers: list[str], source: TableSource) -> "pd.Index[str]":
    check_columns(len(headers), source.name)
    names = pd.Index([header.strip() or f"unnamed_{number}" for number, header in enumerate(headers, 1)])
    if names.has_duplicates:
        raise InputError(
            f'{source.name} has two columns called "{names[names.duplicated()][0]}". '
            "Rename one, or pass --no-header if the first row is data."
        )
    return names
