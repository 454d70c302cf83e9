"""The crowd file, from format 4 to 5."""

from sqlite3 import Connection


def keep_times_asked(connection: Connection) -> None:
    connection.execute("ALTER TABLE rounds ADD COLUMN times BLOB")
