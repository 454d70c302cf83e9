"""The crowd file, from format 5 to 6."""

from sqlite3 import Connection

_STATEMENTS = (
    "CREATE TABLE clock (time TEXT)",
    """INSERT INTO clock SELECT max(time) FROM totals, (
        SELECT (SELECT held_at FROM rounds ORDER BY id DESC LIMIT 1) AS time
        UNION SELECT (SELECT saved_at FROM trusts ORDER BY version DESC LIMIT 1)
    ) WHERE numbered""",
    "CREATE TABLE backdated (time TEXT PRIMARY KEY, clock TEXT) WITHOUT ROWID",
    """CREATE TRIGGER round_added AFTER INSERT ON rounds BEGIN
    UPDATE clock SET time = NEW.held_at WHERE time IS NULL;
    REPLACE INTO backdated SELECT NEW.held_at, time FROM clock WHERE NEW.held_at < time;
END""",
    """CREATE TRIGGER outcome_added AFTER INSERT ON outcomes BEGIN
    REPLACE INTO backdated SELECT NEW.reported_at, time FROM clock WHERE NEW.reported_at < time;
END""",
    """CREATE TRIGGER outcome_corrected AFTER UPDATE OF positive ON outcomes BEGIN
    REPLACE INTO backdated SELECT NEW.reported_at, time FROM clock WHERE NEW.reported_at < time;
END""",
    "CREATE INDEX looked_up_by_time ON looked_up (looked_up_at)",
    "CREATE TABLE forgotten_ids (entry BLOB PRIMARY KEY, salt BLOB, digest BLOB) WITHOUT ROWID",
    "CREATE TABLE losses (next_decision INTEGER PRIMARY KEY, found_at TEXT, last_decision INTEGER)",
    "ALTER TABLE totals ADD COLUMN is_backup INTEGER",
    "UPDATE totals SET is_backup = 0",
)


def keep_clock_and_what_restores_need(connection: Connection) -> None:
    for statement in _STATEMENTS:
        connection.execute(statement)
