"""A party's key for blind matching, and its ids' tags, in its model file. The caller holds the transaction."""

from collections.abc import Iterable
from sqlite3 import Connection


def newest_key(connection: Connection) -> tuple[int, bytes] | None:
    """Its number and its seed."""
    return connection.execute("SELECT number, seed FROM id_keys ORDER BY number DESC LIMIT 1").fetchone()


def add_key(connection: Connection, seed: bytes) -> tuple[int, bytes]:
    """It takes the place of the last, which is deleted with its tags."""
    connection.execute("DELETE FROM id_keys")
    connection.execute("DELETE FROM id_tags")
    return connection.execute("INSERT INTO id_keys VALUES (NULL, ?) RETURNING *", [seed]).fetchall()[0]


def read_tags(connection: Connection, key: int) -> dict[str, int]:
    return dict(connection.execute("SELECT id, tag FROM id_tags WHERE key = ?", [key]))


def write_tags(connection: Connection, key: int, tags: Iterable[tuple[str, int]]) -> None:
    """Nothing, if that key has been replaced meanwhile."""
    insert = "INSERT OR REPLACE INTO id_tags SELECT ?, number, ? FROM id_keys WHERE number = ?"
    connection.executemany(insert, ((each, tag, key) for each, tag in tags))


def erase_tags(connection: Connection, ids: Iterable[str]) -> int:
    """Returns how many of them were stored."""
    return connection.executemany("DELETE FROM id_tags WHERE id = ?", ([each] for each in ids)).rowcount
