"""Releases: each is a crowd with its trust, under a number, and never changes."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from sqlite3 import Connection

from cachetools import LRUCache

from wocbots.crowd import limits
from wocbots.crowd.answers import Promotion, Release
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.hearing import Hearing
from wocbots.crowd.pooling.trust import Trust
from wocbots.errors import NotFoundError
from wocbots.store.crowd.questions import Questions, QuestionTable
from wocbots.store.sqlite.format import within_range
from wocbots.store.stored_names import from_stored, to_stored

_REWEIGHTED = {
    "pool": ("base_rate", "weights", "missingness", "shift"),
    "last_stage": ("weight",),
}  # of a trust


class Releases(QuestionTable):
    """A question's releases. Those that differ only in their trust share a row of `crowds`."""

    def __init__(self, connection: Connection, question: str = "") -> None:
        super().__init__(connection, question)
        self._cache: LRUCache[tuple[str, int, int], Crowd] = LRUCache(3 * limits.QUESTIONS)

    def about(self, question: str) -> "Releases":
        releases = Releases(self._connection, question)
        releases._cache = self._cache
        return releases

    def live(self) -> Crowd | None:
        return self.get(number) if (number := self._live_number()) else None

    def all_live(self) -> list[Crowd]:
        """Return the live release of every question that has one."""
        return [live for name in Questions(self._connection).names() if (live := self.about(name).live())]

    def get(self, number: int) -> Crowd:
        """Return a release of any question, since they share one series of numbers."""
        query = "SELECT crowd, (SELECT count(*) FROM hearings) FROM trusts WHERE version = ?"
        if (found := self._connection.execute(query, [within_range(number)]).fetchone()) is None:
            raise NotFoundError(
                f"There is no release {number}. `wocbots releases` lists those that there are."
            )
        if (key := ("release", number, found[1])) not in self._cache:
            self._cache[key] = self._with_trust(self._agents(*found), number)
        return self._cache[key]

    def require_own(self, crowd: Crowd, what: str) -> None:
        """Raise unless the release answers this question. `what` begins the message."""
        if crowd.question != (own := self._name or Questions(self._connection).names()[0]):
            raise NotFoundError(f'{what} belongs to the question "{crowd.question}", and not to "{own}".')

    def newest_like(self, crowd: Crowd) -> Crowd:
        """Return the newest release of these same agents, which has seen the most outcomes."""
        return self.get(self._value("SELECT max(version) FROM trusts WHERE crowd = ?", self._row_of(crowd)))

    def first_like(self, crowd: Crowd) -> Crowd:
        """Return the first release of these same agents, which no outcome has reweighted."""
        return self.get(self._value("SELECT min(version) FROM trusts WHERE crowd = ?", self._row_of(crowd)))

    def newest_number(self) -> int:
        return self._value("SELECT coalesce(max(version), 0) FROM trusts WHERE question = ?", self._question)

    def numbers(self) -> list[int]:
        return self._values("SELECT version FROM trusts WHERE question = ? ORDER BY version", self._question)

    def add(self, crowd: Crowd, change: str, by: str) -> Crowd:
        """Store a crowd whose agents have changed. Returns it with its number and its question.

        A first question that is given no name takes the target's.
        """
        questions = Questions(self._connection)
        crowd = replace(crowd, question=self._name or next(iter(questions.names()), crowd.labels.target))
        text = json.dumps(to_stored(replace(crowd, hearings=())))
        row = self._connection.execute("INSERT INTO crowds (crowd) VALUES (?)", [text]).lastrowid
        stored = set(self._values("SELECT version FROM hearings"))
        for hearing in crowd.hearings:
            if hearing.version not in stored:
                self.add_hearing(hearing)
        return self._add_trust(crowd, row, change, by)

    def add_reweighted(self, crowd: Crowd, change: str, by: str) -> Crowd:
        """Store a release of which only the trust has changed. Returns it with its new number."""
        return self._add_trust(crowd, self._row_of(crowd), change, by)

    def add_hearing(self, hearing: Hearing) -> None:
        self._connection.execute(
            "INSERT INTO hearings VALUES (?, ?)", [hearing.version, json.dumps(to_stored(hearing))]
        )

    def promote(self, number: int, by: str) -> None:
        self._connection.execute(
            "INSERT INTO promotions SELECT NULL, version, datetime('now'), ?, question FROM trusts WHERE version = ?",
            [by, number],
        )

    def listed(self, after: int = 0, most: int = -1) -> list[Release]:
        """Return the releases after a number, oldest first."""
        query = """SELECT version, version = ?, saved_at, made_by, change, crowd FROM trusts
            WHERE question = ? AND version > ? ORDER BY version LIMIT ?"""
        rows = self._connection.execute(query, [self._live_number(), self._question, after, most]).fetchall()
        promotions = defaultdict(list)
        query = "SELECT release, promoted_at, promoted_by FROM promotions WHERE release BETWEEN ? AND ? ORDER BY id"
        for number, *promotion in self._connection.execute(query, [after + 1, rows[-1][0] if rows else 0]):
            promotions[number].append(Promotion(*promotion))
        query = """SELECT id, json_extract(crowd, '$.threshold', '$.labels.target', '$.labels.task') FROM crowds
            WHERE id IN (SELECT value FROM json_each(?))"""
        found = self._connection.execute(query, [json.dumps([row[-1] for row in rows])])
        terms = {crowd: json.loads(text) for crowd, text in found}
        return [
            Release(number, bool(live), at, by, change, tuple(promotions[number]), *terms[crowd])
            for number, live, at, by, change, crowd in rows
        ]

    def waiting(self) -> list[int]:
        """Return the releases that were never live, and that no later reweighting of their agents has overtaken."""
        query = """SELECT version FROM crowds
            CROSS JOIN trusts ON version = (SELECT max(version) FROM trusts WHERE crowd = crowds.id)
            WHERE question = ? AND NOT EXISTS (SELECT 1 FROM promotions WHERE release = version) ORDER BY version"""
        return self._values(query, self._question)

    def current(self) -> tuple[Release | None, list[int]]:
        """Return the live release, and the numbers of those that wait to be promoted."""
        live = self.live()
        return self.numbered([live.version])[0] if live else None, self.waiting()

    def numbered(self, numbers: Iterable[int]) -> list[Release]:
        return [each for number in numbers for each in self.listed(number - 1, 1) if each.release == number]

    def main_numbers(self) -> list[int]:
        """Return the numbers that matter most: the live release, those that wait, and the main changes."""
        live = self.live()
        return sorted({*self.main_changes(), *self.waiting(), *([live.version] if live else [])})

    def main_changes(self) -> list[int]:
        """Return the releases that changed the agents, and those that were gone back to."""
        query = """SELECT version FROM crowds
            CROSS JOIN trusts ON version = (SELECT min(version) FROM trusts WHERE crowd = crowds.id) WHERE question = ?1
            UNION SELECT release FROM promotions WHERE question = ?1 GROUP BY release HAVING count(*) > 1"""
        return self._values(query, self._question)

    def clear_cache(self) -> None:
        self._cache.clear()

    def _live_number(self) -> int | None:
        query = "SELECT (SELECT release FROM promotions WHERE question = ? ORDER BY id DESC LIMIT 1)"
        return self._value(query, self._question)

    def _row_of(self, crowd: Crowd) -> int:
        return self._value("SELECT crowd FROM trusts WHERE version = ?", crowd.version)

    def _add_trust(self, crowd: Crowd, row: int | None, change: str, by: str) -> Crowd:
        """Store a release's trust. Of its pool and last stage, only the fields that outcomes change are stored."""
        trust = to_stored(crowd.trust)
        for part, names in _REWEIGHTED.items():
            trust[part] = trust[part] and {name: trust[part][name] for name in names}
        insert = "INSERT INTO trusts VALUES (NULL, ?, datetime('now'), ?, ?, ?, ?)"
        values = row, json.dumps(trust), by, change, Questions(self._connection).start(crowd.question)
        return replace(crowd, version=self._connection.execute(insert, values).lastrowid or 0)

    def _agents(self, row: int, hearings: int) -> Crowd:
        if (key := ("crowd", row, hearings)) not in self._cache:
            crowd = json.loads(self._value("SELECT crowd FROM crowds WHERE id = ?", row))
            query = "SELECT hearing FROM hearings WHERE version IN (SELECT value FROM json_each(?)) ORDER BY rowid"
            versions = json.dumps([agent["version"] for agent in crowd["agents"]])
            crowd["hearings"] = [json.loads(text) for text in self._values(query, versions)]
            self._cache[key] = from_stored(crowd, Crowd)
        return self._cache[key]

    def _with_trust(self, crowd: Crowd, number: int) -> Crowd:
        trust = json.loads(self._value("SELECT trust FROM trusts WHERE version = ?", number))
        for part in _REWEIGHTED:
            trust[part] = trust[part] and to_stored(getattr(crowd.trust, part)) | trust[part]
        return replace(crowd, trust=from_stored(trust, Trust), version=number)
