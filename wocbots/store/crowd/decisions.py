"""Decisions: the verdicts that were asked for in earnest.

The rows that one request had in one round are kept packed together, and are numbered in order.
A row that is erased keeps its place, with null for its id and zeros for the rest.
"""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from itertools import accumulate, chain, islice
from typing import Any, NamedTuple

import numpy as np

from wocbots.crowd.crowd import Crowd
from wocbots.crowd.explain.reasons import Reasons
from wocbots.crowd.transcript import Transcript
from wocbots.data.arrays import Bools, Floats, Ints
from wocbots.data.cells import Categories, Table
from wocbots.data.columns.days import spell_date
from wocbots.errors import StateError, UnavailableError
from wocbots.store.crowd.contexts import Contexts, packed, unpacked
from wocbots.store.crowd.id_index import IdIndex
from wocbots.store.crowd.questions import QuestionTable
from wocbots.store.crowd.releases import Releases
from wocbots.store.id_lists import as_json
from wocbots.store.sql import ALL, Sql, within_range
from wocbots.store.steady_clock import stamp
from wocbots.targets.target import Details

PACKED_COLUMNS = "ids", "probability", "opinions", "unheld", "beliefs", "reasons", "times", "exposures"


class RoundHead(NamedTuple):
    """The columns of a stored round that are not packed."""

    id: int
    first_decision: int
    rows: int
    held_at: str
    caller: str
    threshold: float
    checksum: int
    log_id: str
    release: int
    occasion: int


_HEAD = ", ".join(RoundHead._fields)


@dataclass(frozen=True)
class Origin:
    """Who asked, and how."""

    caller: str
    threshold: float = 0.5
    request: str = ""  # the caller's own id for its request, by which a retry is known
    checksum: int = 0  # of what the request asked


class NewRound(NamedTuple):
    """The rows that one request had in one round, before they are stored."""

    release: int
    ids: Sequence[str]
    transcript: Transcript
    probability: Floats
    log_id: str = ""
    reasons: Reasons = ()
    times: Floats | None = None
    details: Details = ()
    exposures: Floats | None = None


@dataclass(frozen=True)
class StoredRound:
    """Some rows of a stored round, with the release that decided them."""

    number: int
    held_at: str
    origin: Origin
    log_id: str  # which the round bears in the services' logs
    crowd: Crowd
    context_number: int
    decisions: Ints
    ids: list[str]
    probability: Floats  # as it was given
    transcript: Transcript
    reasons: Reasons = ()  # as they were given
    times: Floats | None = None  # as of which the request asked, if it named any
    details: Details = ()  # as they were given
    exposures: Floats | None = None  # for which the request asked, if it named any

    @property
    def table(self) -> Table:
        """Return the only cells of the request that are kept, which are its exposures."""
        return {} if self.exposures is None else {self.crowd.labels.exposure: self.exposures}

    def as_of(self, row: int) -> str:
        return "" if self.times is None else spell_date(self.times[row])

    def take(self, rows: Ints | Bools | slice) -> "StoredRound":
        ids = [self.ids[row] for row in np.arange(len(self.ids))[rows].tolist()]
        part = replace(self, decisions=self.decisions[rows], ids=ids, probability=self.probability[rows])
        times, exposures = (None if each is None else each[rows] for each in (self.times, self.exposures))
        part = replace(part, transcript=self.transcript.take(rows), times=times, exposures=exposures)
        reasons = tuple(each[rows] for each in self.reasons)
        return replace(part, reasons=reasons, details=tuple(each[rows] for each in self.details))


NewRequest = tuple[Origin, Sequence[NewRound]]
Recorded = tuple[list[int], list[StoredRound]]  # each round's first number, or an earlier attempt's rounds


