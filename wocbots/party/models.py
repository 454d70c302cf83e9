"""A party's models: which of the stored ones it can offer, and keeping new ones."""

import logging
from collections.abc import Collection, Mapping
from functools import lru_cache

from wocbots.crowd.agent import ExternalModel, Model
from wocbots.data.headers import match_column
from wocbots.errors import InputError, StateError
from wocbots.learners.external.models import pack_external, unpack_external
from wocbots.party.data.snapshot import Snapshot
from wocbots.store.models import Key
from wocbots.store.party.store import PartyStore

log = logging.getLogger(__name__)

EXTERNALS_LOADED = 4  # at a time, since every release's model is kept and one may be big


class PartyModels:
    """No model may read the `withheld` columns of the table, even one of an earlier release."""

    def __init__(
        self, store: PartyStore, agents: Collection[str], snapshot: Snapshot, withheld: Collection[str]
    ) -> None:
        self._store = store
        self.with_external = store.keys_with_external()
        self.external = lru_cache(EXTERNALS_LOADED)(lambda key: unpack_external(store.external(key)))
        self.offered: dict[Key, Model] = {}
        stored = store.models(agents)
        newest = dict(stored.keys()).items()
        for key, model in stored.items():
            reason = _why_unreadable(model, snapshot, withheld, key in newest)
            if not reason and key in newest and key in self.with_external:
                reason = self._why_not_loaded(key)  # now, since loading takes longer than a round may wait
            if reason:
                log.warning("model not offered", extra={"agent": key[0], "version": key[1], "reason": reason})
            else:
                self.offered[key] = model

    def keep(self, version: str, models: Mapping[str, Model], external: ExternalModel | None) -> None:
        """Store a version's models, and then offer them. Earlier models stay, for earlier releases."""
        learned = {(name, version): model for name, model in models.items()}
        self._store.add_models(learned, pack_external(external) if external else None)
        if external:
            self.with_external |= learned.keys()
        self.offered.update(learned)

    def _why_not_loaded(self, key: Key) -> str:
        """Load an external model. If that fails the node starts all the same, so that it can be trained again."""
        try:
            self.external(key)
        except StateError as error:
            return f"{error} ({error.__cause__!r})"
        return ""


def _why_unreadable(model: Model, snapshot: Snapshot, withheld: Collection[str], is_newest: bool) -> str:
    """Return why the table no longer fits a model, if it doesn't. If the newest meets a bad cell, the node stops."""
    try:
        for column in model.columns:
            if (header := match_column(snapshot.frame, column.name)) is None or header in withheld:
                return f'It reads "{column.name}", which the file lacks or this node was told to leave out.'
        snapshot.read_as(model.columns)
    except InputError as error:
        if is_newest:
            raise
        return str(error)
    return ""
