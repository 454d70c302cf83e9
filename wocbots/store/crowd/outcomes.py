"""Stored outcomes. Each holds a copy of its row's transcript, so that reweighting reads no rounds."""

import json
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from sqlite3 import Connection
from typing import Any

import numpy as np

from wocbots.crowd.answers import Outcome
from wocbots.crowd.rules.outcomes import Reported
from wocbots.data.arrays import Ints
from wocbots.store.crowd.contexts import Contexts, packed, unpacked
from wocbots.store.crowd.decisions import StoredRound
from wocbots.store.crowd.questions import QuestionTable
from wocbots.store.sqlite.format import within_range
from wocbots.store.sqlite.steady_clock import is_before_cutoff

ADDED, CORRECTED = 1, 2  # since the last reweighting, in the column `unweighed`

_UNWEIGHED = "unweighed > 0 AND +question = ?"  # + keeps it on the smaller index
_GIVEN = "(SELECT value FROM json_each(?))"
_COLUMNS = "occasion, release, id, number, coalesce(decision, 0), label, exposure, opinions, unheld, beliefs"


class Outcomes(QuestionTable):
    """A question's outcomes. Those that are found by number, and those to be erased, may be of any question."""

    def __init__(self, connection: Connection, contexts: Contexts, question: str = "") -> None:
        super().__init__(connection, question)
        self._contexts = contexts

    def count(self) -> int:
        return self._value("SELECT count(*) FROM outcomes WHERE question = ?", self._question)

    def count_of_all_questions(self) -> int:
        return self._value("SELECT count(*) FROM outcomes")

    def labels_of(self, decisions: Iterable[int]) -> dict[int, float]:
        query = f"SELECT decision, label FROM outcomes WHERE decision IN {_GIVEN}"
        return dict(self._connection.execute(query, [json.dumps(list(decisions))]))

    def of_decisions(self, decisions: Iterable[int]) -> list[Reported]:
        return self._select(f"WHERE decision IN {_GIVEN}", json.dumps(list(decisions)))

    def latest_for(
        self, ids: Collection[str], counts: Callable[[str, int], bool] = lambda row_id, release: True
    ) -> list[Reported]:
        """Return, for each id, the outcome of its latest decision that has one, in a release that `counts`."""
        question = self._question
        latest = [
            next((number for number, release in self._of_id(each, question) if counts(each, release)), 0)
            for each in ids
        ]
        return self._select(f"WHERE number IN {_GIVEN}", json.dumps(latest))

    def newest(self, most: int) -> list[Reported]:
        return self._select(
            "WHERE question = ? ORDER BY number DESC LIMIT ?", self._question, most, by_release=False
        )

    def newest_weighed(self, most: int) -> list[Reported]:
        clauses = "WHERE question = ? AND NOT unweighed ORDER BY number DESC LIMIT ?"
        return self._select(clauses, self._question, most, by_release=False)

    def unreported_around(self, decisions: Ints) -> int:
        """Count the decisions with no outcome, in the rounds from the first of these decisions to the last.

        Those that a retention has deleted count too, since nothing shows that they had one.
        """
        if not decisions.all():
            return sys.maxsize
        query = "SELECT first_decision, rows FROM rounds WHERE first_decision <= ? ORDER BY first_decision DESC LIMIT 1"
        (first, _), (start, rows) = (
            self._connection.execute(query, [int(each)]).fetchone() or (1, int(each))
            for each in (decisions.min(), decisions.max())
        )
        end = max(start + rows, int(decisions.max()) + 1)
        query = """SELECT coalesce(sum(rows), 0) + (
                SELECT count(*) FROM outcomes WHERE decision >= ?1 AND decision < ?2 AND +question = ?3
            ) FROM rounds WHERE first_decision >= ?1 AND first_decision < ?2
            AND question IN (SELECT number FROM questions WHERE number != ?3)"""
        return end - first - self._value(query, first, end, self._question)  # reported, or of other questions

    def unweighed(self, kind: int) -> list[Reported]:
        return self._select(f"WHERE {_UNWEIGHED} AND unweighed = ? ORDER BY number", self._question, kind)

    def add(self, outcomes: Iterable[tuple[StoredRound, int, Outcome]], by: str) -> None:
        """Store outcomes, each given as a stored round, a row of it, and that row's outcome.

        All that wait for a reweighting are kept in the order of their decisions. In the order of a file that is
        sorted by label, the newest outcomes would all have one label.
        """
        query = f"SELECT count(*) FROM outcomes WHERE {_UNWEIGHED} AND unweighed = {ADDED}"
        waiting = self._value(query, question := self._question)
        outcomes = sorted(outcomes, key=lambda each: each[0].decisions[each[1]])
        self._connection.executemany(
            f"INSERT INTO outcomes VALUES (NULL, ?, ?, datetime('now'), ?, {ADDED}, ?, ?, ?, ?, ?, ?, ?, {question:d})",
            (
                (
                    *(
                        stored.ids[row],
                        int(stored.decisions[row]),
                        by,
                        stored.crowd.version,
                        stored.context_number,
                    ),
                    *packed(stored.transcript.take(slice(row, row + 1))),
                    *outcome,
                )
                for stored, row, outcome in outcomes
            ),
        )
        if waiting and outcomes:
            self._connection.execute(
                f"""UPDATE outcomes SET number = ranked.new FROM (
                    SELECT number AS old, max(number) OVER () + row_number() OVER (ORDER BY decision) AS new
                    FROM outcomes WHERE {_UNWEIGHED} AND unweighed = {ADDED}
                ) AS ranked WHERE number = ranked.old""",
                [question],
            )

    def correct(self, outcomes: Mapping[int, Outcome], by: str, has_two_labels: bool) -> None:
        """Replace outcomes, by number. With two labels, two corrections that no reweighting has seen cancel out."""
        twice = 0 if has_two_labels else CORRECTED
        self._connection.executemany(
            f"""UPDATE outcomes SET label = ?, exposure = ?, reported_at = datetime('now'), reported_by = ?,
            unweighed = CASE unweighed WHEN 0 THEN {CORRECTED} WHEN {CORRECTED} THEN {twice} ELSE unweighed END
            WHERE number = ?""",
            ((*outcome, by, number) for number, outcome in outcomes.items()),
        )

    def ids_by_number(self, ids: Collection[str]) -> dict[int, str]:
        """Return the id of every outcome of these ids, by the outcome's number."""
        return {number: each for each in ids for number, _ in self._of_id(each)}

    def due(self, cutoff: str, newest: int | None, most: int) -> list[int]:
        """Return outcomes that are older than `cutoff`, or that have been counted and are not among the `newest`."""
        values = {"cutoff": cutoff, "newest": within_range(newest or 0), "most": most}
        limits = [is_before_cutoff("reported_at")]
        if newest:
            limits.append(
                "NOT unweighed AND number <= (SELECT number FROM outcomes ORDER BY number DESC LIMIT 1 OFFSET :newest)"
            )
        query = "SELECT number FROM outcomes WHERE {} LIMIT :most"
        found = {row[0] for each in limits for row in self._connection.execute(query.format(each), values)}
        return sorted(found)[:most]

    def erase(self, numbers: Collection[int]) -> None:
        self._connection.execute(
            f"DELETE FROM outcomes WHERE number IN {_GIVEN}", [json.dumps(list(numbers))]
        )

    def unweighed_reporters(self) -> list[str]:
        query = f"SELECT DISTINCT reported_by FROM outcomes WHERE {_UNWEIGHED}"
        return sorted(self._values(query, self._question))

    def mark_weighed(self) -> None:
        self._connection.execute(f"UPDATE outcomes SET unweighed = 0 WHERE {_UNWEIGHED}", [self._question])

    def _of_id(self, row_id: str, question: int | None = None) -> list[tuple[int, int]]:
        """Return its outcomes' numbers and releases, latest first. JSON would cut the id short at a NUL."""
        query = """SELECT number, release FROM outcomes WHERE id = ? AND question = coalesce(?, question)
            ORDER BY decision DESC, number DESC"""
        return self._connection.execute(query, [row_id, question]).fetchall()

    def _select(self, clauses: str, *values: object, by_release: bool = True) -> list[Reported]:
        groups = defaultdict(list)
        for context, release, *row in self._connection.execute(
            f"SELECT {_COLUMNS} FROM outcomes {clauses}", values
        ):
            groups[context, release if by_release else 0].append(row)
        return [self._reported(*key, rows) for key, rows in groups.items()]

    def _reported(self, context: int, release: int, rows: Sequence[Sequence[Any]]) -> Reported:
        ids, numbers, decisions, labels, exposures, *blobs = zip(*rows, strict=True)
        transcript = unpacked(self._contexts.get(context), [b"".join(each) for each in blobs], len(rows))
        return Reported(
            release,
            transcript,
            list(ids),
            np.array(numbers),
            np.array(decisions),
            np.array(labels),
            np.array(exposures),
        )
