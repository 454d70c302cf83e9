"""A table or view of a SQLite database, which is opened read-only."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing

import pandas as pd

from wocbots.data.read.source import TableSource
from wocbots.errors import InputError

_TABLES = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"


def read(source: TableSource, rows: int) -> Iterator[pd.DataFrame]:
    address = f"{source.path.resolve().as_uri()}?mode=ro"
    try:
        # The batches may be drawn by another thread than the one that started reading.
        with closing(sqlite3.connect(address, uri=True, check_same_thread=False)) as database:
            table = source.choose("table", [name for (name,) in database.execute(_TABLES)])
            cursor = database.execute('SELECT * FROM "{}"'.format(table.replace('"', '""')))
            header = [column[0] for column in cursor.description]
            while batch := cursor.fetchmany(rows):
                yield pd.DataFrame(batch, columns=header, dtype=object)
    except sqlite3.Error as error:
        raise InputError(f"Can't read the database {source.name}: {error}.") from error
