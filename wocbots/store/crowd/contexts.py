"""Round contexts and their walks, each stored once however many rounds share it."""

import json
from collections.abc import Sequence
from dataclasses import replace
from hashlib import sha256
from secrets import token_hex

import numpy as np
from cachetools import LRUCache

from wocbots.crowd.arena.walk import NO_WALK, Walk
from wocbots.crowd.transcript import RoundContext, Transcript
from wocbots.store.crowd.table import Table
from wocbots.store.sql import Sql
from wocbots.store.stored_names import from_stored, to_stored


class Contexts(Table):
    """The stored contexts. A long walk is slow to convert, so it is cached by digest, which survives a rollback."""

    def __init__(self, sql: Sql) -> None:
        super().__init__(sql)
        # By the walk's `id`, which stays its own while the walk is held here.
        self._written: LRUCache[int, tuple[Walk, bytes, str]] = LRUCache(16)
        self._walk_numbers: LRUCache[bytes, int] = LRUCache(16)  # which may be stale, and save a query if not
        self._read: LRUCache[bytes, Walk] = LRUCache(16)

    def number_of(self, context: RoundContext) -> int:
        if id(walk := context.walk) not in self._written:
            text = json.dumps(to_stored(walk))
            self._written[id(walk)] = walk, sha256(text.encode()).digest(), text
        _, walk_digest, walk_text = self._written[id(walk)]
        rest = to_stored(replace(context, walk=NO_WALK))
        del rest["walk"]
        text = json.dumps(rest)
        query = """SELECT occasions.id FROM occasions JOIN walks ON walks.id = occasions.walk
            WHERE occasions.digest = :digest AND walks.digest = :walk"""
        guess = _digest(self._walk_numbers.get(walk_digest, 0), text)
        if found := self._sql.value(query, digest=guess, walk=walk_digest):
            return found
        self._walk_numbers[walk_digest] = number = self._once("walks", walk_digest, walk=walk_text)
        return self._once("occasions", _digest(number, text), walk=number, occasion=text)

    def get(self, number: int) -> RoundContext:
        query = """SELECT occasion, walks.id, walks.digest FROM occasions JOIN walks ON walks.id = occasions.walk
            WHERE occasions.id = :number"""
        text, walk, digest = self._sql.row(query, number=number)
        if digest not in self._read:
            stored = self._sql.value("SELECT walk FROM walks WHERE id = :walk", walk=walk)
            self._read[digest] = from_stored(json.loads(stored), Walk)
        context = from_stored(json.loads(text) | {"walk": to_stored(NO_WALK)}, RoundContext)
        return replace(context, walk=self._read[digest])

    def unused(self) -> tuple[list[int], int]:
        """Return the contexts that nothing rests on, and the last round that was looked at. It reads every round."""
        query = (
            "SELECT id FROM occasions EXCEPT SELECT occasion FROM rounds EXCEPT SELECT occasion FROM outcomes"
        )
        return self._sql.column(query), self._sql.value("SELECT rounds FROM totals")

    def erase(self, unused: Sequence[int], last_round: int) -> None:
        """Erase contexts with their walks, unless a later round has taken one up."""
        query = "DELETE FROM occasions WHERE id IN :unused AND id NOT IN (SELECT occasion FROM rounds WHERE id > :last)"
        self._sql.run(query, unused=unused, last=last_round)
        self._sql.run("DELETE FROM walks WHERE id NOT IN (SELECT walk FROM occasions)")

    def try_writing(self, size: int) -> None:
        """Write so many bytes, and leave nothing."""
        row = self._sql.insert_numbered("walks", walk=token_hex(size // 2))
        self._sql.run("DELETE FROM walks WHERE id = :row", row=row)

    def _once(self, table: str, digest: bytes, **values: object) -> int:
        """Return the number of the row with this digest, which is added if there is none."""
        found = self._sql.value(f"SELECT id FROM {table} WHERE digest = :digest", digest=digest)
        return found or self._sql.insert_numbered(table, digest=digest, **values)


def _digest(walk_number: int, text: str) -> bytes:
    return sha256(f"{walk_number} {text}".encode()).digest()


def packed(transcript: Transcript) -> list[bytes]:
    """Pack a transcript row after row, so that the bytes of single rows can be joined into a transcript again."""
    arrays = transcript.opinions, transcript.unheld, transcript.beliefs
    return [array.transpose(-1, *range(array.ndim - 1)).tobytes() for array in arrays]


def unpacked(context: RoundContext, blobs: Sequence[bytes], rows: int) -> Transcript:
    agents = len(context.roster)
    layouts = ("<f4", (-1 if agents else 1, agents)), ("?", (agents,)), ("<f4", (-1, 2, 2))
    opinions, unheld, beliefs = (
        np.moveaxis(np.frombuffer(blob, dtype).reshape(rows, *shape), 0, -1)
        for blob, (dtype, shape) in zip(blobs, layouts, strict=True)
    )
    return Transcript(context, opinions, unheld, beliefs)
