"""What only the bytes of a SQLite file can tell. The layout is at https://sqlite.org/fileformat.html."""

import os
import struct
from collections.abc import Collection, Iterator
from pathlib import Path
from threading import Lock

Inode = tuple[int, int]  # with its device

_MAGIC = b"SQLite format 3\0"
_HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}  # of each kind of b-tree page
_PAGES_AT_ONCE = 256

_descriptors: dict[Inode, int] = {}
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


def lingers(path: Path, texts: Collection[bytes]) -> bool:
    """Say whether a text is in a page's unused middle, where moving a row leaves a copy despite `secure_delete`."""
    return any(text in unused for unused in _unused_bytes(_descriptor(path)) for text in texts)


def _unused_bytes(descriptor: int) -> Iterator[bytes]:
    size, offset = int.from_bytes(os.pread(descriptor, 2, 16)), 0
    size = 65536 if size == 1 else size
    while block := os.pread(descriptor, size * _PAGES_AT_ONCE, offset):
        yield b"\0".join(_gap(block[start : start + size]) for start in range(0, len(block), size))
        offset += len(block)


def _gap(page: bytes) -> bytes:
    if page[0] not in _HEADER_BYTES:
        return b""
    cells, content = struct.unpack_from(">HH", page, 3)
    return page[_HEADER_BYTES[page[0]] + 2 * cells : content or None].strip(b"\0")


def _descriptor(path: Path) -> int:
    """Return a descriptor that stays open until the file is deleted. Closing it would drop SQLite's locks too."""
    with _opening:
        if (inode := inode_of(path)) is None or inode not in _descriptors:
            for gone in [each for each, held in _descriptors.items() if not os.fstat(held).st_nlink]:
                os.close(_descriptors.pop(gone))
            opened = os.fstat(descriptor := os.open(path, os.O_RDONLY))
            _descriptors[inode := (opened.st_dev, opened.st_ino)] = descriptor
        return _descriptors[inode]
