"""Putting a backup in a crowd file's place, without undoing what must never be undone."""

import json
import shutil
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from hashlib import sha256
from itertools import count
from pathlib import Path
from sqlite3 import Connection
from typing import Any

import numpy as np

from wocbots.crowd.link import run_now
from wocbots.errors import InputError, StorageError
from wocbots.store.backups import RESTORE_DRAFT, copy_checked, remove_draft, sync_folder
from wocbots.store.crowd import losses
from wocbots.store.crowd.file import CrowdFile
from wocbots.store.crowd.forgotten_ids import ForgottenId, add_forgotten, forgotten_among, read_forgotten
from wocbots.store.operations.forgetting import erase_ids
from wocbots.store.schema import CROWD_FILE
from wocbots.store.sqlite.at_rest import FileAtRest
from wocbots.store.sqlite.format import explained
from wocbots.store.sqlite.locks import locked
from wocbots.store.sqlite.wal import beside

_MERGED = (
    "shut_out",
    "refusals",
    "forgotten_requests",
    "losses",
)  # the replaced file's rows are added to these
_FIRST_TO_NOTE_FORGETTING = 6  # format


@dataclass(frozen=True)
class Restored:
    kept: Path | None  # where the replaced file is now
    forgotten: int  # ids of the backup that had been forgotten since
    next_decision: int
    notes: tuple[str, ...]


@dataclass(frozen=True)
class _Carried:
    """What is read from the file that is being replaced."""

    origin: object
    is_backup: bool
    numbers: tuple[int, int]
    clock: str | None
    forgotten: set[ForgottenId]
    answers: list[Any]
    rows: dict[str, list[Any]]

    def continues(self, backup: Connection) -> bool:
        """False for another crowd, an older copy, or the empty file that an aggregator makes for a lost one."""
        is_later = all(a >= b for a, b in zip(self.numbers, losses.last_numbers(backup), strict=True))
        return is_later and not self.is_backup and self.origin == _origin(backup)


def restore(backup: Path, path: Path, now: float | None = None) -> Restored:
    """The backup is left as it is, and the replaced file is kept beside the new one."""
    notes: tuple[str, ...] = ()
    if CROWD_FILE.version_of(backup) < _FIRST_TO_NOTE_FORGETTING:
        notes = ("An earlier wocbots made this backup. Forget again any id that it forgot afterwards.",)
    if path.exists() and path.samefile(backup):
        raise InputError(f"{backup} is the file that it would replace. Give the crowd file's name as --to.")
    with locked(path, f"{path} is in use by an aggregator or another command. Stop that first."):
        carried, draft = _read(path), beside(path, RESTORE_DRAFT)
        remove_draft(path)
        try:
            copy_checked(backup, draft)
            with (access := FileAtRest(draft)).holding() as file:
                forgotten = _forget_again(access, carried.forgotten) if carried else 0
                with file.transaction():
                    is_whole = carried is not None and carried.continues(file.connection)
                    if carried:
                        _carry(carried, file, is_whole)
                    if not is_whole:
                        losses.go_on_after_loss(file.connection, time.time() if now is None else now)
                    notes += losses.loss_notes(file.connection)
                    last, _ = losses.last_numbers(file.connection)
            return Restored(_swap(draft, path.resolve()), forgotten, last + 1, notes)
        finally:
            remove_draft(path)


def _read(path: Path) -> _Carried | None:
    """Return None if the file is gone or damaged."""
    if not path.exists():
        return None
    try:
        _require_crowd_file(path)
        with closing(CROWD_FILE.open(path)) as old, explained(path):
            return _Carried(
                _origin(old),
                losses.is_backup(old),
                losses.last_numbers(old),
                old.execute("SELECT time FROM clock").fetchone()[0],
                read_forgotten(old),
                old.execute("SELECT key, party, rho, answers FROM label_answers").fetchall(),
                {table: old.execute(f"SELECT * FROM {table}").fetchall() for table in _MERGED},
            )
    except StorageError as error:
        if getattr(error.__cause__, "sqlite_errorname", "").startswith("SQLITE_CORRUPT"):
            return None
        raise


def _require_crowd_file(path: Path) -> None:
    try:
        CROWD_FILE.version_of(path)
    except InputError as error:
        raise InputError(
            f"{path} is not a crowd file, and won't be replaced. If it is one that is damaged, move it away."
        ) from error


def _origin(connection: Connection) -> object:
    """Return what every copy of one crowd file has in common: the time and the model of its first release."""
    query = """SELECT saved_at, json_extract(crowds.crowd, '$.agents[0].version')
        FROM trusts JOIN crowds ON crowds.id = trusts.crowd ORDER BY version LIMIT 1"""
    return connection.execute(query).fetchone() or object()  # with no release, it is like no other


def _forget_again(access: FileAtRest, entries: set[ForgottenId]) -> int:
    """Only what was forgotten after the backup, since a customer who was forgotten earlier may have come back."""
    with access.holding() as file, file.transaction():
        since = entries - read_forgotten(file.connection)
        ids = forgotten_among(_stored_ids(file.connection), since) if since else set()
        add_forgotten(file.connection, since)
    if ids:
        run_now(erase_ids(access, ids))
    return len(ids)


def _stored_ids(connection: Connection) -> Iterator[str]:
    for (text,) in connection.execute("SELECT ids FROM rounds UNION ALL SELECT ids FROM training_rows"):
        yield from filter(None, json.loads(text))
    for (each,) in connection.execute("SELECT id FROM outcomes UNION ALL SELECT id FROM looked_up"):
        yield each


def _carry(carried: _Carried, file: CrowdFile, is_whole: bool) -> None:
    connection = file.connection
    if is_whole:  # so that a revocation that was lifted stays lifted
        connection.execute("DELETE FROM shut_out")
        connection.execute("UPDATE clock SET time = coalesce(?, time)", [carried.clock])
    for table, rows in carried.rows.items():
        for row in rows:
            connection.execute(f"REPLACE INTO {table} VALUES ({', '.join('?' * len(row))})", row)
    for key, party, rho, packed in carried.answers:
        kept, _ = file.label_answers.keep_first(key, party, rho, answers := np.frombuffer(packed, "<i8"))
        if not np.array_equal(kept, answers):  # each file drew its own noise, so both were spent
            file.label_answers.keep_first(sha256(key + packed).digest(), party, rho, answers)
    losses.go_on_after(connection, *carried.numbers)


def _swap(draft: Path, path: Path) -> Path | None:
    """Return the new name of the replaced file, which takes its log along."""
    names = (beside(path, f".replaced-{number}") for number in count(1))
    kept = next(name for name in names if not (name.exists() or beside(name, "-wal").exists()))
    if existed := path.exists():
        shutil.copymode(path, draft)
    for suffix in ("", "-wal", "-shm", "-journal"):
        with suppress(FileNotFoundError):
            beside(path, suffix).rename(beside(kept, suffix))
    draft.rename(path)
    sync_folder(path.parent)
    return kept if existed else None
