"""The result of a query of a PostgreSQL database, in a read-only transaction."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
import psycopg
from psycopg.types.string import TextLoader

from wocbots.data.limits import check_cells, check_columns
from wocbots.errors import InputError, LimitError
from wocbots.logs import Progress
from wocbots.store.postgres.session import reason_of
from wocbots.store.postgres.url import connection_parameters as connection_parameters

MAX_ROWS = 10_000_000  # unlike a file, a result has no size that is known beforehand
_ROWS_AT_A_TIME = 10_000
_SETTINGS = """SELECT set_config('DateStyle', 'ISO', true), set_config('TimeZone', 'UTC', true),
    set_config('IntervalStyle', 'postgres', true), set_config('cursor_tuple_fraction', '1', true),
    CASE current_setting('statement_timeout') WHEN '0' THEN set_config('statement_timeout', '10min', true) END"""
# Any other type is read as the text that PostgreSQL would write to a CSV file.
_DTYPES = {
    **dict.fromkeys(("int2", "int4", "int8"), "Int64"),
    **dict.fromkeys(("float4", "float8"), "float64"),
    **dict.fromkeys(("numeric", "bytea"), "object"),
    "bool": "boolean",
    "interval": "timedelta64[us]",
}


def read(parameters: dict[str, Any], query: str, source: str) -> pd.DataFrame:
    """Return the query's rows. Errors may quote cells.

    A cursor takes just one SELECT, so no query can end the read-only transaction.
    """
    try:
        connection = psycopg.connect(**parameters)
    except psycopg.Error as error:
        raise InputError(f"Can't connect to {source}: {reason_of(error)}.") from None
    try:
        connection.read_only = True
        connection.execute(_SETTINGS)
        batches = list(_batches(connection, query, source))
    except psycopg.Error as error:
        raise InputError(
            f"The query of {source} failed: {reason_of(error)}. It must be one valid SELECT."
        ) from None
    finally:
        connection.close()
    if not batches:
        raise InputError(f"The query of {source} gave no rows.")
    return pd.concat(batches, ignore_index=True)


def _batches(connection: psycopg.Connection[Any], query: str, source: str) -> Iterator[pd.DataFrame]:
    for kind in psycopg.postgres.types:
        for oid in [kind.array_oid] if kind.name in _DTYPES else [kind.array_oid, kind.oid]:
            connection.adapters.register_loader(oid, TextLoader)
    with connection.cursor("wocbots") as cursor:
        cursor.execute(query.encode())
        dtypes, count = _dtypes(cursor.description or [], source), 0
        progress = Progress("reading rows")
        while rows := cursor.fetchmany(_ROWS_AT_A_TIME):
            if (count := count + len(rows)) > MAX_ROWS:
                raise LimitError(f"The query of {source} gives over {MAX_ROWS:,} rows. Narrow it with WHERE.")
            check_cells(count * len(dtypes), source)
            progress.note(done=count)
            columns = zip(dtypes.items(), zip(*rows, strict=True), strict=True)
            yield pd.DataFrame({name: pd.Series(cells, dtype=dtype) for (name, dtype), cells in columns})


def _dtypes(columns: list[psycopg.Column], source: str) -> dict[str, str]:
    check_columns(len(columns), source)
    names = pd.Index([column.name for column in columns])
    for name in names[names.duplicated()]:
        raise InputError(f'The query of {source} gives two columns called "{name}". Rename one with AS.')
    by_oid = {psycopg.postgres.types[name].oid: dtype for name, dtype in _DTYPES.items()}
    return {column.name: by_oid.get(column.type_code, "str") for column in columns}