class Decisions(QuestionTable):
    """A question's decisions. All questions share one series of numbers, so a number finds a decision of any."""

    def __init__(self, sql: Sql, releases: Releases, contexts: Contexts, question: str = "") -> None:
        super().__init__(sql, question)
        self.index = IdIndex(sql, question)
        self._releases = releases
        self._contexts = contexts

    def add(
        self,
        release: int,
        ids: Sequence[str],
        transcript: Transcript,
        figures: Floats,
        origin: Origin,
        **rest: Any,
    ) -> int:
        """Store one round, and return the number of the first row's decision. The `rest` is as in `NewRound`."""
        return self._add_all([(origin, NewRound(release, ids, transcript, figures, **rest))])[0]

    def add_once(self, requests: Sequence[NewRequest]) -> list[Recorded]:
        """Store the rounds of each request that is not a retry."""
        named = [(origin.caller, origin.request) for origin, _ in requests if origin.request]
        if len(set(named)) < len(named):  # a retry has caught up with its first attempt
            return [self.add_once([each])[0] for each in requests]
        found = [
            (origin, rounds, self.made_for(origin) if origin.request else []) for origin, rounds in requests
        ]
        new = [(origin, each) for origin, rounds, earlier in found if not earlier for each in rounds]
        firsts = iter(self._add_all(new) if new else ())
        return [([] if earlier else [next(firsts) for _ in rounds], earlier) for _, rounds, earlier in found]

    def _add_all(self, rounds: Sequence[tuple[Origin, NewRound]]) -> list[int]:
        """Store rounds with the same few statements however many they are, and return each one's first number."""
        sizes = [new.transcript.rows for _, new in rounds]
        count = "UPDATE totals SET numbered = numbered + :rows, rounds = rounds + :rounds RETURNING numbered, rounds"
        last, last_round = self._sql.row(count, rows=sum(sizes), rounds=len(rounds))
        firsts = list(accumulate(sizes[:-1], initial=last - sum(sizes) + 1))
        questions = {
            release: self._count_in(
                release, sum(new.transcript.rows for _, new in rounds if new.release == release)
            )
            for release in {new.release for _, new in rounds}
        }
        contexts = {id(new.transcript.context): new.transcript.context for _, new in rounds}
        occasions = {key: self._contexts.number_of(context) for key, context in contexts.items()}
        held_at, numbers = stamp(self._sql), range(last_round - len(rounds) + 1, last_round + 1)
        rows, indexed = [], []
        for number, first, (origin, new) in zip(numbers, firsts, rounds, strict=True):
            question, occasion = questions[new.release], occasions[id(new.transcript.context)]
            place = {"id": number, "question": question, "first_decision": first, "occasion": occasion}
            asked = vars(origin) | {"request": origin.request or None, "held_at": held_at}
            rows.append(place | asked | _packed_round(new))
            indexed.append((number, question, first, new.ids, new.probability.tobytes()))
        self._sql.insert_many("rounds", tuple(rows[0]), [tuple(each.values()) for each in rows])
        self.index.add(indexed)
        return firsts

    def _count_in(self, release: int, rows: int) -> int:
        """Add to the count of decisions on a release's question, and return that question's number."""
        count = """UPDATE questions SET decisions = decisions + :rows
            WHERE number = (SELECT question FROM trusts WHERE version = :release) RETURNING number"""
        if not (question := self._sql.value(count, rows=rows, release=release)):
            raise UnavailableError(
                f"The database has gone back to an earlier state, and no longer has release {release}. Ask again."
            )
        return question

    def count(self, since: str = "", until: str = "") -> int:
        if since or until:
            within = "held_at >= :since AND held_at < :until AND +question = :question"
            return count_stored(self._sql, within, since=since, until=until or "9", question=self._question)
        query = "SELECT decisions FROM questions WHERE number = :question"
        return self._sql.value(query, question=self._question) or 0

    def count_of_all_questions(self) -> int:
        return self._sql.value("SELECT coalesce(sum(decisions), 0) FROM questions")

    def made_for(self, origin: Origin) -> list[StoredRound]:
        """Return the rounds that an earlier attempt at this request left."""
        query = """SELECT (SELECT 1 FROM forgotten_requests WHERE digest = :digest),
            (SELECT count(*) FROM rounds WHERE request = :request)"""
        digest = request_digest(origin.caller, origin.request)
        is_forgotten, is_known = self._sql.row(query, digest=digest, request=origin.request)
        if is_forgotten:
            raise StateError(
                "That request was answered before, and an id in it has since been forgotten. "
                "To ask afresh, give a new request id."
            )
        if not is_known:
            return []
        query = f"""SELECT {_HEAD} FROM rounds
            WHERE request = :request AND caller = :caller AND +question = :question ORDER BY +id"""
        found = self._sql.rows(query, request=origin.request, caller=origin.caller, question=self._question)
        return [self._round(RoundHead(*row)) for row in found]

    def numbered(self, numbers: Iterable[int]) -> Iterator[StoredRound]:
        """Yield those of these decisions that are stored, newest round first."""
        for head, wanted in rounds_with(self._sql, numbers):
            stored = self._round(head)
            if (held := np.isin(stored.decisions, wanted)).any():
                yield stored.take(held)

    def latest_for(self, ids: Collection[str]) -> Iterator[StoredRound]:
        """Yield the latest verdict on each of these ids, newest round first. A row that got none is passed over."""
        latest = self.index.decisions_on(ids, 1, with_verdict=True)
        return self.numbered(number for (number,) in latest.values())

    def span(self, since: str = "", until: str = "9") -> range:
        """Return the span of the numbers given within a time. If the clock was set back, others lie in it too."""
        end = "(SELECT id FROM rounds WHERE question = :question ORDER BY first_decision {} LIMIT 1)"
        ends = f"SELECT {end.format('ASC')} AS low, {end.format('DESC')} AS high"
        if since or until != "9":
            ends = """SELECT min(id) AS low, max(id) AS high FROM rounds
                WHERE held_at >= :since AND held_at < :until AND +question = :question"""
        query = f"""SELECT oldest.first_decision, newest.first_decision + newest.rows
            FROM ({ends}) AS ends JOIN rounds AS oldest ON oldest.id = low JOIN rounds AS newest ON newest.id = high"""
        return range(*self._sql.row(query, since=since, until=until, question=self._question) or [0])

    def numbers_from(self, first: int, most: int) -> list[int]:
        """Return the next numbers that stored rounds have, rising. Restores and other questions leave gaps."""
        query = """SELECT first_decision, rows FROM rounds WHERE question = :question AND first_decision >= coalesce(
                (SELECT max(first_decision) FROM rounds WHERE question = :question AND first_decision <= :first), 0
            ) ORDER BY first_decision LIMIT :most"""
        rounds = self._sql.rows(query, question=self._question, first=first, most=most + 1)
        spans = (range(max(start, first), start + rows) for start, rows in rounds)
        return list(islice(chain.from_iterable(spans), most))

    def newest(
        self, rows: int, before: int = ALL, since: str = "", until: str = "9"
    ) -> Iterator[StoredRound]:
        """Yield the last `rows` decisions below a number and within a time, newest round first."""
        span = self.span(since, until)
        query = f"""SELECT {_HEAD} FROM rounds
            WHERE question = :question AND first_decision >= :start AND first_decision < :stop
            AND held_at || '' >= :since AND held_at || '' < :until
            ORDER BY first_decision DESC"""  # || keeps it off the index of times
        numbers = {"start": span.start, "stop": min(before, span.stop)}
        for row in self._sql.stream(query, question=self._question, since=since, until=until, **numbers):
            stored = self._round(RoundHead(*row))
            if end := int(np.searchsorted(stored.decisions, before)):
                yield stored.take(slice(max(end - rows, 0), end))
            if (rows := rows - end) <= 0:
                return

    def _round(self, head: RoundHead) -> StoredRound:
        ids, figures, *blobs, reasons, times, exposures = packed_rows(self._sql, head.id)
        probability, *details = np.frombuffer(figures).reshape(head.rows, -1).T
        stored = StoredRound(
            head.id,
            head.held_at,
            Origin(head.caller, head.threshold, checksum=head.checksum),
            head.log_id,
            self._releases.get(head.release),
            head.occasion,
            head.first_decision + np.arange(head.rows),
            stored_ids(ids, head.rows),
            probability,
            unpacked(self._contexts.get(head.occasion), blobs, head.rows),
            self._reasons(head.id, reasons, head.rows) if reasons else (),
            np.frombuffer(times, "<f8") if times else None,
            tuple(details),
            np.frombuffer(exposures, "<f8") if exposures else None,
        )
        return stored.take(np.array([each is not None for each in stored.ids])) if "null" in ids else stored

    def _reasons(self, number: int, places: bytes, rows: int) -> Reasons:
        texts = self._sql.value("SELECT reason_texts FROM rounds WHERE id = :number", number=number)
        names, codes = tuple(json.loads(texts)), np.frombuffer(places, "<i4").reshape(rows, -1) - 1
        return tuple(Categories(names, each) for each in codes.T)


