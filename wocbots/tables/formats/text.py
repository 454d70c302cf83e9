"""From a file's bytes to text."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

import chardet

from wocbots.errors import InputError
from wocbots.tables.formats.source import TableSource

_SAMPLE_BYTES = 2**24
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


@contextmanager
def decoded(source: TableSource) -> Iterator[TextIO]:
    encoding = source.options.encoding or _detect_encoding(source)
    try:
        stream = source.path.open(encoding=encoding, newline="")
    except LookupError as error:
        raise InputError(
            f'"{encoding}" is not an encoding. Try --encoding utf-8, utf-16 or cp1252.'
        ) from error
    with stream:
        try:
            if stream.read(1) != "\ufeff":
                stream.seek(0)
            yield stream
        except UnicodeError as error:
            raise InputError(
                f"{source.name} is not all {encoding} text. Name its encoding, as in --encoding cp1252."
            ) from error


def _detect_encoding(source: TableSource) -> str:
    with source.path.open("rb") as stream:
        sample = stream.read(_SAMPLE_BYTES)
    found = chardet.detect(sample, max_bytes=_SAMPLE_BYTES, include_encodings=_ENCODINGS)["encoding"]
    if found is None:
        raise InputError(
            f"{source.name} is not CSV, Parquet, Excel, JSON Lines or SQLite. "
            "If it is text, pass its --encoding."
        )
    return "utf-8" if found == "ascii" else found  # accents may yet follow the sample
