"""A party's state, behind named operations: its models, its key and tags, and its log of what it was asked."""

import json
import secrets
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from threading import Lock
from typing import NamedTuple, TypeVar

from wocbots.crowd.agent import Model
from wocbots.crowd.erased_names import MayStay
from wocbots.data.arrays import Ints
from wocbots.errors import StateError
from wocbots.store import models
from wocbots.store.location import Location, database_at
from wocbots.store.models import Key
from wocbots.store.party import asked, thoughts, trainings
from wocbots.store.party.asked import Asking
from wocbots.store.party.trainings import LoggedTraining
from wocbots.store.schema import MODEL_FILE
from wocbots.store.sql import ALL, Sql
from wocbots.store.steady_clock import Machine, SteadyClock

T = TypeVar("T")


class Erased(NamedTuple):
    """What an erasure took from a party's state."""

    tags: int
    askings: int  # mentions in the log
    models: int  # that lost a category name


class PartyStore:
    """A party's state, in its model file or its database. Each operation is one transaction, for any thread."""

    def __init__(self, location: Location, read_only: bool = False) -> None:
        """Open the state. Unless it is only to be read, it is made or migrated if need be."""
        self.location, self._database = location, database_at(location)
        self._writer = None if read_only else self._database.open_to_write(MODEL_FILE)
        self._reader = self._database.open_to_read(MODEL_FILE)  # so that a round doesn't wait behind a write
        self._writing, self._reading = Lock(), Lock()

    def close(self) -> None:
        with self._writing, self._reading:
            for sql in filter(None, (self._writer, self._reader)):
                sql.close()
            self._database.close()

    def require_usable(self) -> None:
        """Raise at once if the state is out of reach, or of a later format, or read-only. Call it from one thread."""
        self._database.require_usable(MODEL_FILE)

    def settle(self, name: str, value: bytes, replace: bool = False) -> bytes:
        """Store a constant unless there is one of that name, and return the stored one. So all nodes agree on it."""

        def settle(sql: Sql) -> bytes:
            sql.insert_many(
                "constants", ("name", "value"), [(name, value)], "replace" if replace else "ignore"
            )
            return bytes(sql.value("SELECT value FROM constants WHERE name = :name", name=name))

        return self._write(settle)

    def models(self, agents: Collection[str]) -> dict[Key, Model]:
        """Return every stored version of these agents' models, oldest first."""
        return self._read(lambda sql: models.read_models(sql, agents))

    def add_models(self, learned: Mapping[Key, Model], external: bytes | None = None) -> None:
        def add(sql: Sql) -> None:
            for key, model in learned.items():
                models.write_model(sql, key, model, external)

        self._write(add)

    def model_keys(self) -> list[Key]:
        """Return the agent and the version of every stored model, oldest first."""
        return self._read(lambda sql: sql.rows("SELECT agent, version FROM models ORDER BY rowid"))

    def keys_with_external(self) -> set[Key]:
        query = "SELECT agent, version FROM models WHERE outsider IS NOT NULL"
        return self._read(lambda sql: set(sql.rows(query)))

    def external(self, key: Key) -> bytes:
        """Return the packed external model that this model wraps."""
        query = "SELECT outsider FROM models WHERE agent = :agent AND version = :version"
        return self._read(lambda sql: sql.value(query, agent=key[0], version=key[1]))

    def listening(self, version: str) -> list[object]:
        """Return what a model of format 1 hears, as JSON. For a later model the list is empty."""
        query = "SELECT listening FROM listenings WHERE version = :version"
        return json.loads(self._read(lambda sql: sql.value(query, version=version)) or "[]")

    def newest_key(self) -> tuple[int, bytes] | None:
        """Return the number and the seed of the party's key for matching ids."""
        return self._read(_newest_key)

    def key_or_new(self, seed: bytes) -> tuple[int, bytes]:
        """Return the newest key. If there is none, make one of this seed."""
        return self.newest_key() or self._write(lambda sql: _newest_key(sql) or _add_key(sql, seed))

    def tags(self, key: int) -> dict[str, int]:
        query = "SELECT id, tag FROM id_tags WHERE key = :key"
        return self._read_long(lambda sql: dict(sql.rows(query, key=key)))

    def add_tags(self, key: int, tagged: Iterable[tuple[str, int]]) -> None:
        """Store ids' tags, unless that key has been replaced meanwhile."""
        rows = [(each, key, tag) for each, tag in tagged]

        def add(sql: Sql) -> None:
            if sql.row("SELECT 1 FROM id_keys WHERE number = :key", key=key):
                sql.insert_many("id_tags", ("id", "key", "tag"), rows, "replace")

        self._write(add)

    def erase_tags(self, ids: Iterable[str]) -> None:
        self._write(partial(_erase_tags, ids=list(ids)))

    def start_clock(self, machine: Machine, trusted: bool) -> SteadyClock:
        return self._write(lambda sql: SteadyClock(sql, machine, trusted))

    def add_to_log(
        self,
        askings: Sequence[Asking],
        look_ups: Mapping[str, int],
        clock: SteadyClock,
        keep_days: float | None,
    ) -> None:
        """Add askings and each day's further look-ups, keep the clock going, and delete what is too old."""

        def add(sql: Sql) -> None:
            asked.write_askings(sql, askings)
            asked.add_look_ups(sql, look_ups)
            if clock.is_unsaved:
                clock.save(sql)
            if keep_days:
                asked.erase_before(sql, clock.cutoff(keep_days))

        self._write(add)

    def take_look_ups(self, day: str, count: int, cap: int) -> bool:
        """Add to a day's look-ups, unless those of all the party's nodes would pass the cap. Return whether it did."""

        def take(sql: Sql) -> bool:
            if is_within := asked.read_look_ups(sql, day, day).get(day, 0) + count <= cap:
                asked.add_look_ups(sql, {day: count})
            return is_within

        return self._write(take)

    def askings(self, row: str = "", since: str = "", until: str = "") -> Iterator[Asking]:
        """Yield the log's entries, newest first. Each is read by itself, so a slow reader locks no node out."""
        before = ALL
        while found := self._read(
            partial(asked.find_asking, before=before, row=row, since=since, until=until)
        ):
            before, asking = found
            if asking.ids:
                yield asking

    def times_asked(self, since: str = "", until: str = "") -> Counter[str]:
        """Count how often each id was asked about. The log is read in pages, so that no node is locked out."""
        counts, before = Counter[str](), ALL
        while page := self._read(partial(asked.page_of_ids, before=before, since=since, until=until)):
            counts.update(each for _, ids in page for each in json.loads(ids))
            before = page[-1][0]
        return counts

    def look_ups(self, since: str = "", until: str = "") -> dict[str, int]:
        """Return how many blinded ids were evaluated on each day, in UTC, oldest first."""
        return self._read(lambda sql: asked.read_look_ups(sql, since, until))

    def count_trainings(self, since: str, until: str) -> int:
        """Count the trainings of a period that were not refused."""
        return self._read(lambda sql: trainings.count_allowed(sql, since, until))

    def add_training(self, training: LoggedTraining) -> None:
        self._write(lambda sql: trainings.add_training(sql, training))

    def add_training_within(self, training: LoggedTraining, most: int, since: str, until: str) -> int:
        """Log a training and return its number, or return 0 if the period has had its `most` already."""

        def add(sql: Sql) -> int:
            has_room = trainings.count_allowed(sql, since, until) < most
            return trainings.add_training(sql, training) if has_room else 0

        return self._write(add)

    def trainings(self, since: str = "", until: str = "") -> list[LoggedTraining]:
        """Return the log of trainings, newest first."""
        return self._read(lambda sql: trainings.read_trainings(sql, since, until))

    def add_marks(self, month: str, marks: Ints) -> int:
        return self._write(lambda sql: thoughts.add_marks(sql, month, marks))

    def erase_marks_before(self, month: str) -> None:
        self._write(lambda sql: thoughts.erase_before(sql, month))

    def marks(self, month: str, after: int) -> tuple[int, Ints]:
        """Return what to give as `after` next time, and the marks of the second thoughts that were stored since."""
        return self._read(lambda sql: thoughts.read_marks(sql, month, after))

    def probed_ids(self) -> dict[str, int]:
        return self._read(thoughts.count_probed)

    def versions(self) -> list[str]:
        return self._read(models.versions)

    def set_live(self, versions: Collection[str]) -> None:
        """Store which models the live releases use, so that deleting old ones needs no aggregator."""

        def replace(sql: Sql) -> None:
            sql.run("DELETE FROM live_versions")
            sql.insert_many("live_versions", ["version"], [[each] for each in versions])

        self._write(replace)

    def ids_kept(self) -> set[str]:
        """Return every id that has a tag, or is in the log."""
        return self._read_long(lambda sql: asked.ids_asked(sql).union(sql.column("SELECT id FROM id_tags")))

    def forgotten(self) -> list[int]:
        """Return the digests of the forgotten ids that the owner's table still had at the last erasure."""
        return self._read(lambda sql: sql.column("SELECT digest FROM forgotten"))

    def erasure_mark(self) -> bytes | None:
        """Return a mark that each erasure changes, by which a node notices those that it was not told of."""
        return self._read(lambda sql: sql.value("SELECT value FROM constants WHERE name = 'erasure'"))

    def forget(self, ids: Collection[str], may_stay: MayStay, forgotten: Collection[int]) -> Erased:
        """Erase ids and category names, from the bytes too. `forgotten` replaces the stored digests."""

        def erase(sql: Sql) -> Erased:
            sql.put("constants", name="erasure", value=secrets.token_bytes(16))
            sql.run("DELETE FROM forgotten")
            sql.insert_many("forgotten", ["digest"], [[each] for each in forgotten])
            thoughts.erase_ids(sql, ids)
            return Erased(_erase_tags(sql, ids), asked.erase_ids(sql, ids), models.erase_names(sql, may_stay))

        return _rewrite(self.location, erase)

    def _read(self, work: Callable[[Sql], T]) -> T:
        with self._reading:
            return self._reader.read(work)

    def _read_long(self, work: Callable[[Sql], T]) -> T:
        """Read on the writer's connection, since a round must not wait behind a long read either."""
        with self._writing:
            return (self._writer or self._reader).read(work)

    def _write(self, work: Callable[[Sql], T]) -> T:
        """Run `work` as the only writer among all of the party's nodes."""
        with self._writing:
            return (self._writer or self._reader).write(work)


