"""A copy of what monitoring reads of each decision, packed so that reading costs the same however it was asked.

A web service makes a round of every row, and a million rounds take seconds to read. So the rounds are copied, oldest
first, in blocks. A block is named by the first decision of its last round, and has a row for each `Group` in it.
Readers work out the newer rounds' part in the same way. Erasure, which alone changes a round, changes its block too.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from wocbots.data.arrays import Bools, Ints
from wocbots.data.ids.digests import digests
from wocbots.store.crowd.releases import Releases
from wocbots.store.crowd.table import Table
from wocbots.store.sql import Row, Sql

DECISIONS_A_BLOCK = 2000  # at least

Records = np.ndarray[Any, np.dtype[np.void]]

# Of a lone row's opinions only the first are read: four bytes for each agent, which has one byte in `unheld`.
# A round may have had no agent, and SQLite's `substr` of an empty blob is NULL.
_ROUNDS = """SELECT question, occasion, substr(held_at, 1, 7), length(unheld) / rows, release, rows, first_decision,
        threshold, ids, probability,
        CASE WHEN rows = 1 AND length(unheld) > 0 THEN substr(opinions, 1, 4 * length(unheld)) ELSE opinions END,
        times, exposures
    FROM rounds WHERE first_decision > :after ORDER BY first_decision"""
_LAST_BLOCK = "SELECT coalesce(max(block), 0) FROM decision_columns"


class Group(NamedTuple):
    """What some decisions have in common."""

    question: int
    month: str  # as of which they were asked, or else in which they were made
    release: int  # the first that had their agents
    occasion: int
    figures: int  # of each decision
    agents: int

    @property
    def record(self) -> np.dtype[np.void]:
        """The layout of one decision. `case` stands for its id and date, and `blank` has a bit for each agent."""
        return np.dtype(
            [
                *((name, "<i8") for name in ("number", "release", "case")),
                *((name, "<f8") for name in ("threshold", "exposure")),
                ("figures", "<f8", (self.figures,)),
                ("blank", "u1", (-(-self.agents // 8),)),
            ]
        )


class Block(NamedTuple):
    number: int
    parts: list[tuple[Group, bytes]]


_GROUP = ", ".join(Group._fields)


class DecisionColumns(Table):
    def __init__(self, sql: Sql, releases: Releases) -> None:
        super().__init__(sql)
        self._releases = releases

    def read(self, question: int, since: str, until: str) -> Iterator[tuple[Group, Records]]:
        """Yield the decisions of the months from `since` to `until`, in groups."""
        query = f"""SELECT records, {_GROUP} FROM decision_columns
            WHERE question = :question AND month BETWEEN :since AND :until ORDER BY block, part"""
        stored = self._sql.stream(query, question=question, since=since, until=until)
        newer = (part for block in self._new_blocks() for part in block.parts)
        found = defaultdict(list)
        for group, records in chain(((Group(*group), records) for records, *group in stored), newer):
            if group.question == question and since <= group.month <= until:
                found[group].append(records)
        for group in list(found):
            yield group, np.frombuffer(b"".join(found.pop(group)), group.record)

    def is_block_due(self) -> bool:
        query = f"""SELECT coalesce(sum(rows), 0) FROM (
            SELECT rows FROM rounds WHERE first_decision > ({_LAST_BLOCK}) ORDER BY first_decision LIMIT :most
        ) AS newer"""
        return bool(self._sql.value(query, most=DECISIONS_A_BLOCK) >= DECISIONS_A_BLOCK)

    def next_block(self) -> Block | None:
        return next(self._new_blocks()) if self.is_block_due() else None

    def add(self, block: Block) -> bool:
        """Store a block, unless the database has gone back to before its last round. Return whether it did."""
        if not self._sql.row("SELECT 1 FROM rounds WHERE first_decision = :block", block=block.number):
            return False
        rows = [(block.number, place, *group, each) for place, (group, each) in enumerate(block.parts)]
        self._sql.insert_many("decision_columns", ("block", "part", *Group._fields, "records"), rows)
        return bool(rows)

    def erase(self, decisions: Mapping[int, Ints]) -> None:
        """Erase decisions, which are given by the first decision of their round."""
        by_block, block = defaultdict(list), 0
        for first in sorted(decisions):
            if first > block:
                query = "SELECT min(block) FROM decision_columns WHERE block >= :first"
                if not (block := self._sql.value(query, first=first)):
                    break
            by_block[block].append(decisions[first])
        for block, numbers in by_block.items():
            self._erase_from(block, np.concatenate(numbers))

    def _erase_from(self, block: int, numbers: Ints) -> None:
        query = f"SELECT part, records, {_GROUP} FROM decision_columns WHERE block = :block"
        for part, stored, *group in self._sql.rows(query, block=block):
            records = np.frombuffer(stored, Group(*group).record)
            kept, where = records[~np.isin(records["number"], numbers)], "block = :block AND part = :part"
            if not len(kept):
                self._sql.run(f"DELETE FROM decision_columns WHERE {where}", block=block, part=part)
            elif len(kept) < len(records):
                change = f"UPDATE decision_columns SET records = :kept WHERE {where}"
                self._sql.run(change, block=block, part=part, kept=kept.tobytes())

    def _new_blocks(self) -> Iterator[Block]:
        """Yield the blocks of the rounds that are in none yet. The last may be short."""
        firsts, rounds, rows = self._releases.firsts(), [], 0
        for row in self._sql.stream(_ROUNDS, after=self._sql.value(_LAST_BLOCK)):
            rounds.append(row)
            if (rows := rows + row[5]) >= DECISIONS_A_BLOCK:
                yield _block(rounds, firsts)
                rounds, rows = [], 0
        if rounds:
            yield _block(rounds, firsts)


def _block(rounds: Sequence[Row], firsts: Mapping[int, int]) -> Block:
    alike = defaultdict(list)
    for row in rounds:
        alike[firsts[row[4]], row[:4], row[5] == 1, row[11] is None, row[12] is None].append(row)
    parts = [part for (first, *_), rows in alike.items() for part in _packed(rows, first)]
    return Block(rounds[-1][6], parts)


def _packed(rounds: Sequence[Row], first_release: int) -> Iterator[tuple[Group, bytes]]:
    """Yield each month's decisions that are not erased, from rounds whose rows are all laid out alike."""
    question, occasion, month, agents = rounds[0][:4]
    releases, sizes, firsts, thresholds, ids, figures, opinions, times, exposures = [
        *zip(*rounds, strict=True)
    ][4:]
    counts, rows = np.array(sizes), sum(sizes)
    given = _joined(figures, "<f8").reshape(rows, -1)
    group = Group(question, month, first_release, occasion, given.shape[1], agents)
    records = np.zeros(rows, group.record)
    records["number"] = np.arange(rows) + np.repeat(np.array(firsts) - (counts.cumsum() - counts), counts)
    records["release"], records["threshold"] = np.repeat(releases, counts), np.repeat(thresholds, counts)
    records["case"], kept = _cases(ids, sizes, records["number"])
    records["exposure"] = 1 if exposures[0] is None else _joined(exposures, "<f8")
    records["figures"] = given
    records["blank"] = np.packbits(np.isnan(_joined(opinions, "<f4").reshape(rows, -1)[:, :agents]), axis=1)
    months = np.full(rows, month, "datetime64[M]")
    if times[0] is not None:
        records["case"] += _joined(times, "<i8")
        months = np.floor(_joined(times, "<f8")).astype("datetime64[D]").astype("datetime64[M]")
    for each in np.unique(months[kept]):
        yield group._replace(month=str(each)), records[kept & (months == each)].tobytes()


def _joined(blobs: Iterable[bytes], kind: str) -> np.ndarray[Any, Any]:
    return np.frombuffer(b"".join(blobs), kind)


def _cases(texts: Sequence[str], sizes: Sequence[int], numbers: Ints) -> tuple[Ints, Bools]:
    """Return a digest of each row's id, or the row's number if it has none, and which rows are not erased."""
    lists = (text[1:-1] or ",".join(['""'] * rows) for text, rows in zip(texts, sizes, strict=True))
    ids = json.loads(f"[{','.join(lists)}]")
    found = digests(each or "" for each in ids)
    return np.where(found == digests([""]), numbers, found), np.array([each is not None for each in ids])
