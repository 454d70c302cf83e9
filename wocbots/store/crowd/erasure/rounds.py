"""Erasing decisions, for `forget` and for a retention. Both cover every question."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np

from wocbots.data.arrays import Ints
from wocbots.store.crowd.decision_columns import DecisionColumns
from wocbots.store.crowd.decisions import (
    PACKED_COLUMNS,
    RoundHead,
    count_stored,
    packed_rows,
    request_digest,
    rounds_with,
    stored_ids,
)
from wocbots.store.crowd.id_index import IdIndex
from wocbots.store.crowd.table import Table
from wocbots.store.sql import Sql
from wocbots.store.steady_clock import is_before_cutoff

ERASED_AT_ONCE = 1000  # in one transaction, for which predictions wait


class Erasure(Table):
    def __init__(self, sql: Sql, columns: DecisionColumns) -> None:
        super().__init__(sql)
        self._index, self._columns = IdIndex(sql), columns

    def oldest(self, most: int) -> list[tuple[int, str]]:
        """Return the numbers and times of the oldest decisions."""
        return self._first("ORDER BY first_decision", most)

    def made_before(self, cutoff: str, most: int) -> list[int]:
        return [number for number, _ in self._first(f"WHERE {is_before_cutoff('held_at')}", most, cutoff)]

    def count_before(self, cutoff: str) -> int:
        return count_stored(self._sql, is_before_cutoff("held_at"), cutoff=cutoff)

    def in_small_parts(self, numbers: Iterable[int]) -> Iterator[list[int]]:
        """Split decisions into parts that are quick to erase: some small rounds, or one big one."""
        part: list[int] = []
        rows = 0
        for head, wanted in rounds_with(self._sql, numbers):
            part, rows = part + wanted.tolist(), rows + head.rows
            if rows >= ERASED_AT_ONCE:
                yield part
                part, rows = [], 0
        if part:
            yield part

    def erase(self, numbers: Iterable[int]) -> int:
        """Erase decisions, and return how many of them were stored. No number is given again."""
        rounds = list(rounds_with(self._sql, numbers))
        self._columns.erase({head.first_decision: wanted for head, wanted in rounds})
        return sum(self._erase_rows(head, wanted) for head, wanted in rounds)

    def retire_requests(self, numbers: Iterable[int]) -> set[str]:
        """Drop the ids and checksums of the requests behind these decisions, and refuse retries. Returns the ids."""
        query = "SELECT DISTINCT caller, request FROM rounds WHERE id IN :rounds AND request IS NOT NULL"
        asked = self._sql.rows(query, rounds=[head.id for head, _ in rounds_with(self._sql, numbers)])
        clear = "UPDATE rounds SET request = NULL, checksum = 0 WHERE caller = :caller AND request = :request"
        self._sql.run_each(clear, ({"caller": caller, "request": request} for caller, request in asked))
        digests = ([request_digest(*each)] for each in asked)
        self._sql.insert_many("forgotten_requests", ["digest"], digests, "ignore")
        return {request for _, request in asked}

    def _first(self, clauses: str, most: int, cutoff: str = "") -> list[tuple[int, str]]:
        query = f"SELECT first_decision, rows, held_at, ids FROM rounds {clauses} LIMIT :most"
        found = (
            (number, held_at)
            for first, rows, held_at, ids in self._sql.stream(query, most=most, cutoff=cutoff)
            for number, each in enumerate(stored_ids(ids, rows), first)
            if each is not None
        )
        return list(islice(found, most))

    def _erase_rows(self, head: RoundHead, decisions: Ints) -> int:
        number, first, rows = head.id, head.first_decision, head.rows
        text, *blobs = packed_rows(self._sql, number)
        ids = stored_ids(text, rows)
        places = [place for place in (decisions - first).tolist() if ids[place] is not None]
        self._index.remove((ids[place], first + place) for place in places)
        count = """UPDATE questions SET decisions = decisions - :erased
            WHERE number = (SELECT question FROM rounds WHERE id = :number)"""
        self._sql.run(count, erased=len(places), number=number)
        for place in places:
            ids[place] = None
        if ids.count(None) == rows:
            self._index.remove_round(number)
            self._sql.run("DELETE FROM rounds WHERE id = :number", number=number)
        else:
            # If a row keeps its size, SQLite writes only the pages that change, and not all of a big round's.
            rest = json.dumps(ids).ljust(len(text)), *(blob and _zeroed(blob, rows, places) for blob in blobs)
            changes = ", ".join(f"{name} = :{name}" for name in PACKED_COLUMNS)
            values = dict(zip(PACKED_COLUMNS, rest, strict=True))
            self._sql.run(f"UPDATE rounds SET {changes} WHERE id = :number", number=number, **values)
        return len(places)


def _zeroed(blob: bytes, rows: int, places: Sequence[int]) -> bytes:
    by_row = np.frombuffer(blob, np.uint8).reshape(rows, len(blob) // rows).copy()
    by_row[places] = 0
    return by_row.tobytes()
