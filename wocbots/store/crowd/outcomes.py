"""Stored outcomes. Each holds a copy of its row's transcript, so that reweighting reads no rounds."""

import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from wocbots.crowd.answers import Outcome
from wocbots.crowd.rules.outcomes import Reported
from wocbots.data.arrays import Ints
from wocbots.store.crowd.contexts import Contexts, packed, unpacked
from wocbots.store.crowd.decisions import StoredRound
from wocbots.store.crowd.questions import QuestionTable
from wocbots.store.sql import Row, Sql, within_range
from wocbots.store.steady_clock import is_before_cutoff, stamp

# An outcome that was added or corrected since the last reweighting has, in the column `unweighed`, this much more than
# its question has in `weighed`. So a reweighting marks all of them by raising that one number.
ADDED, CORRECTED = 1, 2

_STAMPED = "unweighed > 0 AND unweighed = :stamp AND +question = :question"  # + keeps it on the smaller index
_IS_WEIGHED = "+unweighed <= (SELECT weighed FROM questions WHERE questions.number = outcomes.question)"
_COLUMNS = "occasion, release, id, number, coalesce(decision, 0), label, exposure, opinions, unheld, beliefs"
_COPIED = "id", "decision", "release", "occasion", "opinions", "unheld", "beliefs"  # from the decision
_WRITTEN = "number", *_COPIED, *Outcome._fields, "reported_at", "reported_by", "unweighed", "question"


