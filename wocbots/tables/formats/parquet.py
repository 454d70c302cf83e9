"""Parquet files."""

from collections.abc import Iterator

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from wocbots.errors import InputError
from wocbots.tables.formats.source import TableSource


def read(source: TableSource, rows: int) -> Iterator[pd.DataFrame]:
    try:
        with pq.ParquetFile(source.path, buffer_size=2**20, pre_buffer=False) as file:
            for batch in file.iter_batches(rows):
                # Keeps 19-digit ids from becoming floats beside a blank, and a stored index as a column.
                yield batch.to_pandas(integer_object_nulls=True, ignore_metadata=True)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{source.name} is a damaged or incomplete Parquet file. Fetch it again.") from error
