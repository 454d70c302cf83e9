"""Opening what the user named (a file, gzip, a pipe, standard input) as a plain file, and decoding its text."""

import gzip
import re
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from typing import BinaryIO

from wocbots.data.limits import check_bytes
from wocbots.data.read.options import ReadOptions
from wocbots.data.spelling import fold
from wocbots.errors import InputError, did_you_mean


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
