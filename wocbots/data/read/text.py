"""From a file's bytes to text."""

from collections.abc import Iterator
from contextlib import contextmanager
from json import detect_encoding
from typing import TextIO

from wocbots.data.read.source import TableSource
from wocbots.errors import InputError

_USUAL_VALUES = (
    "cp1252 for Western Europe and the Americas, cp1250 for Central Europe, cp1251 for Cyrillic, "
    "cp1254 for Turkish, gb18030 (GBK) or big5 for Chinese, cp932 for Japanese, cp949 for Korean"
)


@contextmanager
def decoded(source: TableSource) -> Iterator[TextIO]:
    """Open the file as Unicode, or in the encoding that the user named. A code page is never guessed."""
    named = source.options.encoding
    with source.path.open("rb") as start:
        encoding = named or detect_encoding(start.read(4))  # UTF-8, unless these bytes show UTF-16 or 32
    try:
        stream = source.path.open(encoding=encoding, newline="")
    except LookupError as error:
        raise InputError(f'"{named}" is not an encoding. --encoding takes utf-8, {_USUAL_VALUES}.') from error
    with stream:
        try:
            if stream.read(1) != "\ufeff":
                stream.seek(0)
            yield stream
        except UnicodeError as error:
            raise InputError(
                f"{source.name} is not {named or 'Unicode'} text. "
                f"Save it as CSV in UTF-8, or pass --encoding: {_USUAL_VALUES}."
            ) from error