class Outcomes(QuestionTable):
    """A question's outcomes. Those that are found by number, and those to be erased, may be of any question."""

    def __init__(self, sql: Sql, contexts: Contexts, question: str = "") -> None:
        super().__init__(sql, question)
        self._contexts = contexts

    def count(self) -> int:
        return self._sql.value(
            "SELECT count(*) FROM outcomes WHERE question = :question", question=self._question
        )

    def count_of_all_questions(self) -> int:
        return self._sql.value("SELECT count(*) FROM outcomes")

    def labels_of(self, decisions: Iterable[int]) -> dict[int, float]:
        query = "SELECT decision, label FROM outcomes WHERE decision IN :decisions"
        return dict(self._sql.rows(query, decisions=map(within_range, decisions)))

    def release_of(self, number: int) -> int:
        """Return the release that made the decision of the outcome with this number."""
        return self._sql.value("SELECT release FROM outcomes WHERE number = :number", number=number)

    def of_decisions(self, decisions: Iterable[int]) -> list[Reported]:
        return self._select(
            "decision IN :decisions ORDER BY decision", decisions=map(within_range, decisions)
        )

    def latest_for(
        self, ids: Collection[str], counts: Callable[[str, int], bool] = lambda row_id, release: True
    ) -> list[Reported]:
        """Return, for each id, the outcome of its latest decision that has one, in a release that `counts`."""
        query = """SELECT id, number, release FROM outcomes WHERE id IN :ids AND +question = :question
            ORDER BY coalesce(decision, 0) DESC, number DESC"""
        latest: dict[str, int] = {}
        for each, number, release in self._sql.rows(query, ids=ids, question=self._question):
            if each not in latest and counts(each, release):
                latest[each] = number
        return self._select("number IN :numbers ORDER BY number", numbers=latest.values())

    def newest(self, most: int) -> list[Reported]:
        clauses = "question = :question ORDER BY number DESC LIMIT :most"
        return self._select(clauses, by_release=False, question=self._question, most=most)

    def newest_weighed(self, most: int) -> list[Reported]:
        clauses = f"question = :question AND {_IS_WEIGHED} ORDER BY number DESC LIMIT :most"
        return self._select(clauses, by_release=False, question=self._question, most=most)

    def unreported_around(self, decisions: Ints) -> int:
        """Count the decisions with no outcome, in the rounds from the first of these decisions to the last.

        Those that a retention has deleted count too, since nothing shows that they had one.
        """
        if not decisions.all():
            return sys.maxsize
        query = """SELECT first_decision, rows FROM rounds WHERE first_decision <= :last
            ORDER BY first_decision DESC LIMIT 1"""
        (first, _), (start, rows) = (
            self._sql.row(query, last=int(each)) or (1, int(each))
            for each in (decisions.min(), decisions.max())
        )
        end = max(start + rows, int(decisions.max()) + 1)
        query = """SELECT coalesce(sum(rows), 0) + (
                SELECT count(*) FROM outcomes WHERE decision >= :first AND decision < :end AND +question = :question
            ) FROM rounds WHERE first_decision >= :first AND first_decision < :end
            AND question IN (SELECT number FROM questions WHERE number != :question)"""
        others = self._sql.value(query, first=first, end=end, question=self._question)
        return end - first - others  # which are reported, or of other questions

    def unweighed(self, kind: int) -> list[Reported]:
        return self._select(f"{_STAMPED} ORDER BY number", **self._stamped(kind))

    def add(self, outcomes: Sequence[tuple[StoredRound, int, Outcome]], by: str) -> None:
        """Store outcomes in this order, each given as a stored round, a row of it, and that row's outcome."""
        report = stamp(self._sql), by, self._weighed + ADDED, self._question
        numbered = enumerate(_copied(outcomes), self._next_number())
        self._sql.insert_many("outcomes", _WRITTEN, ((number, *row, *report) for number, row in numbered))

    def out_of_order(self) -> list[int]:
        """Return the outcomes to `move_to_end`, so that all that wait for a reweighting follow their decisions' order.

        In the order of a file that is sorted by label, the newest outcomes would all have one label.
        """
        query = f"""SELECT number FROM outcomes WHERE {_STAMPED} AND +decision >= (
                SELECT min(decision) FROM (
                    SELECT decision, max(decision) OVER (ORDER BY number) AS highest FROM outcomes WHERE {_STAMPED}
                ) AS waiting WHERE decision < highest
            ) ORDER BY +decision"""
        return self._sql.column(query, **self._stamped(ADDED))

    def move_to_end(self, numbers: Sequence[int]) -> None:
        moves = ({"old": old, "new": new} for new, old in enumerate(numbers, self._next_number()))
        self._sql.run_each("UPDATE outcomes SET number = :new WHERE number = :old", moves)

    def correct(self, outcomes: Mapping[int, Outcome], by: str, has_two_labels: bool) -> None:
        """Replace outcomes, by number. With two labels, two corrections that no reweighting has seen cancel out."""
        added, corrected = self._weighed + ADDED, self._weighed + CORRECTED
        twice = 0 if has_two_labels else corrected
        query = f"""UPDATE outcomes SET label = :label, exposure = :exposure, reported_at = :at, reported_by = :by,
            unweighed = CASE unweighed WHEN {added} THEN {added} WHEN {corrected} THEN {twice} ELSE {corrected} END
            WHERE number = :number"""
        report = {"at": stamp(self._sql), "by": by}
        self._sql.run_each(
            query, ({"number": number, **each._asdict(), **report} for number, each in outcomes.items())
        )

    def ids_by_number(self, ids: Collection[str]) -> dict[int, str]:
        """Return the id of every outcome of these ids, by the outcome's number."""
        return dict(self._sql.rows("SELECT number, id FROM outcomes WHERE id IN :ids", ids=ids))

    def due(self, cutoff: str, newest: int | None, most: int) -> list[int]:
        """Return outcomes that are older than `cutoff`, or that have been counted and are not among the `newest`."""
        values = {"cutoff": cutoff, "newest": within_range(newest or 0), "most": most}
        limits = [is_before_cutoff("reported_at")]
        if newest:
            last = "(SELECT number FROM outcomes ORDER BY number DESC LIMIT 1 OFFSET :newest)"
            limits.append(f"{_IS_WEIGHED} AND number <= {last}")
        query = "SELECT number FROM outcomes WHERE {} LIMIT :most"
        found = {number for each in limits for number in self._sql.column(query.format(each), **values)}
        return sorted(found)[:most]

    def erase(self, numbers: Collection[int]) -> None:
        self._sql.run("DELETE FROM outcomes WHERE number IN :numbers", numbers=numbers)

    def count_unweighed(self) -> int:
        query = """SELECT count(*) FROM outcomes WHERE unweighed > 0 AND +question = :question
            AND unweighed > (SELECT weighed FROM questions WHERE number = :question)"""
        return self._sql.value(query, question=self._question)

    def unweighed_reporters(self) -> list[str]:
        query = f"SELECT DISTINCT reported_by FROM outcomes WHERE {_STAMPED}"
        return sorted(
            {by for kind in (ADDED, CORRECTED) for by in self._sql.column(query, **self._stamped(kind))}
        )

    def mark_weighed(self) -> None:
        query = f"""UPDATE questions SET weighed = (SELECT max(weighed) FROM questions) + {CORRECTED}
            WHERE number = :question"""  # above every question's, so that the index keeps their outcomes apart
        self._sql.run(query, question=self._question)

    @property
    def _weighed(self) -> int:
        query = "SELECT weighed FROM questions WHERE number = :number"
        return self._sql.value(query, number=self._question) or 0

    def _stamped(self, kind: int) -> dict[str, Any]:
        return {"stamp": self._weighed + kind, "question": self._question}

    def _next_number(self) -> int:
        return self._sql.value("SELECT coalesce(max(number), 0) + 1 FROM outcomes")

    def _select(self, clauses: str, by_release: bool = True, **values: object) -> list[Reported]:
        groups = defaultdict(list)
        for row in self._sql.rows(f"SELECT {_COLUMNS} FROM outcomes WHERE {clauses}", **values):
            groups[row[0], row[1] if by_release else 0].append(row)
        return [self._reported(*key, rows) for key, rows in groups.items()]

    def _reported(self, context: int, release: int, rows: Sequence[Row]) -> Reported:
        _, _, ids, numbers, decisions, labels, exposures, *blobs = zip(*rows, strict=True)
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


def _copied(outcomes: Iterable[tuple[StoredRound, int, Outcome]]) -> Iterator[tuple[object, ...]]:
    """Yield each outcome after what it keeps of its decision. The rows of one round are packed together."""
    for _, group in groupby(outcomes, lambda each: id(each[0])):
        (stored, *_), rows, given = zip(*group, strict=True)
        blobs = packed(stored.transcript.take(np.array(rows)))
        sizes, decisions = [len(each) // len(rows) for each in blobs], stored.decisions[list(rows)].tolist()
        for place, row in enumerate(rows):
            own = (blob[place * size : (place + 1) * size] for blob, size in zip(blobs, sizes, strict=True))
            decision = stored.ids[row], decisions[place], stored.crowd.version, stored.context_number
            yield *decision, *own, *given[place]
