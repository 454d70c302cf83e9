"""Opening what the user named (a file, gzip, a pipe, standard input) as a plain file, and decoding its text."""

import gzip
import re
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from io import BufferedIOBase
from json import detect_encoding
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from typing import BinaryIO, TextIO

from wocbots.data.limits import check_bytes
from wocbots.data.read.options import ReadOptions
from wocbots.data.spelling import fold
from wocbots.errors import InputError, did_you_mean

_USUAL_ENCODINGS = (
    "cp1252 for Western Europe and the Americas, cp1250 for Central Europe, cp1251 for Cyrillic, "
    "cp1254 for Turkish, gb18030 (GBK) or big5 for Chinese, cp932 for Japanese, cp949 for Korean"
)


@dataclass(frozen=True)
class TableSource:
    name: str
    path: Path
    options: ReadOptions

    def choose(self, noun: str, names: Sequence[str]) -> str:
        """Return the sheet or table to read: the one the user named, or else the only one."""
        wanted = self.options.sheet
        matches = [name for name in names if wanted is None or fold(name) == fold(wanted)]
        if len(matches) == 1:
            return matches[0]
        if wanted is not None:
            raise InputError(f'{self.name} has no {noun} "{wanted}". {did_you_mean(wanted, names)}')
        if not names:
            raise InputError(f"{self.name} is empty.")
        listed = ", ".join(f'"{name}"' for name in names)
        raise InputError(f"{self.name} has {len(names)} {noun}s: {listed}. Name one with --{noun}.")


def require_no_url(path: PurePath) -> None:
    """Refuse a URL before any message quotes it, since it may hold a password. A path has turned its // into /."""
    if re.match(r"\w[\w+:]+:/", str(path)):
        raise InputError(
            "A table here is a file, not a URL. Save it as one. Only `wocbots serve agent` reads PostgreSQL."
        )


@contextmanager
def opened(path: Path, options: ReadOptions) -> Iterator[TableSource]:
    require_no_url(path)
    name = "standard input" if str(path) == "-" else path.name or str(path)
    with ExitStack() as cleanup:
        try:
            plain = _unpacked(_on_disk(path, name, cleanup), name, cleanup)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{name} is a damaged or incomplete gzip file. Fetch it again.") from error
        except OSError as error:
            raise InputError(f"Can't read {path}: {error.strerror}.") from error
        check_bytes(plain.stat().st_size, name)
        yield TableSource(name, plain, options)


def _on_disk(path: Path, name: str, cleanup: ExitStack) -> Path:
    if str(path) == "-":
        return _copy(sys.stdin.buffer, name, cleanup)
    with path.open("rb") as stream:
        return path if stream.seekable() else _copy(stream, name, cleanup)


def _unpacked(path: Path, name: str, cleanup: ExitStack) -> Path:
    with path.open("rb") as stream:
        if stream.read(2) != b"\x1f\x8b":
            return path
    with gzip.open(path) as unpacked:
        return _copy(unpacked, name, cleanup)


def _copy(stream: BinaryIO | BufferedIOBase, name: str, cleanup: ExitStack) -> Path:
    path = Path(cleanup.enter_context(TemporaryDirectory(prefix="wocbots-"))) / "table"
    with path.open("wb") as copy:
        while block := stream.read(2**20):
            copy.write(block)
            check_bytes(copy.tell(), name)
    return path


@contextmanager
def decoded(source: TableSource) -> Iterator[TextIO]:
    """Open the file as Unicode, or in the encoding that the user named. A code page is never guessed."""
    named = source.options.encoding
    with source.path.open("rb") as start:
        encoding = named or detect_encoding(start.read(4))  # UTF-8, unless these bytes show UTF-16 or 32
    try:
        stream = source.path.open(encoding=encoding, newline="")
    except LookupError as error:
        raise InputError(
            f'"{named}" is not an encoding. --encoding takes utf-8, {_USUAL_ENCODINGS}.'
        ) from error
    with stream:
        try:
            if stream.read(1) != "\ufeff":
                stream.seek(0)
            yield stream
        except UnicodeError as error:
            raise InputError(
                f"{source.name} is not {named or 'Unicode'} text. "
                f"Save it as CSV in UTF-8, or pass --encoding: {_USUAL_ENCODINGS}."
            ) from error
