"""The result of a query of a PostgreSQL database, in a read-only transaction."""

import os
from collections.abc import Iterator
from ipaddress import ip_address
from typing import Any

import pandas as pd
import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.string import TextLoader

from wocbots.data.limits import check_cells, check_columns
from wocbots.errors import InputError, LimitError

MAX_ROWS = 10_000_000  # unlike a file, a result has no size that is known beforehand
_ROWS_AT_A_TIME = 10_000
_CONNECT_SECONDS = 10
_KEEPALIVES = {"keepalives_idle": 30, "keepalives_interval": 10, "keepalives_count": 3}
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
_NO_PASSWORD = "Keep any password out of it, where other users can see it: use PGPASSWORD or ~/.pgpass."


def connection_parameters(url: str) -> dict[str, Any]:
    """Return a URL's parameters. No error quotes the URL, in case there is a password in it."""
    try:
        given: dict[str, Any] | None = conninfo_to_dict(url)
    except psycopg.Error:
        given = None
    if given is None or given.keys() & {"password", "sslpassword"} or "@" in given.get("dbname", ""):
        raise InputError(f"Write --data as postgresql://USER@HOST:PORT/DATABASE. {_NO_PASSWORD}")
    strict = {} if _is_local(given) or _chooses_tls(given) else {"sslmode": "verify-full"}
    return {
        **_KEEPALIVES,
        "connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", _CONNECT_SECONDS),
        "fallback_application_name": "wocbots",
        **strict,
        **given,
        "client_encoding": "utf8",
    }


def read(parameters: dict[str, Any], query: str, source: str) -> pd.DataFrame:
    """Return the query's rows. Errors may quote cells.

    A cursor takes just one SELECT, so no query can end the read-only transaction.
    """
    try:
        connection = psycopg.connect(**parameters)
    except psycopg.Error as error:
        raise InputError(f"Can't connect to {source}: {_reason(error)}.") from None
    try:
        connection.read_only = True
        connection.execute(_SETTINGS)
        batches = list(_batches(connection, query, source))
    except psycopg.Error as error:
        raise InputError(
            f"The query of {source} failed: {_reason(error)}. It must be one valid SELECT."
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
        while rows := cursor.fetchmany(_ROWS_AT_A_TIME):
            if (count := count + len(rows)) > MAX_ROWS:
                raise LimitError(f"The query of {source} gives over {MAX_ROWS:,} rows. Narrow it with WHERE.")
            check_cells(count * len(dtypes), source)
            columns = zip(dtypes.items(), zip(*rows, strict=True), strict=True)
            yield pd.DataFrame({name: pd.Series(cells, dtype=dtype) for (name, dtype), cells in columns})


def _dtypes(columns: list[psycopg.Column], source: str) -> dict[str, str]:
    check_columns(len(columns), source)
    names = pd.Index([column.name for column in columns])
    for name in names[names.duplicated()]:
        raise InputError(f'The query of {source} gives two columns called "{name}". Rename one with AS.')
    by_oid = {psycopg.postgres.types[name].oid: dtype for name, dtype in _DTYPES.items()}
    return {column.name: by_oid.get(column.type_code, "str") for column in columns}


def _is_local(given: dict[str, Any]) -> bool:
    """Return whether every host is loopback or a Unix socket."""
    hosts = ",".join(given.get(key) or os.environ.get(f"PG{key.upper()}", "") for key in ("host", "hostaddr"))
    return all(host[:1] in "/@" or _is_loopback(host) for host in hosts.split(","))


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _chooses_tls(given: dict[str, Any]) -> bool:
    return any(key in given or f"PG{key.upper()}" in os.environ for key in ("sslmode", "service"))


def _reason(error: psycopg.Error) -> str:
    return " ".join((error.diag.message_primary or str(error)).split()).rstrip(".")
