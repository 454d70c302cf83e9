"""Stored rounds. Each is kept packed, with the walk and the trust version that let it be replayed."""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Any

import numpy as np
from cachetools import LRUCache
from sqlite_utils import Database

from wocbots.crowd.crowd import Crowd
from wocbots.crowd.rule_sets import rules_of
from wocbots.crowd.transcript import RoundContext, Transcript
from wocbots.crowd.walk import NO_WALK, Walk
from wocbots.errors import NotFoundError
from wocbots.store.crowds import read_crowd
from wocbots.store.stored_names import from_stored, to_stored
from wocbots.tables.arrays import Floats

KEEP = 1_000_000  # verdicts, and as many outcomes
ROWS_A_ROUND_COUNTS = 10  # at the least, so that rounds of one row can't grow to a million
TIDY_EVERY = 1000  # rounds


@dataclass(frozen=True)
class StoredRound:
    """Rows of a stored round, with the crowd as it was then."""

    number: int
    held_at: str
    crowd: Crowd
    context_number: int
    rows: Sequence[int]  # their places in the round
    ids: list[str]
    probability: Floats  # as it was given
    transcript: Transcript


class History:
    """The caller holds the transaction."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._walk_texts: LRUCache[int, tuple[Walk, str]] = LRUCache(16)

    def add(
        self, crowd: Crowd, ids: Sequence[str], transcript: Transcript, probability: Floats, keep: int = KEEP
    ) -> None:
        last = "SELECT rows_before + max(rows, ?) FROM rounds ORDER BY id DESC LIMIT 1"
        (before,) = self._database.execute(last, [ROWS_A_ROUND_COUNTS]).fetchone() or (0,)
        context_number = self._context_number(crowd, transcript.context)
        number = self._database.execute(
            "INSERT INTO rounds VALUES (NULL, datetime('now'), ?, ?, ?, ?, ?, ?, ?, ?)",
            [
                context_number,
                before,
                transcript.rows,
                json.dumps(list(ids)),
                probability.tobytes(),
                *packed(transcript),
            ],
        ).lastrowid
        oldest_kept = "SELECT max(rows_before) FROM rounds WHERE rows_before <= ?"
        self._database.execute(
            f"DELETE FROM rounds WHERE rows_before < ({oldest_kept})", [before + transcript.rows - keep]
        )
        if number and number % TIDY_EVERY == 0:
            self.tidy()

    def count(self) -> int:
        return self._database.execute("SELECT coalesce(sum(rows), 0) FROM rounds").fetchone()[0]

    def latest_for(self, ids: Collection[str]) -> Iterator[StoredRound]:
        """The latest verdict on each of these ids, newest round first. A row that got none is passed over."""
        wanted = set(ids) - {""}
        for number, text, given in self._database.execute(
            "SELECT id, ids, probability FROM rounds ORDER BY id DESC"
        ):
            if not wanted:
                return
            decided = ~np.isnan(np.frombuffer(given))
            if found := {
                each: row for row, each in enumerate(json.loads(text)) if each in wanted and decided[row]
            }:
                wanted -= found.keys()
                yield self.round(number, sorted(found.values()))

    def newest(self, rows: int) -> Iterator[StoredRound]:
        """The last `rows` verdicts, newest round first."""
        for number, size in self._database.execute(
            "SELECT id, rows FROM rounds ORDER BY id DESC LIMIT ?", [rows]
        ).fetchall():
            if rows > 0:
                yield self.round(number, range(max(size - rows, 0), size))
            rows -= size

    def round(self, number: int, rows: Sequence[int]) -> StoredRound:
        stored = next(self._database.query("SELECT * FROM rounds WHERE id = ?", [min(number, 2**62)]), None)
        if stored is None or not all(0 <= row < stored["rows"] for row in rows):
            raise NotFoundError("That verdict is not stored. Old ones make way for new.")
        crowd, context = self.context(stored["occasion"])
        whole = unpacked(
            crowd, context, [stored["opinions"], stored["unheld"], stored["beliefs"]], stored["rows"]
        )
        ids, chosen = json.loads(stored["ids"]) or [""] * whole.rows, np.array(rows)
        probability = np.frombuffer(stored["probability"])[chosen]
        return StoredRound(
            number,
            stored["held_at"],
            crowd,
            stored["occasion"],
            rows,
            [ids[row] for row in rows],
            probability,
            whole.take(chosen),
        )

    def context(self, number: int) -> tuple[Crowd, RoundContext]:
        query = """SELECT trust, walks.walk, occasion FROM occasions JOIN walks ON walks.id = occasions.walk
            WHERE occasions.id = ?"""
        version, walk, context = self._database.execute(query, [number]).fetchone()
        crowd = read_crowd(self._database.conn, version)
        assert crowd is not None
        return crowd, from_stored(json.loads(context) | {"walk": json.loads(walk)}, RoundContext)

    def tidy(self) -> None:
        """Delete what no stored round or outcome rests on. Rounds under way may rest on the newest trusts."""
        for statement in (
            """DELETE FROM occasions WHERE NOT EXISTS (SELECT 1 FROM rounds WHERE occasion = occasions.id)
            AND NOT EXISTS (SELECT 1 FROM outcomes WHERE occasion = occasions.id)""",
            "DELETE FROM walks WHERE id NOT IN (SELECT walk FROM occasions)",
            """DELETE FROM trusts WHERE version NOT IN (SELECT trust FROM occasions)
            AND version < (SELECT max(version) - 1000 FROM trusts)""",
            "DELETE FROM crowds WHERE id NOT IN (SELECT crowd FROM trusts)",
        ):
            self._database.execute(statement)

    def _context_number(self, crowd: Crowd, context: RoundContext) -> int:
        walk = context.walk
        if id(walk) not in self._walk_texts:  # the entry holds the walk, so that its id stays its own
            self._walk_texts[id(walk)] = walk, json.dumps(to_stored(walk))
        walk_number = self._once("walks", walk=self._walk_texts[id(walk)][1])
        rest = to_stored(replace(context, walk=NO_WALK))  # a long walk is slow to convert
        del rest["walk"]
        return self._once("occasions", trust=crowd.version, walk=walk_number, occasion=json.dumps(rest))

    def _once(self, table: str, **values: Any) -> int:
        """The number of the row with these values, which is added if there is none."""
        digest = sha256(repr(values).encode()).digest()
        found = self._database.execute(f"SELECT id FROM {table} WHERE digest = ?", [digest]).fetchone()
        return (
            found[0]
            if found
            else self._database.table(table).insert({"digest": digest, **values}).last_rowid or 0
        )


def packed(transcript: Transcript) -> list[bytes]:
    """Row after row, so that the bytes of single rows can be joined into a transcript again."""
    arrays = transcript.opinions, transcript.unheld, transcript.beliefs
    return [np.moveaxis(array, -1, 0).tobytes() for array in arrays]


def unpacked(crowd: Crowd, context: RoundContext, blobs: Sequence[bytes], rows: int) -> Transcript:
    agents = len(context.roster)
    layouts = ("<f4", (rules_of(crowd).recipe.stages, agents)), ("?", (agents,)), ("<f4", (-1, 2, 2))
    opinions, unheld, beliefs = (
        np.ascontiguousarray(np.moveaxis(np.frombuffer(blob, dtype).reshape(rows, *shape), 0, -1))
        for blob, (dtype, shape) in zip(blobs, layouts, strict=True)
    )
    return Transcript(context, opinions, unheld, beliefs)
