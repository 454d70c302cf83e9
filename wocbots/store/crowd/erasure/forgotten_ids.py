"""Salted digests of the ids that were forgotten, so that neither a restore nor a training brings them back."""

import json
import secrets
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from wocbots.data.ids.digests import salted_digest
from wocbots.store.crowd.table import Table


class ForgottenId(NamedTuple):
    entry: bytes  # random, since a customer may come back and be forgotten again
    salt: bytes
    digest: bytes


class ForgottenIds(Table):
    def note(self, ids: Collection[str]) -> bytes:
        """Add these ids' digests, and return their salt. Entries share one, so that each id is digested once."""
        salt = self._sql.value("SELECT salt FROM forgotten_ids LIMIT 1") or secrets.token_bytes(16)
        self.add(ForgottenId(secrets.token_bytes(16), salt, salted_digest(salt, each)) for each in ids)
        return salt

    def add(self, entries: Iterable[ForgottenId]) -> None:
        self._sql.insert_many("forgotten_ids", ForgottenId._fields, entries)

    def entries(self) -> set[ForgottenId]:
        return {ForgottenId(*row) for row in self._sql.whole("forgotten_ids")}

    def still_stored(self, entries: Collection[ForgottenId]) -> set[str]:
        """Return the ids, in any table, that these entries are of."""
        return _named_by(entries, self._stored_ids())

    def among(self, ids: Iterable[str]) -> set[str]:
        """Return those of the ids that were ever forgotten."""
        return _named_by(self.entries(), ids)

    def _stored_ids(self) -> Iterator[str]:
        for (text,) in self._sql.stream("SELECT ids FROM rounds UNION ALL SELECT ids FROM training_rows"):
            yield from filter(None, json.loads(text))
        for (each,) in self._sql.stream("SELECT id FROM outcomes UNION ALL SELECT id FROM looked_up"):
            yield each


def _named_by(entries: Collection[ForgottenId], ids: Iterable[str]) -> set[str]:
    salts, digests = {each.salt for each in entries}, {each.digest for each in entries}
    return {each for each in ids for salt in salts if salted_digest(salt, each) in digests}
