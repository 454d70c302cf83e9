"""Finding decisions by their rows' ids.

Indexing a big round takes longer than deciding it, so that is put off. Until then, look-ups read its ids.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np

from wocbots.store.crowd.questions import QuestionTable

MOST_ROWS_AT_ONCE = 1000  # a bigger round joins the backlog

Entry = tuple[str, int, bool]  # an id, a decision on it, and whether that has a verdict


class IdIndex(QuestionTable):
    def add(
        self, round_number: int, question: int, first: int, ids: Sequence[str], probability: bytes
    ) -> None:
        if len(ids) > MOST_ROWS_AT_ONCE:
            self._connection.execute("INSERT INTO unindexed VALUES (?)", [round_number])
        else:
            self._insert(question, _entries(first, ids, probability))

    def remove(self, entries: Iterable[tuple[str, int]]) -> None:
        self._connection.executemany(
            "DELETE FROM decision_ids WHERE id = ? AND decision = ?", sorted(entries)
        )

    def remove_round(self, round_number: int) -> None:
        self._connection.execute("DELETE FROM unindexed WHERE round = ?", [round_number])

    def backlog(self) -> int:
        return self._value("SELECT count(*) FROM unindexed")

    def catch_up(self, rounds: int = -1) -> None:
        """Index so many rounds of the backlog, or all."""
        for number, question, entries in self._unindexed(rounds):
            self._insert(question, entries)
            self.remove_round(number)

    def decisions_on(
        self, ids: Collection[str], most: int = -1, with_verdict: bool = False, before: int = 2**62
    ) -> dict[str, list[int]]:
        """Return the numbers of the question's newest decisions on each id that has any, newest first."""
        return self._find(ids, self._question, most, with_verdict, before)

    def of_all_questions(self, ids: Collection[str]) -> dict[str, list[int]]:
        return self._find(ids, None, -1, False, 2**62)

    def _find(
        self, ids: Collection[str], question: int | None, most: int, with_verdict: bool, before: int
    ) -> dict[str, list[int]]:
        wanted = set(ids) - {""}
        found: dict[str, list[int]] = defaultdict(list)
        query = """SELECT decision FROM decision_ids WHERE id = ? AND decided >= ? AND decision < ?
            AND question = coalesce(?, question) ORDER BY decision DESC LIMIT ?"""
        for each in wanted:
            found[each] += self._values(query, each, with_verdict, before, question, most)
        for *_, entries in self._unindexed(-1, question):
            for each, number, decided in entries:
                if each in wanted and decided >= with_verdict and number < before:
                    found[each].append(number)
        return {
            each: sorted(numbers, reverse=True)[: most if most > 0 else None]
            for each, numbers in found.items()
            if numbers
        }

    def _insert(self, question: int, entries: Iterator[Entry]) -> None:
        self._connection.executemany(
            f"INSERT INTO decision_ids VALUES (?, ?, ?, {question:d})", sorted(entries)
        )

    def _unindexed(self, most: int, only: int | None = None) -> Iterator[tuple[int, int, Iterator[Entry]]]:
        """Yield the number, question and entries of each round of the backlog, or of those of `only` one question."""
        query = "SELECT question, first_decision, ids, probability FROM rounds WHERE id = ?"
        for number in self._values("SELECT round FROM unindexed LIMIT ?", most):
            question, first, ids, probability = self._connection.execute(query, [number]).fetchone()
            if only in (None, question):
                yield number, question, _entries(first, json.loads(ids), probability)


def _entries(first: int, ids: Sequence[str], probability: bytes) -> Iterator[Entry]:
    decided = (~np.isnan(np.frombuffer(probability).reshape(len(ids) or 1, -1)[:, 0])).tolist()
    return ((each, first + row, decided[row]) for row, each in enumerate(ids) if each)
