"""From a file's bytes to text."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from charset_normalizer import from_bytes

from wocbots.errors import InputError
from wocbots.tables.formats.source import Source

_SAMPLE_BYTES = 2**22


@contextmanager
def decoded(source: Source) -> Iterator[TextIO]:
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


def _detect_encoding(source: Source) -> str:
    with source.path.open("rb") as stream:
        sample = stream.read(_SAMPLE_BYTES)
        while sample[-1:] >= b"\x80" and (rest := stream.read(64)):  # never end inside a character
            sample += rest
    # Tables are full of symbols, which the default threshold takes for signs of a wrong encoding.
    best = from_bytes(sample, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10).best()
    if best is None:
        raise InputError(
            f"{source.name} is not CSV, Parquet, Excel, JSON Lines or SQLite. If it is text, pass its --encoding."
        )
    return best.encoding
