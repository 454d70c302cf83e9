"""A party's models: which of the stored ones it can offer, and keeping new ones."""

import logging
from collections.abc import Collection, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import lru_cache
from threading import Lock

from wocbots.crowd.agent import ExternalModel, Model
from wocbots.crowd.erased_names import MayStay, model_without_names
from wocbots.data.columns.column import Column
from wocbots.errors import InputError, StateError
from wocbots.learners.external.models import pack_external, unpack_external
from wocbots.party.data.file import PartyFile
from wocbots.party.data.retired_columns import is_dropped
from wocbots.store.models import Key
from wocbots.store.party.store import PartyStore

log = logging.getLogger(__name__)

EXTERNALS_LOADED = 4  # at a time, since every release's model is kept and one may be big

_follower = ThreadPoolExecutor(1)


class PartyModels:
    """A model is offered only if the `file` shares each of its columns, or keeps it as a retired one."""

    def __init__(self, store: PartyStore, agents: Collection[str], file: PartyFile) -> None:
        self._store, self._agents, self._file = store, agents, file
        self.with_external: set[Key] = set()
        self.external = lru_cache(EXTERNALS_LOADED)(lambda key: unpack_external(store.external(key)))
        self.offered: dict[Key, Model] = {}
        self._seen: set[Key] = set()
        self._lock = Lock()
        self._live: Collection[str] = ()  # the versions that the store has been told are live
        self._following: Future[None] | None = None
        self.offered.update(self._read_unseen(is_start=True))

    def load_new(self) -> None:
        """Offer the models that another node of the party has stored meanwhile."""
        with self._lock:
            if all(key in self._seen or key[0] not in self._agents for key in self._store.model_keys()):
                return
            new = self._read_unseen(is_start=False)
            for version in dict.fromkeys(version for _, version in new):
                columns = {each for key, model in new.items() if key[1] == version for each in model.columns}
                self._file.guard.follow_training(columns, version)
            self.offered.update(new)

    def keep(self, version: str, models: Mapping[str, Model], external: ExternalModel | None) -> None:
        """Store a version's models, and then offer them. Earlier models stay, for earlier releases."""
        learned = {(name, version): model for name, model in models.items()}
        with self._lock:
            self._store.add_models(learned, pack_external(external) if external else None)
            if external:
                self.with_external |= learned.keys()
            self._seen |= learned.keys()
            self.offered.update(learned)

    def follow(self, live: Collection[str]) -> None:
        """Store which versions are live, and stop offering any that the owner has deleted. It doesn't wait."""

        def follow() -> None:
            with self._lock, suppress(StateError):  # the next heartbeat tries again
                if live and live != self._live:
                    self._store.set_live(live)
                    self._live = live
                stored = set(self._store.versions())
                for key in [key for key in list(self.offered) if key[1] not in stored]:
                    self.offered.pop(key, None)

        if self._following is None or self._following.done():
            self._following = _follower.submit(follow)

    def close(self) -> None:
        wait([self._following] if self._following else [])

    def erase_names(self, may_stay: MayStay) -> None:
        """Take category names out of the models in memory, as the store has from its own."""
        with self._lock:
            for key, model in list(self.offered.items()):
                self.offered[key] = model_without_names(model, may_stay)

    def withdraw(self, columns: set[Column]) -> None:
        """Stop offering the models that read any of these columns."""
        for key in [key for key, model in list(self.offered.items()) if columns.intersection(model.columns)]:
            self.offered.pop(key, None)

    def _read_unseen(self, is_start: bool) -> dict[Key, Model]:
        """Return those of the stored models that are new to this node, and that it can answer from."""
        stored = {
            key: each for key, each in self._store.models(self._agents).items() if key not in self._seen
        }
        self.with_external = self._store.keys_with_external()
        newest, readable = dict(stored.keys()).items(), {}
        for key, model in stored.items():
            reason = _why_unreadable(
                model, self._file, is_start and key in newest and not self._file.is_accepted
            )
            if not (reason or is_start):
                reason = _why_read_otherwise(model, self._file)
            if not reason and key in newest and key in self.with_external:
                reason = self._why_not_loaded(key)  # now, since loading takes longer than a round may wait
            if reason:
                log.warning("model not offered", extra={"agent": key[0], "version": key[1], "reason": reason})
            else:
                readable[key] = model
        self._seen |= stored.keys()
        return readable

    def _why_not_loaded(self, key: Key) -> str:
        """Load an external model. If that fails the node starts all the same, so that it can be trained again."""
        try:
            self.external(key)
        except StateError as error:
            return f"{error} ({error.__cause__!r})"
        return ""


def _why_read_otherwise(model: Model, file: PartyFile) -> str:
    """Return why a new model is not for this node: it was trained by one that has another type for a column."""
    for column in model.columns:
        if file.snapshot.columns.get(column.name, column).kind != column.kind:
            return f'It reads "{column.name}" as a {column.kind}, unlike this node.'
    return ""


def _why_unreadable(model: Model, file: PartyFile, is_newest: bool) -> str:
    """Return why the table no longer fits a model, if it doesn't. If the newest meets a bad cell, the node stops."""
    snapshot = file.snapshot
    try:
        for column in set(model.columns) - snapshot.retired:
            if is_dropped(column, snapshot, file.shares):
                return f'It reads "{column.name}", which the file lacks or this node was told to leave out.'
        snapshot.read_as(model.columns)
    except InputError as error:
        if is_newest:
            raise
        return str(error)
    return ""
