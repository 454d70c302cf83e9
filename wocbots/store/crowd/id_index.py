"""Finding decisions by their rows' ids.

Indexing a big round takes longer than deciding it, so that is put off. Until then, look-ups read its ids.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np

from wocbots.store.crowd.questions import QuestionTable
from wocbots.store.sql import ALL

MOST_ROWS_AT_ONCE = 1000  # a bigger round joins the backlog

Entry = tuple[str, int, bool]  # an id, a decision on it, and whether that has a verdict


class IdIndex(QuestionTable):
    def add(self, rounds: Iterable[tuple[int, int, int, Sequence[str], bytes]]) -> None:
        """Index new rounds. Each has its number, its question, its first decision, its ids and their probabilities."""
        by_question: dict[int, list[Entry]] = defaultdict(list)
        for number, question, first, ids, probability in rounds:
            if len(ids) > MOST_ROWS_AT_ONCE:
                self._sql.insert("unindexed", round=number)
            else:
                by_question[question] += _entries(first, ids, probability)
        for question, entries in by_question.items():
            self.insert(question, sorted(entries))

    def remove(self, entries: Iterable[tuple[str, int]]) -> None:
        query = "DELETE FROM decision_ids WHERE id = :id AND decision = :number"
        self._sql.run_each(query, ({"id": each, "number": number} for each, number in sorted(entries)))

    def remove_round(self, round_number: int) -> None:
        self._sql.run("DELETE FROM unindexed WHERE round = :number", number=round_number)

    def backlog(self) -> int:
        return self._sql.value("SELECT count(*) FROM unindexed")

    def oldest_unindexed(self) -> tuple[int, int, list[Entry]] | None:
        """Return the number, question and sorted entries of the backlog's first round."""
        found = ((number, question, sorted(entries)) for number, question, entries in self._unindexed(1))
        return next(found, None)

    def insert(self, question: int, entries: Iterable[Entry]) -> None:
        """Add entries. Some may be there already, if the indexing of their round was cut short."""
        rows = ((*each, question) for each in entries)
        self._sql.insert_many("decision_ids", ("id", "decision", "decided", "question"), rows, "ignore")

    def decisions_on(
        self, ids: Collection[str], most: int = ALL, with_verdict: bool = False, before: int = ALL
    ) -> dict[str, list[int]]:
        """Return the numbers of the question's newest decisions on each id that has any, newest first."""
        return self._find(ids, self._question, most, with_verdict, before)

    def of_all_questions(self, ids: Collection[str]) -> dict[str, list[int]]:
        return self._find(ids, None, ALL, False, ALL)

    def _find(
        self, ids: Collection[str], question: int | None, most: int, with_verdict: bool, before: int
    ) -> dict[str, list[int]]:
        wanted = set(ids) - {""}
        found: dict[str, list[int]] = defaultdict(list)
        query = """SELECT id, decision FROM decision_ids WHERE id = :id AND decided >= :decided AND decision < :before
            AND question = coalesce(:question, question) ORDER BY decision DESC LIMIT :most"""
        terms = {"decided": with_verdict, "before": before, "question": question, "most": most}
        for rows in self._sql.rows_each(query, ({"id": each, **terms} for each in wanted)):
            for each, number in rows:
                found[each].append(number)
        for *_, entries in self._unindexed(ALL, question):
            for each, number, decided in entries:
                if each in wanted and decided >= with_verdict and number < before:
                    found[each].append(number)
        return {each: sorted(set(numbers), reverse=True)[:most] for each, numbers in found.items()}

    def _unindexed(self, most: int, only: int | None = None) -> Iterator[tuple[int, int, Iterator[Entry]]]:
        """Yield the number, question and entries of each round of the backlog, or of those of `only` one question."""
        query = "SELECT question, first_decision, ids, probability FROM rounds WHERE id = :number"
        for number in self._sql.column("SELECT round FROM unindexed ORDER BY round LIMIT :most", most=most):
            question, first, ids, probability = self._sql.row(query, number=number)
            if only in (None, question):
                yield number, question, _entries(first, json.loads(ids), probability)


def _entries(first: int, ids: Sequence[str], probability: bytes) -> Iterator[Entry]:
    decided = (~np.isnan(np.frombuffer(probability).reshape(len(ids) or 1, -1)[:, 0])).tolist()
    return ((each, first + row, decided[row]) for row, each in enumerate(ids) if each)
