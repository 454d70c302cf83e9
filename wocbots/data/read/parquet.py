"""Parquet files, with what pandas keeps of a frame in their metadata."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from wocbots.data.read.source import TableSource
from wocbots.errors import InputError

_TOO_FAR = "has a date outside the years 1 to 9999. Correct it, or leave that column out of the file."


def read(source: TableSource, rows: int) -> Iterator[pd.DataFrame]:
    pa.array(pd.PeriodIndex([], freq="D"))  # pandas teaches pyarrow its periods and intervals on first use
    try:
        yield from _batches(source, rows)
    except OverflowError as error:
        raise InputError(f"{source.name} {_TOO_FAR}") from error
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{source.name} is a damaged or incomplete Parquet file. Fetch it again.") from error


def _batches(source: TableSource, rows: int) -> Iterator[pd.DataFrame]:
    # Spark's and Hive's INT96 times are otherwise read as nanoseconds, which wrap around after 2262.
    with pq.ParquetFile(
        source.path, buffer_size=2**20, pre_buffer=False, coerce_int96_timestamp_unit="us"
    ) as file:
        metadata, start = file.schema_arrow.pandas_metadata or {}, 0
        counters = _named_ranges(metadata, file.metadata.num_rows)
        declared = [
            each["name"] for each in metadata.get("columns", ()) if each["pandas_type"] == "categorical"
        ]
        for batch in file.iter_batches(rows):
            # Keeps 19-digit ids from becoming floats beside a blank, and a stored index as a column.
            frame = batch.to_pandas(integer_object_nulls=True, ignore_metadata=True)
            for name in counters.keys() - set(frame.columns):
                frame[name] = counters[name][start : start + len(frame)]
            yield frame.astype({name: "category" for name in declared if name in frame.columns})
            start += len(frame)


def _named_ranges(metadata: dict[str, Any], rows: int) -> dict[str, range]:
    """Return the named indexes that pandas stored as ranges, unless a tool has since dropped rows."""
    named = [each for each in metadata.get("index_columns", ()) if isinstance(each, dict) and each["name"]]
    ranges = {str(each["name"]): range(each["start"], each["stop"], each["step"]) for each in named}
    return {name: numbers for name, numbers in ranges.items() if len(numbers) == rows}
