"""A party's model file, behind named operations: its models, its key and tags, and its log of what it was asked."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from sqlite3 import Connection
from threading import Lock

from wocbots.crowd.agent import Model
from wocbots.errors import InputError
from wocbots.store import models
from wocbots.store.models import Key
from wocbots.store.party import asked
from wocbots.store.party.asked import Asking
from wocbots.store.schema import MODEL_FILE
from wocbots.store.sqlite.format import explained
from wocbots.store.sqlite.steady_clock import Machine, SteadyClock

_NEWEST_KEY = "SELECT number, seed FROM id_keys ORDER BY number DESC LIMIT 1"


class PartyStore:
    """An open model file. Each operation is one transaction, and any thread may call one."""

    def __init__(self, path: Path, read_only: bool = False) -> None:
        """Open the file. Unless it is only to be read, it is made or migrated if need be."""
        self.path = path
        self._connection = MODEL_FILE.open(path) if read_only else MODEL_FILE.open_to_write(path)
        self._lock = Lock()

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def models(self, agents: Collection[str]) -> dict[Key, Model]:
        """Return every stored version of these agents' models, oldest first."""
        with self._transaction() as connection:
            return models.read_models(connection, agents)

    def add_models(self, learned: Mapping[Key, Model], external: bytes | None = None) -> None:
        with self._transaction() as connection:
            for key, model in learned.items():
                models.write_model(connection, key, model, external)

    def keys_with_external(self) -> set[Key]:
        with self._transaction() as connection:
            return set(connection.execute("SELECT agent, version FROM models WHERE outsider IS NOT NULL"))

    def external(self, key: Key) -> bytes:
        """Return the packed external model that this model wraps."""
        with self._reading() as connection:
            query = "SELECT outsider FROM models WHERE agent = ? AND version = ?"
            return connection.execute(query, key).fetchone()[0]

    def listening(self, version: str) -> list[object]:
        """Return what a model of format 1 hears, as JSON. For a later model the list is empty."""
        with self._reading() as connection:
            query = "SELECT value FROM listenings, json_each(listening) WHERE version = ? ORDER BY key"
            return [json.loads(stage) for (stage,) in connection.execute(query, [version])]

    def newest_key(self) -> tuple[int, bytes] | None:
        """Return the number and the seed of the party's key for matching ids."""
        with self._reading() as connection:
            return connection.execute(_NEWEST_KEY).fetchone()

    def key_or_new(self, seed: bytes) -> tuple[int, bytes]:
        """Return the newest key. If there is none, make one of this seed."""
        with self._transaction() as connection:
            return connection.execute(_NEWEST_KEY).fetchone() or _add_key(connection, seed)

    def tags(self, key: int) -> dict[str, int]:
        with self._transaction() as connection:
            return dict(connection.execute("SELECT id, tag FROM id_tags WHERE key = ?", [key]))

    def add_tags(self, key: int, tagged: Iterable[tuple[str, int]]) -> None:
        """Store ids' tags, unless that key has been replaced meanwhile."""
        with self._transaction() as connection:
            insert = "INSERT OR REPLACE INTO id_tags SELECT ?, number, ? FROM id_keys WHERE number = ?"
            connection.executemany(insert, ((each, tag, key) for each, tag in tagged))

    def erase_tags(self, ids: Iterable[str]) -> None:
        with self._transaction() as connection:
            _erase_tags(connection, ids)

    def start_clock(self, machine: Machine, trusted: bool) -> SteadyClock:
        with self._transaction() as connection:
            return SteadyClock(connection, machine, trusted)

    def add_to_log(
        self,
        askings: Sequence[Asking],
        look_ups: Mapping[str, int],
        clock: SteadyClock,
        keep_days: float | None,
    ) -> None:
        """Add askings and each day's further look-ups, keep the clock going, and delete what is too old."""
        with self._transaction() as connection:
            asked.write_askings(connection, askings)
            asked.add_look_ups(connection, look_ups)
            if clock.is_unsaved:
                clock.save(connection)
            if keep_days:
                asked.erase_before(connection, clock.cutoff(keep_days))

    def askings(self, row: str = "", since: str = "", until: str = "") -> Iterator[Asking]:
        """Yield the log's entries, newest first."""
        with explained(self.path):
            yield from asked.find_askings(self._connection, row, since, until)

    def look_ups(self, since: str = "", until: str = "") -> dict[str, int]:
        """Return how many blinded ids were evaluated on each day, in UTC, oldest first."""
        with self._transaction() as connection:
            return asked.read_look_ups(connection, since, until)

    @contextmanager
    def _transaction(self) -> Iterator[Connection]:
        with self._lock, explained(self.path), self._connection:
            yield self._connection

    @contextmanager
    def _reading(self) -> Iterator[Connection]:
        """Open another connection, so that a round doesn't wait behind a long write."""
        with closing(MODEL_FILE.open(self.path)) as connection, explained(self.path):
            yield connection


def is_model_file(path: Path) -> bool:
    try:
        return bool(MODEL_FILE.version_of(path))
    except InputError:
        return False


def replace_key(path: Path, seed: bytes) -> None:
    """Give the party a new key. A node may be serving from the file."""
    with _rewriting(path) as connection:
        _add_key(connection, seed)


def forget_ids(path: Path, ids: Collection[str]) -> tuple[int, int]:
    """Erase ids, and count the tags and the entries of the log that were on them."""
    with _rewriting(path) as connection:
        return _erase_tags(connection, ids), asked.erase_ids(connection, ids)


@contextmanager
def _rewriting(path: Path) -> Iterator[Connection]:
    """Hold one transaction, after which nothing that it deleted is left in the file's bytes."""
    MODEL_FILE.version_of(path)  # so that a missing file is not made
    with explained(path), closing(MODEL_FILE.open_to_write(path)) as connection:
        with connection:
            yield connection
        connection.execute("VACUUM")


def _add_key(connection: Connection, seed: bytes) -> tuple[int, bytes]:
    """Store a key in place of the last, which is deleted with its tags."""
    connection.execute("DELETE FROM id_keys")
    connection.execute("DELETE FROM id_tags")
    return connection.execute("INSERT INTO id_keys VALUES (NULL, ?) RETURNING *", [seed]).fetchall()[0]


def _erase_tags(connection: Connection, ids: Iterable[str]) -> int:
    return connection.executemany("DELETE FROM id_tags WHERE id = ?", ([each] for each in ids)).rowcount
