"""Salted digests of the ids that were forgotten, so that a restore can forget them again."""

import hmac
import json
import secrets
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from wocbots.store.crowd.table import Table


class ForgottenId(NamedTuple):
    entry: bytes  # random, since a customer may come back and be forgotten again
    salt: bytes
    digest: bytes


class ForgottenIds(Table):
    def note(self, ids: Collection[str]) -> None:
        """Add these ids' digests. A file's entries share a salt, so that a restore digests each stored id once."""
        salt = self._sql.value("SELECT salt FROM forgotten_ids LIMIT 1") or secrets.token_bytes(16)
        self.add(ForgottenId(secrets.token_bytes(16), salt, _digest(salt, each)) for each in ids)

    def add(self, entries: Iterable[ForgottenId]) -> None:
        self._sql.insert_many("forgotten_ids", ForgottenId._fields, entries)

    def entries(self) -> set[ForgottenId]:
        return {ForgottenId(*row) for row in self._sql.whole("forgotten_ids")}

    def still_stored(self, entries: Collection[ForgottenId]) -> set[str]:
        """Return the ids, in any table, that these entries are of."""
        salts, digests = {each.salt for each in entries}, {each.digest for each in entries}
        return {each for each in self._stored_ids() for salt in salts if _digest(salt, each) in digests}

    def _stored_ids(self) -> Iterator[str]:
        for (text,) in self._sql.stream("SELECT ids FROM rounds UNION ALL SELECT ids FROM training_rows"):
            yield from filter(None, json.loads(text))
        for (each,) in self._sql.stream("SELECT id FROM outcomes UNION ALL SELECT id FROM looked_up"):
            yield each


def _digest(salt: bytes, row_id: str) -> bytes:
    return hmac.digest(salt, row_id.encode(), "sha256")
