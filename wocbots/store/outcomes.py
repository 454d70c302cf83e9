"""Stored outcomes. Each holds a copy of its row's transcript, so that it outlasts the round."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
from sqlite_utils import Database

from wocbots.crowd.outcomes import Reported
from wocbots.store.history import History, StoredRound, packed, unpacked

_GIVEN = "(SELECT value FROM json_each(?))"
_COLUMNS = "occasion, id, number, positive, opinions, unheld, beliefs"


class Outcomes:
    """The caller holds the transaction."""

    def __init__(self, database: Database, history: History) -> None:
        self._database = database
        self._history = history

    def count(self) -> int:
        return self._database.table("outcomes").count

    def labels_in(self, round_number: int) -> dict[str, bool]:
        query = "SELECT id, positive FROM outcomes WHERE round = ?"
        return {each: bool(positive) for each, positive in self._database.execute(query, [round_number])}

    def latest_for(self, ids: Collection[str]) -> list[Reported]:
        latest = f"SELECT max(number) FROM outcomes WHERE id IN {_GIVEN} GROUP BY id"
        query = f"SELECT {_COLUMNS} FROM outcomes WHERE number IN ({latest})"
        return self._reported(self._database.execute(query, [json.dumps(list(ids))]))

    def add(self, outcomes: Iterable[tuple[StoredRound, int, bool]], keep: int) -> list[Reported]:
        """Each is a stored round, a row of it, and that row's label."""
        (last,) = self._database.execute("SELECT coalesce(max(number), 0) FROM outcomes").fetchone()
        self._database.conn.executemany(
            "INSERT INTO outcomes VALUES (NULL, ?, ?, ?, datetime('now'), ?, ?, ?, ?)",
            (
                (
                    stored.ids[row],
                    stored.number,
                    label,
                    stored.context_number,
                    *packed(stored.transcript.take(slice(row, row + 1))),
                )
                for stored, row, label in outcomes
            ),
        )
        added = self._reported(
            self._database.execute(f"SELECT {_COLUMNS} FROM outcomes WHERE number > ?", [last])
        )
        self._database.execute(
            "DELETE FROM outcomes WHERE number <= (SELECT max(number) FROM outcomes) - ?", [keep]
        )
        return added

    def reverse(self, numbers: Collection[int]) -> list[Reported]:
        """Give these outcomes the other label. Returns them as corrected."""
        update = f"UPDATE outcomes SET positive = NOT positive WHERE number IN {_GIVEN} RETURNING {_COLUMNS}"
        return self._reported(self._database.conn.execute(update, [json.dumps(list(numbers))]))

    def newest(self, most: int) -> list[Reported]:
        query = f"SELECT {_COLUMNS} FROM outcomes ORDER BY number DESC LIMIT ?"
        return self._reported(self._database.execute(query, [most]))

    def _reported(self, rows: Iterable[tuple[Any, ...]]) -> list[Reported]:
        groups = defaultdict(list)
        for context_number, *row in rows:
            groups[context_number].append(row)
        reported = []
        for number, group in groups.items():
            crowd, context = self._history.context(number)
            ids, numbers, labels, *blobs = zip(*group, strict=True)
            transcript = unpacked(crowd, context, [b"".join(each) for each in blobs], len(group))
            reported.append(Reported(crowd, transcript, list(ids), np.array(numbers), np.array(labels, bool)))
        return reported
