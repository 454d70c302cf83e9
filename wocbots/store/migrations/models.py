"""A party's model file, from format 1 to 4."""

from sqlite3 import Connection

_MODEL_TABLES_OF_3 = """
CREATE TABLE id_keys (number INTEGER PRIMARY KEY AUTOINCREMENT, seed BLOB);
CREATE TABLE id_tags (id TEXT PRIMARY KEY, key INTEGER, tag INTEGER) WITHOUT ROWID;
CREATE TABLE asked (number INTEGER PRIMARY KEY, asked_at TEXT, purpose TEXT, round TEXT, ids TEXT);
CREATE INDEX asked_by_time ON asked (asked_at);
CREATE TABLE look_ups (day TEXT PRIMARY KEY, served INTEGER)
"""
_MODEL_STATEMENTS_OF_4 = (
    "CREATE TABLE clock (time TEXT)",
    "INSERT INTO clock VALUES ((SELECT asked_at FROM asked ORDER BY number DESC LIMIT 1))",
    "CREATE TABLE backdated (time TEXT PRIMARY KEY, clock TEXT) WITHOUT ROWID",
    """CREATE TRIGGER asking_added AFTER INSERT ON asked BEGIN
    REPLACE INTO backdated SELECT NEW.asked_at, time FROM clock WHERE NEW.asked_at < time;
END""",
)


def mark_as_newer(connection: Connection) -> None:
    """Model file 1 to 2: nothing changes, but an older node would fail on the models that are added from now on."""


def models_2_to_3(connection: Connection) -> None:
    """A party keeps a key, its ids' tags, and a log of what it is asked."""
    for statement in _MODEL_TABLES_OF_3.split(";"):
        connection.execute(statement)
    upgrade_models(connection)


def keep_clock(connection: Connection) -> None:
    """Model file 3 to 4: the log of what was asked ages by a clock that is kept in the file."""
    for statement in _MODEL_STATEMENTS_OF_4:
        connection.execute(statement)


def upgrade_models(connection: Connection) -> None:
    """For model format 3, and the models in a crowd file of format 4."""
    connection.execute("UPDATE models SET model = json_set(model, '$.typical', NULL)")
    match_cells_as_before(connection, "models", "model", "columns")


def match_cells_as_before(connection: Connection, table: str, column: str, key: str) -> None:
    """A stored model knows its categories by the names that they had when it was trained."""
    each = "json_set(value, '$.matching', '', '$.not_blank', json('[]'))"
    columns = f"json((SELECT json_group_array({each}) FROM json_each({column}, '$.{key}')))"
    connection.execute(f"UPDATE {table} SET {column} = json_set({column}, '$.{key}', {columns})")
