"""A party's record of the second thoughts that it has given this month. The caller holds the transaction.

A mark is 64 bits: a checksum of the id (32), of the model (27), and of the second thought (5).
"""

from collections.abc import Collection, Iterable
from zlib import crc32

import numpy as np

from wocbots.data.arrays import Floats, Ints
from wocbots.store.sql import Sql

FREE_THOUGHTS = 6  # different ones about an id, past which it counts as probed. A request takes two.
THOUGHTS = 2**5  # that checksums tell apart
ROWS_MERGED = 100  # at a time, since a busy node adds one every second


def keys_of(ids: Collection[str], model: str) -> Ints:
    """Return the part of each id's marks that comes before the thought's."""
    return (_checksums(ids) << 32 | crc32(model.encode())) // THOUGHTS


def id_checksums_in(keys: Ints) -> Ints:
    return keys * THOUGHTS >> 32 & 0xFFFFFFFF


def checksums_of(thoughts: Floats) -> Ints:
    """Return a checksum of each thought. It ignores the last digits, since the size of a batch moves those."""
    return ((thoughts * 10_000).astype(np.int64) * 0x9E3779B1 >> 27) & (THOUGHTS - 1)


def add_marks(sql: Sql, month: str, marks: Ints) -> int:
    """Store marks, and return the new row's number."""
    number = sql.insert_numbered("thoughts", month=month, marks=_packed(marks))
    if number % ROWS_MERGED == 0:
        _replace(sql, number, read_marks(sql, month, number - ROWS_MERGED)[1])
        merged = "month = :month AND number > :first AND number < :last"
        sql.run(f"DELETE FROM thoughts WHERE {merged}", month=month, first=number - ROWS_MERGED, last=number)
    return number


def erase_before(sql: Sql, month: str) -> None:
    sql.run("DELETE FROM thoughts WHERE month < :month", month=month)


def read_marks(sql: Sql, month: str, after: int) -> tuple[int, Ints]:
    """Return the number of the month's last row, and the marks in the rows after a number."""
    query = "SELECT number, marks FROM thoughts WHERE number > :after AND month = :month"
    rows: dict[int, bytes] = dict(sql.rows(query, after=after, month=month))
    return max(rows, default=after), _unpacked(rows.values())


def count_probed(sql: Sql) -> dict[str, int]:
    """Return how many ids count as probed in the newest month that is stored."""
    if not (month := sql.value("SELECT month FROM thoughts ORDER BY number DESC LIMIT 1")):
        return {}
    keys, counts = np.unique(np.unique(read_marks(sql, month, 0)[1]) // THOUGHTS, return_counts=True)
    return {month: len(np.unique(id_checksums_in(keys[counts > FREE_THOUGHTS])))}


def erase_ids(sql: Sql, ids: Collection[str]) -> None:
    unwanted = _checksums(ids)
    for number, stored in sql.rows("SELECT number, marks FROM thoughts"):
        marks = _unpacked([stored])
        if (found := np.isin(id_checksums_in(marks // THOUGHTS), unwanted)).any():
            _replace(sql, number, marks[~found])


def _replace(sql: Sql, number: int, marks: Ints) -> None:
    sql.run("UPDATE thoughts SET marks = :marks WHERE number = :number", marks=_packed(marks), number=number)


def _checksums(ids: Collection[str]) -> Ints:
    return np.fromiter(map(crc32, map(str.encode, ids)), np.int64, len(ids))


def _packed(marks: Ints) -> bytes:
    return marks.astype("<i8").tobytes()


def _unpacked(blobs: Iterable[bytes]) -> Ints:
    return np.frombuffer(b"".join(blobs), "<i8")
