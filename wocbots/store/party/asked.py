"""A party's own log of what it was asked, in its model file. The caller holds the transaction."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from sqlite3 import Connection
from typing import NamedTuple

from wocbots.store.sqlite.steady_clock import is_before_cutoff


class Asking(NamedTuple):
    asked_at: str  # in UTC
    purpose: str
    round: str  # its id in the services' logs
    ids: Sequence[str]  # of the party's own rows


def write_askings(connection: Connection, askings: Iterable[Asking]) -> None:
    rows = ((*each[:-1], json.dumps(each.ids, ensure_ascii=False)) for each in askings)
    connection.executemany("INSERT INTO asked VALUES (NULL, ?, ?, ?, ?)", rows)


def find_askings(connection: Connection, row: str = "", since: str = "", until: str = "") -> Iterator[Asking]:
    """Yield entries newest first, each by a query of its own, so that a slow reader doesn't lock the node out."""
    query = """SELECT number, asked_at, purpose, round, ids FROM asked
        WHERE number < :before AND asked_at >= :since AND (asked_at < :until OR :until = '') AND instr(ids, :text)
        ORDER BY number DESC LIMIT 1"""
    text = json.dumps(row, ensure_ascii=False) if row else "["
    terms = {"before": 2**62, "since": since, "until": until, "text": text}
    while found := connection.execute(query, terms).fetchall():
        terms["before"], asked_at, purpose, round_id, stored = found[0]
        if ids := [each for each in json.loads(stored) if row in ("", each)]:
            yield Asking(asked_at, purpose, round_id, ids)


def erase_ids(connection: Connection, ids: Collection[str]) -> int:
    """Erase ids from the log, and count the entries that were on them."""
    erased, unwanted = 0, set(ids)
    for (number,) in connection.execute("SELECT number FROM asked").fetchall():
        (stored,) = connection.execute("SELECT ids FROM asked WHERE number = ?", [number]).fetchone()
        if not unwanted.isdisjoint(asked := json.loads(stored)):
            kept = [each for each in asked if each not in unwanted]
            text = json.dumps(kept, ensure_ascii=False)
            connection.execute("UPDATE asked SET ids = ? WHERE number = ?", [text, number])
            erased += len(asked) - len(kept)
    return erased


def erase_before(connection: Connection, time: str) -> None:
    connection.execute(f"DELETE FROM asked WHERE {is_before_cutoff('asked_at')}", {"cutoff": time})


def read_look_ups(connection: Connection, since: str = "", until: str = "") -> dict[str, int]:
    """Return how many blinded ids were evaluated on each day, in UTC, oldest first."""
    query = "SELECT day, served FROM look_ups WHERE day >= ? AND day <= ? ORDER BY day"
    return dict(connection.execute(query, [since[:10], until or "9"]))


def add_look_ups(connection: Connection, served: Mapping[str, int]) -> None:
    """Add to each day's count, since several nodes of a party may share its model file."""
    add = (
        "INSERT INTO look_ups VALUES (?, ?) ON CONFLICT (day) DO UPDATE SET served = served + excluded.served"
    )
    connection.executemany(add, served.items())
