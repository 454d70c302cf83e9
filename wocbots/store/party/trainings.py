"""A party's log of its trainings, by which it also limits them. It holds no id. The caller holds the transaction."""

from typing import NamedTuple

from wocbots.store.sql import Sql


class LoggedTraining(NamedTuple):
    begun_at: str  # in UTC
    rows: int
    what: str  # such as "hidden labels"
    refused: bool


def count_allowed(sql: Sql, since: str, until: str) -> int:
    query = "SELECT count(*) FROM trainings WHERE refused = 0 AND begun_at >= :since AND begun_at < :until"
    return sql.value(query, since=since, until=until)


def add_training(sql: Sql, training: LoggedTraining) -> int:
    return sql.insert_numbered("trainings", **training._asdict())


def read_trainings(sql: Sql, since: str, until: str) -> list[LoggedTraining]:
    """Return the trainings of a period, newest first."""
    query = """SELECT begun_at, rows, what, refused FROM trainings
        WHERE begun_at >= :since AND (begun_at < :until OR :until = '') ORDER BY number DESC"""
    found = sql.rows(query, since=since, until=until)
    return [LoggedTraining(at, rows, what, bool(refused)) for at, rows, what, refused in found]
