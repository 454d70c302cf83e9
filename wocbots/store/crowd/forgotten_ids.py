"""Salted digests of the ids that were forgotten, so that a restore can forget them again.

The caller holds the transaction.
"""

import hmac
import secrets
from collections.abc import Collection, Iterable
from sqlite3 import Connection
from typing import NamedTuple


class ForgottenId(NamedTuple):
    entry: bytes  # random, since a customer may come back and be forgotten again
    salt: bytes
    digest: bytes


def note_forgotten(connection: Connection, ids: Collection[str]) -> None:
    """A file's entries share a salt, so that a restore digests each stored id once."""
    (salt,) = connection.execute("SELECT salt FROM forgotten_ids").fetchone() or [secrets.token_bytes(16)]
    add_forgotten(
        connection, (ForgottenId(secrets.token_bytes(16), salt, _digest(salt, each)) for each in ids)
    )


def add_forgotten(connection: Connection, entries: Iterable[ForgottenId]) -> None:
    connection.executemany("INSERT INTO forgotten_ids VALUES (?, ?, ?)", entries)


def read_forgotten(connection: Connection) -> set[ForgottenId]:
    return {ForgottenId(*row) for row in connection.execute("SELECT * FROM forgotten_ids")}


def forgotten_among(ids: Iterable[str], entries: Collection[ForgottenId]) -> set[str]:
    salts, digests = {each.salt for each in entries}, {each.digest for each in entries}
    return {each for each in ids for salt in salts if _digest(salt, each) in digests}


def _digest(salt: bytes, row_id: str) -> bytes:
    return hmac.digest(salt, row_id.encode(), "sha256")
