"""A party's last good copy, in a table beside its state."""

from contextlib import closing
from io import BytesIO
from typing import BinaryIO

from wocbots.store.database import CopyPlace, Database
from wocbots.store.schema import MODEL_FILE
from wocbots.store.sql import Sql

PART_BYTES = 2**23


class CopyInTable(CopyPlace):
    """Its table is not among the format's, so that no backup holds the party's cells."""

    def __init__(self, state: Database) -> None:
        self.name, self._state = f"the table last_good_copy of {state}", state

    def open(self) -> BinaryIO | None:
        def read(sql: Sql) -> bytes:
            if sql.row("SELECT 1 WHERE to_regclass('last_good_copy') IS NULL"):
                return b""
            return b"".join(part for (part,) in sql.stream("SELECT data FROM last_good_copy ORDER BY part"))

        with closing(self._state.open_to_read(MODEL_FILE)) as connection:
            data = connection.read(read)
        return BytesIO(data) if data else None

    def replace(self, data: memoryview) -> None:
        def write(sql: Sql) -> None:
            sql.run("CREATE TABLE IF NOT EXISTS last_good_copy (part bigint PRIMARY KEY, data bytea)")
            sql.run("DELETE FROM last_good_copy")
            for part, start in enumerate(range(0, len(data), PART_BYTES)):
                piece = bytes(data[start : start + PART_BYTES])
                sql.run("INSERT INTO last_good_copy VALUES (:part, :data)", part=part, data=piece)

        with closing(self._state.open_to_write(MODEL_FILE)) as connection:
            connection.write(write)

    def delete(self) -> None:
        self.replace(memoryview(b""))
