"""A party's own log of what it was asked. The caller holds the transaction."""

import json
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from wocbots.store.id_lists import as_json
from wocbots.store.sql import Sql
from wocbots.store.steady_clock import is_before_cutoff, note_times

ENTRIES_A_PAGE = 1000


class Asking(NamedTuple):
    asked_at: str  # in UTC
    purpose: str
    round: str  # its id in the services' logs
    ids: Sequence[str]  # of the party's own rows


def write_askings(sql: Sql, askings: Sequence[Asking]) -> None:
    if not askings:
        return
    numbered = enumerate(askings, sql.value("SELECT coalesce(max(number), 0) + 1 FROM asked"))
    rows = ((number, *each[:-1], as_json(each.ids, ensure_ascii=False)) for number, each in numbered)
    sql.insert_many("asked", ("number", *Asking._fields), rows)
    note_times(sql, {each.asked_at for each in askings})


def find_asking(sql: Sql, before: int, row: str, since: str, until: str) -> tuple[int, Asking] | None:
    """Return the newest entry below a number, with its number. Given a `row`, the entry keeps only that id."""
    query = """SELECT number, asked_at, purpose, round, ids FROM asked
        WHERE number < :before AND asked_at >= :since AND (asked_at < :until OR :until = '')
        AND replace(ids, :text, '') != ids ORDER BY number DESC LIMIT 1"""
    text = json.dumps(row, ensure_ascii=False) if row else "["
    if not (found := sql.row(query, before=before, since=since, until=until, text=text)):
        return None
    number, asked_at, purpose, round_id, stored = found
    return number, Asking(
        asked_at, purpose, round_id, [each for each in json.loads(stored) if row in ("", each)]
    )


def page_of_ids(sql: Sql, before: int, since: str, until: str) -> list[tuple[int, str]]:
    """Return the next entries of a period below a number, newest first: each one's number, and its ids as JSON."""
    query = """SELECT number, ids FROM asked WHERE number < :before
        AND asked_at || '' >= :since AND asked_at || '' < :until
        ORDER BY number DESC LIMIT :most"""  # || keeps it off the index of times
    return sql.rows(query, before=before, since=since, until=until or "9", most=ENTRIES_A_PAGE)


def ids_asked(sql: Sql) -> set[str]:
    return {each for (stored,) in sql.stream("SELECT ids FROM asked") for each in json.loads(stored)}


def erase_ids(sql: Sql, ids: Collection[str]) -> int:
    """Erase ids from the log, and count the entries that were on them."""
    unwanted = set(ids)
    entries = sql.stream("SELECT number, ids FROM asked")
    erased = 0
    for number in [number for number, stored in entries if not unwanted.isdisjoint(json.loads(stored))]:
        asked = json.loads(sql.value("SELECT ids FROM asked WHERE number = :number", number=number))
        kept = [each for each in asked if each not in unwanted]
        text = json.dumps(kept, ensure_ascii=False)
        sql.run("UPDATE asked SET ids = :ids WHERE number = :number", ids=text, number=number)
        erased += len(asked) - len(kept)
    return erased


def erase_before(sql: Sql, time: str) -> None:
    sql.run(f"DELETE FROM asked WHERE {is_before_cutoff('asked_at')}", cutoff=time)


def read_look_ups(sql: Sql, since: str = "", until: str = "") -> dict[str, int]:
    """Return how many blinded ids were evaluated on each day, in UTC, oldest first."""
    query = "SELECT day, served FROM look_ups WHERE day >= :since AND day <= :until ORDER BY day"
    return dict(sql.rows(query, since=since[:10], until=until or "9"))


def add_look_ups(sql: Sql, served: Mapping[str, int]) -> None:
    """Add to each day's count, since several nodes of a party may share its state."""
    add = """INSERT INTO look_ups (day, served) VALUES (:day, :served)
        ON CONFLICT (day) DO UPDATE SET served = look_ups.served + excluded.served"""
    sql.run_each(add, ({"day": day, "served": count} for day, count in served.items()))