def is_model_file(location: Location) -> bool:
    """Say whether a party's state is kept there."""
    return database_at(location).holds(MODEL_FILE)


def replace_key(location: Location, seed: bytes) -> None:
    """Give the party a new key. Its nodes may be serving."""
    _rewrite(location, lambda sql: _add_key(sql, seed))


def delete_old_models(location: Location, keep: int) -> int:
    """Delete the models that are older than the live ones, but for the newest `keep`, and count their versions."""

    def delete(sql: Sql) -> int:
        stored, live = models.versions(sql), set(sql.column("SELECT version FROM live_versions"))
        if stored and live.isdisjoint(stored):
            raise StateError(
                f"{location} doesn't say which of its models are live. Let its node join the aggregator first. "
                "If the party has left the crowd, delete its whole state."
            )
        newest = max((place for place, each in enumerate(stored) if each in live), default=0)
        in_use = {*live, *stored[newest:]}  # a later one may wait to be promoted
        return models.delete_unused(sql, in_use, keep)

    return _rewrite(location, delete)


def _rewrite(location: Location, work: Callable[[Sql], T]) -> T:
    """Run one transaction, and then clear away what it deleted."""
    database_at(location).version(MODEL_FILE)  # so that a missing file is not made
    with closing(database_at(location).open_to_write(MODEL_FILE)) as sql:
        result = sql.write(work)
        sql.vacuum()
    return result


def _newest_key(sql: Sql) -> tuple[int, bytes] | None:
    return sql.row("SELECT number, seed FROM id_keys ORDER BY number DESC LIMIT 1")


def _add_key(sql: Sql, seed: bytes) -> tuple[int, bytes]:
    """Store a key in place of the last, which is deleted with its tags."""
    number = sql.insert_numbered("id_keys", seed=seed)
    sql.run("DELETE FROM id_keys WHERE number < :number", number=number)
    sql.run("DELETE FROM id_tags")
    return number, seed


def _erase_tags(sql: Sql, ids: Collection[str]) -> int:
    return sql.run("DELETE FROM id_tags WHERE id IN :ids", ids=ids)
