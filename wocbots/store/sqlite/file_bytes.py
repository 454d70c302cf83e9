"""What only the bytes of a SQLite file can tell. The layout is at https://sqlite.org/fileformat.html."""

import os
import struct
from collections.abc import Collection, Iterable
from pathlib import Path
from threading import Lock

Inode = tuple[int, int]  # with its device

_MAGIC = b"SQLite format 3\0"
_HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}  # of each kind of b-tree page
_PAGES_AT_ONCE = 256
_AUTO_VACUUM_AT = 52  # in the file's header
_MOST_PAGES = (
    2**25
)  # below which no page's number, as an overflow page starts with, looks like a kind of page

_descriptors: dict[tuple[Inode, int], int] = {}  # by file and mode
_opening = Lock()


def inode_of(path: Path) -> Inode | None:
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_dev, found.st_ino


def uses_wal(path: Path) -> bool:
    """Say whether the file's header says that it has a write-ahead log."""
    header = os.pread(_descriptor(path), 20, 0)
    return header.startswith(_MAGIC) and header[18:] == b"\2\2"


def pages_holding(path: Path, texts: Collection[bytes]) -> list[int]:
    """Return the offsets of the pages with one of these texts in the gap between their header and their rows.

    Moving a row leaves a copy there, despite `secure_delete`.
    """
    size, descriptor, found = _page_size(path), _descriptor(path), []
    for offset in range(0, os.fstat(descriptor).st_size, size * _PAGES_AT_ONCE):
        block = os.pread(descriptor, size * _PAGES_AT_ONCE, offset)
        pages = {offset + start: block[start : start + size] for start in range(0, len(block), size)}
        gaps = {start: gap for start, page in pages.items() if (gap := page[_gap(page)].strip(b"\0"))}
        together = b"\0".join(gaps.values())
        if present := [text for text in texts if text in together]:
            found += [start for start, gap in gaps.items() if any(text in gap for text in present)]
    return found


def clear_gaps(path: Path, offsets: Iterable[int]) -> None:
    """Fill these pages' gaps with zeros. SQLite never reads a gap, and no statement clears one.

    The caller must hold the write lock, with an empty log. Nothing is written to a file in which another kind of page
    could be taken for a b-tree's, as with `auto_vacuum`.
    """
    size, descriptor = _page_size(path), _descriptor(path, os.O_RDWR)
    if any(os.pread(descriptor, 4, _AUTO_VACUUM_AT)) or os.fstat(descriptor).st_size >= size * _MOST_PAGES:
        return
    for offset in offsets:
        page = os.pread(descriptor, size, offset)
        os.pwrite(descriptor, bytes(len(page[gap := _gap(page)])), offset + gap.start)
    os.fsync(descriptor)


def _page_size(path: Path) -> int:
    size = int.from_bytes(os.pread(_descriptor(path), 2, 16))
    return 65536 if size == 1 else size


def _gap(page: bytes) -> slice:
    if page[0] not in _HEADER_BYTES:
        return slice(0, 0)
    cells, content = struct.unpack_from(">HH", page, 3)
    return slice(_HEADER_BYTES[page[0]] + 2 * cells, content or None)


def _descriptor(path: Path, mode: int = os.O_RDONLY) -> int:
    """Return a descriptor that stays open until the file is deleted. Closing it would drop SQLite's locks too."""
    with _opening:
        if (inode := inode_of(path)) is None or (inode, mode) not in _descriptors:
            for gone in [each for each, held in _descriptors.items() if not os.fstat(held).st_nlink]:
                os.close(_descriptors.pop(gone))
            opened = os.fstat(descriptor := os.open(path, mode))
            inode = opened.st_dev, opened.st_ino
            _descriptors[inode, mode] = descriptor
        return _descriptors[inode, mode]
