"""Releases: each is a crowd with its trust, under a number, and never changes."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import fields, replace
from typing import Any, cast

from cachetools import LRUCache

from wocbots.crowd import limits
from wocbots.crowd.answers import Promotion, Release
from wocbots.crowd.crowd import Crowd, Schema
from wocbots.crowd.erased_names import MayStay, profile_without_names
from wocbots.crowd.hearing import Hearing
from wocbots.crowd.pooling.trust import Trust
from wocbots.errors import NotFoundError
from wocbots.store.crowd.questions import Questions, QuestionTable
from wocbots.store.sql import ALL, Sql, within_range
from wocbots.store.steady_clock import now
from wocbots.store.stored_names import from_stored, to_stored
from wocbots.targets.registry import TASKS

# The fields of a trust that outcomes change.
_REWEIGHTED = {"pool": ("base_rate", "weights", "missingness", "shift"), "last_stage": ("weight",)}


class Releases(QuestionTable):
    """A question's releases. Those that differ only in their trust share a row of `crowds`."""

    def __init__(self, sql: Sql, question: str = "") -> None:
        super().__init__(sql, question)
        self._cache: LRUCache[tuple[str, int, int], Crowd] = LRUCache(3 * limits.QUESTIONS)
        self._terms: dict[int, tuple[float | None, str, str]] = {}  # by row of `crowds`

    def about(self, question: str) -> "Releases":
        releases = Releases(self._sql, question)
        releases._cache, releases._terms = self._cache, self._terms
        return releases

    def live(self) -> Crowd | None:
        return self.get(number) if (number := self._live_number()) else None

    def all_live(self) -> list[Crowd]:
        """Return the live release of every question that has one."""
        return [live for name in Questions(self._sql).names() if (live := self.about(name).live())]

    def get(self, number: int) -> Crowd:
        """Return a release of any question, since they share one series of numbers."""
        # A stored release changes only when a hearing is added, or when an erasure takes names out of it.
        query = """SELECT crowd, (SELECT count(*) FROM hearings) + (SELECT coalesce(max(number), 0) FROM erasures)
            FROM trusts WHERE version = :number"""
        if (found := self._sql.row(query, number=within_range(number))) is None:
            raise NotFoundError(
                f"There is no release {number}. `wocbots releases` lists those that there are."
            )
        if (key := ("release", number, found[1])) not in self._cache:
            self._cache[key] = self._with_trust(self._agents(*found), number)
        return self._cache[key]

    def require_own(self, crowd: Crowd, what: str) -> None:
        """Raise unless the release answers this question. `what` begins the message."""
        if crowd.question != (own := self._name or Questions(self._sql).names()[0]):
            raise NotFoundError(f'{what} belongs to the question "{crowd.question}", and not to "{own}".')

    def newest_like(self, crowd: Crowd) -> Crowd:
        """Return the newest release of these same agents, which has seen the most outcomes."""
        query = "SELECT max(version) FROM trusts WHERE crowd = :row"
        return self.get(self._sql.value(query, row=self._row_of(crowd)))

    def first_like(self, crowd: Crowd) -> Crowd:
        """Return the first release of these same agents, which no outcome has reweighted."""
        query = "SELECT min(version) FROM trusts WHERE crowd = :row"
        return self.get(self._sql.value(query, row=self._row_of(crowd)))

    def firsts(self) -> dict[int, int]:
        """Return, for every release of any question, the number of the first release of the same agents."""
        return dict(self._sql.rows("SELECT version, min(version) OVER (PARTITION BY crowd) FROM trusts"))

    def newest_number(self) -> int:
        query = "SELECT coalesce(max(version), 0) FROM trusts WHERE question = :question"
        return self._sql.value(query, question=self._question)

    def numbers(self) -> list[int]:
        query = "SELECT version FROM trusts WHERE question = :question ORDER BY version"
        return self._sql.column(query, question=self._question)

    def add(self, crowd: Crowd, change: str, by: str) -> Crowd:
        """Store a crowd whose agents have changed. Returns it with its number and its question.

        A first question that is given no name takes the target's.
        """
        questions = Questions(self._sql)
        crowd = replace(crowd, question=self._name or next(iter(questions.names()), crowd.labels.target))
        text = json.dumps(to_stored(replace(crowd, hearings=())))
        row = self._sql.insert_numbered("crowds", crowd=text)
        stored = set(self._sql.column("SELECT version FROM hearings"))
        for hearing in crowd.hearings:
            if hearing.version not in stored:
                self.add_hearing(hearing)
        return self._add_trust(crowd, row, change, by)

    def add_reweighted(self, crowd: Crowd, change: str, by: str) -> Crowd:
        """Store a release of which only the trust has changed. Returns it with its new number."""
        return self._add_trust(crowd, self._row_of(crowd), change, by)

    def add_hearing(self, hearing: Hearing) -> None:
        self._sql.insert("hearings", version=hearing.version, hearing=json.dumps(to_stored(hearing)))

    def promote(self, number: int, by: str) -> None:
        question = self._sql.value("SELECT question FROM trusts WHERE version = :number", number=number)
        self._sql.insert_numbered(
            "promotions", release=number, promoted_at=now(), promoted_by=by, question=question
        )

    def listed(self, after: int = 0, most: int = ALL) -> list[Release]:
        """Return the releases after a number, oldest first."""
        query = """SELECT version, saved_at, made_by, change, crowd FROM trusts
            WHERE question = :question AND version > :after ORDER BY version LIMIT :most"""
        rows = self._sql.rows(query, question=self._question, after=after, most=most)
        promotions, live = defaultdict(list), self._live_number()
        query = """SELECT release, promoted_at, promoted_by FROM promotions
            WHERE release > :after AND release <= :last ORDER BY id"""
        for number, *promotion in self._sql.rows(query, after=after, last=rows[-1][0] if rows else 0):
            promotions[number].append(Promotion(*promotion))
        return [
            Release(number, number == live, at, by, change, tuple(promotions[number]), *self._terms_of(crowd))
            for number, at, by, change, crowd in rows
        ]

    def waiting(self) -> list[int]:
        """Return the releases that were never live, and that no later reweighting of their agents has overtaken."""
        query = """SELECT version FROM crowds CROSS JOIN trusts
            WHERE version = (SELECT max(version) FROM trusts WHERE crowd = crowds.id) AND question = :question
            AND NOT EXISTS (SELECT 1 FROM promotions WHERE release = version) ORDER BY version"""
        return self._sql.column(query, question=self._question)

    def current(self) -> tuple[Release | None, list[int]]:
        """Return the live release, and the numbers of those that wait to be promoted."""
        live = self._live_number()
        return self.numbered([live])[0] if live else None, self.waiting()

    def numbered(self, numbers: Iterable[int]) -> list[Release]:
        return [each for number in numbers for each in self.listed(number - 1, 1) if each.release == number]

    def main_numbers(self) -> list[int]:
        """Return the releases that changed the agents or were gone back to, those that wait, and the live one."""
        query = """SELECT version FROM crowds CROSS JOIN trusts
            WHERE version = (SELECT min(version) FROM trusts WHERE crowd = crowds.id) AND question = :question
            UNION SELECT release FROM promotions WHERE question = :question GROUP BY release HAVING count(*) > 1"""
        changes, live = self._sql.column(query, question=self._question), self._live_number()
        return sorted({*changes, *self.waiting(), *([live] if live else [])})

    def parties_of(self, numbers: Collection[int], trainings: Collection[str]) -> set[str]:
        """Return the parties of these releases, and of all that came from these trainings, in any question."""
        rows = set(self._sql.column("SELECT crowd FROM trusts WHERE version IN :numbers", numbers=numbers))
        crowds = ((row, json.loads(text)) for row, text in self._sql.stream("SELECT id, crowd FROM crowds"))
        return {
            agent["party"]
            for row, crowd in crowds
            for agent in crowd["agents"]
            if agent["party"] and (row in rows or crowd["training"] in trainings)
        }

    def erase_names(self, may_stay: MayStay) -> None:
        """Take category names out of the distributions by which every release checks its requests."""
        for row in self._sql.column("SELECT id FROM crowds"):
            stored = self._stored(row)
            schema = from_stored(stored["schema"], Schema)
            profiles = {
                each.name: profile_without_names(schema.profiles[each.name], each, may_stay)
                for each in schema.columns
                if each.name in schema.profiles
            }
            if profiles != schema.profiles:
                text = json.dumps(stored | {"schema": to_stored(replace(schema, profiles=profiles))})
                self._sql.run("UPDATE crowds SET crowd = :text WHERE id = :row", text=text, row=row)

    def clear_cache(self) -> None:
        self._cache.clear()
        self._terms.clear()

    def _live_number(self) -> int | None:
        query = "SELECT release FROM promotions WHERE question = :question ORDER BY id DESC LIMIT 1"
        return self._sql.value(query, question=self._question)

    def _stored(self, row: int) -> dict[str, Any]:
        return json.loads(self._sql.value("SELECT crowd FROM crowds WHERE id = :row", row=row))

    def _terms_of(self, row: int) -> tuple[float | None, str, str]:
        """Return a stored crowd's threshold, target and task."""
        if row not in self._terms:
            crowd = self._stored(row)
            target, task = crowd["labels"]["target"], crowd["labels"]["task"]
            self._terms[row] = TASKS[task].stated_threshold(crowd["threshold"]), target, task
        return self._terms[row]

    def _row_of(self, crowd: Crowd) -> int:
        return self._sql.value("SELECT crowd FROM trusts WHERE version = :number", number=crowd.version)

    def _add_trust(self, crowd: Crowd, row: int, change: str, by: str) -> Crowd:
        """Store a release's trust. Of its pool and last stage, only the fields that outcomes change are stored."""
        trust = to_stored(crowd.trust)
        for part, names in _REWEIGHTED.items():
            trust[part] = trust[part] and {name: trust[part][name] for name in names}
        number = self._sql.value("UPDATE totals SET releases = releases + 1 RETURNING releases")
        self._sql.insert(
            "trusts",
            version=number,
            crowd=row,
            saved_at=now(),
            trust=json.dumps(trust),
            made_by=by,
            change=change,
            question=Questions(self._sql).start(crowd.question),
        )
        return replace(crowd, version=number)

    def _agents(self, row: int, edition: int) -> Crowd:
        if (key := ("crowd", row, edition)) not in self._cache:
            crowd = self._stored(row)
            query = "SELECT hearing FROM hearings WHERE version IN :versions ORDER BY rowid"
            versions = [agent["version"] for agent in crowd["agents"]]
            crowd["hearings"] = [json.loads(text) for text in self._sql.column(query, versions=versions)]
            self._cache[key] = from_stored(crowd, Crowd)
        return self._cache[key]

    def _with_trust(self, crowd: Crowd, number: int) -> Crowd:
        stored = json.loads(
            self._sql.value("SELECT trust FROM trusts WHERE version = :number", number=number)
        )
        trust = from_stored(stored | dict.fromkeys(_REWEIGHTED), Trust)
        parts = {part: _with_stored_fields(getattr(crowd.trust, part), stored[part]) for part in _REWEIGHTED}
        return replace(crowd, trust=replace(trust, **parts), version=number)


def _with_stored_fields(part: Any, stored: dict[str, Any] | None) -> Any:
    """Return a pool or a last stage with a release's own fields. All releases share the rest, which is large."""
    if not stored:
        return None
    own = (each for each in fields(part) if each.name in stored)
    return replace(part, **{each.name: from_stored(stored[each.name], cast(type, each.type)) for each in own})
