"""Stored outcomes. Each holds a copy of its row's transcript, so that it outlasts the round."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlite_utils import Database

from wocbots.arrays import Bools, Ints
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.transcript import Transcript
from wocbots.store.history import History, Round, packed, unpacked

_AMONG = "id IN (SELECT value FROM json_each(?))"
_COLUMNS = "occasion, number, positive, opinions, unheld, beliefs"


@dataclass(frozen=True)
class Reported:
    """Outcomes of one occasion, with the crowd as it was then."""

    crowd: Crowd
    transcript: Transcript
    numbers: Ints  # the order in which they were reported
    labels: Bools


class Outcomes:
    """An id has one outcome for each training of the crowd. The caller holds the transaction."""

    def __init__(self, database: Database, history: History) -> None:
        self._database = database
        self._history = history

    def count(self) -> int:
        return self._database.table("outcomes").count

    def labels_of(self, ids: Collection[str]) -> dict[str, bool]:
        query = f"SELECT id, positive FROM outcomes WHERE {_AMONG}"
        return {
            each: bool(positive) for each, positive in self._database.execute(query, [json.dumps(list(ids))])
        }

    def add(self, rounds: Iterable[Round], labels: Mapping[str, bool], keep: int) -> list[Reported]:
        """Attach outcomes to these verdicts. Returns those that were not there already."""
        (last,) = self._database.execute("SELECT coalesce(max(number), 0) FROM outcomes").fetchone()
        for each in rounds:
            self._database.conn.executemany(
                "INSERT OR IGNORE INTO outcomes VALUES (NULL, ?, ?, ?, datetime('now'), ?, ?, ?, ?)",
                (
                    (
                        name,
                        each.crowd.training,
                        labels[name],
                        each.occasion,
                        *packed(each.transcript.take(slice(row, row + 1))),
                    )
                    for row, name in enumerate(each.ids)
                ),
            )
        added = self._reported(
            self._database.execute(f"SELECT {_COLUMNS} FROM outcomes WHERE number > ?", [last])
        )
        self._database.execute(
            "DELETE FROM outcomes WHERE number <= (SELECT max(number) FROM outcomes) - ?", [keep]
        )
        return added

    def reverse(self, ids: Collection[str]) -> list[Reported]:
        """Give these ids the other label. Returns their outcomes as corrected."""
        update = f"UPDATE outcomes SET positive = NOT positive WHERE {_AMONG} RETURNING {_COLUMNS}"
        return self._reported(self._database.conn.execute(update, [json.dumps(list(ids))]))

    def newest(self, most: int) -> list[Reported]:
        query = f"SELECT {_COLUMNS} FROM outcomes ORDER BY number DESC LIMIT ?"
        return self._reported(self._database.execute(query, [most]))

    def _reported(self, rows: Iterable[tuple[Any, ...]]) -> list[Reported]:
        groups = defaultdict(list)
        for occasion, *row in rows:
            groups[occasion].append(row)
        reported = []
        for number, group in groups.items():
            crowd, occasion = self._history.occasion(number)
            numbers, labels, *blobs = zip(*group, strict=True)
            transcript = unpacked(crowd, occasion, [b"".join(each) for each in blobs], len(group))
            reported.append(Reported(crowd, transcript, np.array(numbers), np.array(labels, bool)))
        return reported
