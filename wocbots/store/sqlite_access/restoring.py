"""Putting a backup in a crowd file's place, without undoing what must never be undone."""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from wocbots.crowd.link import run_now
from wocbots.errors import InputError, StorageError
from wocbots.store.at_rest import AtRest
from wocbots.store.crowd.continuity import Carried
from wocbots.store.crowd.file import reading
from wocbots.store.crowd.forgotten_ids import ForgottenId
from wocbots.store.schema import CROWD_FILE
from wocbots.store.sqlite.locks import locked
from wocbots.store.sqlite.wal import beside
from wocbots.store.sqlite_access.backups import RESTORE_DRAFT, copy_checked, remove_draft, sync_folder
from wocbots.store.sqlite_access.old_bytes import erase_for_good

_FIRST_TO_NOTE_FORGETTING = 6  # format


@dataclass(frozen=True)
class Restored:
    kept: Path | None  # where the replaced file is now
    forgotten: int  # ids of the backup that had been forgotten since
    next_decision: int
    notes: tuple[str, ...]


def restore(backup: Path, path: Path, now: float | None = None) -> Restored:
    """Put a copy of the backup at `path`. The replaced file is kept beside the new one."""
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
            with (access := AtRest(draft)).holding() as file:
                forgotten = _forget_again(access, draft, carried.forgotten) if carried else 0
                with file.transaction():
                    if not (carried and file.continuity.take_over(carried)):
                        file.continuity.go_on_after_loss(now)
                    notes += file.continuity.loss_notes()
                    last, _ = file.continuity.last_numbers()
            return Restored(_swap(draft, path.resolve()), forgotten, last + 1, notes)
        finally:
            remove_draft(path)


def _read(path: Path) -> Carried | None:
    """Return what to carry over, or None if the file is gone or damaged."""
    if not path.exists():
        return None
    try:
        _require_crowd_file(path)
        with reading(path) as old:
            return old.continuity.to_carry()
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


def _forget_again(access: AtRest, draft: Path, entries: set[ForgottenId]) -> int:
    """Forget what was forgotten after the backup. A customer who was forgotten earlier may have come back."""
    with access.holding() as file, file.transaction():
        since = entries - file.forgotten_ids.entries()
        ids = file.forgotten_ids.still_stored(since) if since else set()
        file.forgotten_ids.add(since)
    if ids:
        run_now(erase_for_good(access, draft, ids))
    return len(ids)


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