def _packed_round(new: NewRound) -> dict[str, object]:
    (opinions, unheld, beliefs), (places, texts) = packed(new.transcript), _packed_reasons(new.reasons)
    return {
        "release": new.release,
        "rows": new.transcript.rows,
        "log_id": new.log_id,
        "ids": as_json(new.ids),
        "probability": np.array([new.probability, *new.details]).T.tobytes(),
        "opinions": opinions,
        "unheld": unheld,
        "beliefs": beliefs,
        "reasons": places,
        "reason_texts": texts,
        "times": None if new.times is None else new.times.astype("<f8").tobytes(),
        "exposures": None if new.exposures is None else new.exposures.astype("<f8").tobytes(),
    }


def _packed_reasons(reasons: Reasons) -> tuple[bytes | None, str | None]:
    """Pack each reason's place among the texts, from 1, row after row. Every rank has the same texts."""
    if not reasons:
        return None, None
    places = np.column_stack([each.codes for each in reasons]) + 1
    return places.astype("<i4").tobytes(), json.dumps(reasons[0].names)


def stored_ids(text: str, rows: int) -> list[Any]:
    return json.loads(text) or [""] * rows


def count_stored(sql: Sql, condition: str, **values: object) -> int:
    """Count the decisions that have not been erased, in the rounds that meet a condition."""
    rows = sql.value(f"SELECT coalesce(sum(rows), 0) FROM rounds WHERE {condition}", **values)
    with_gaps = sql.stream(f"SELECT ids FROM rounds WHERE {condition} AND ids LIKE '%null%'", **values)
    return rows - sum(json.loads(ids).count(None) for (ids,) in with_gaps)


def request_digest(caller: str, request: str) -> bytes:
    return sha256(json.dumps([caller, request]).encode()).digest()


def rounds_with(sql: Sql, numbers: Iterable[int]) -> Iterator[tuple[RoundHead, Ints]]:
    """Yield each round with those of the numbers that fall in it. The newest comes first."""
    wanted = np.unique(np.array([within_range(each) for each in numbers], np.int64))
    query = f"SELECT {_HEAD} FROM rounds WHERE first_decision <= :last ORDER BY first_decision DESC LIMIT 1"
    while len(wanted) and (row := sql.row(query, last=int(wanted[-1]))):
        head = RoundHead(*row)
        start, end = np.searchsorted(wanted, [head.first_decision, head.first_decision + head.rows])
        if start < end:
            yield head, wanted[start:end]
        wanted = wanted[:start]


def packed_rows(sql: Sql, number: int) -> Any:
    return sql.row(f"SELECT {', '.join(PACKED_COLUMNS)} FROM rounds WHERE id = :number", number=number)
