"""Putting a backup in a crowd's place, without undoing what must never be undone, and moving a crowd."""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from wocbots.crowd.link import run_now
from wocbots.errors import InputError, StorageError
from wocbots.store.access.at_rest import AtRest
from wocbots.store.backups import copy_checked, kind_at
from wocbots.store.crowd.continuity import Carried
from wocbots.store.crowd.erasure.forgotten_ids import ForgottenId
from wocbots.store.crowd.file import CrowdFile, go_on_after_loss, reading, writing
from wocbots.store.location import Location, holds, locked, open_to_read, open_to_write, version_at
from wocbots.store.schema import CROWD_FILE, MODEL_FILE
from wocbots.store.sqlite.format import Format
from wocbots.store.sqlite.wal import beside
from wocbots.store.sqlite_access.backups import RESTORE_DRAFT, remove_draft, sync_folder
from wocbots.store.sqlite_access.old_bytes import erase_for_good

_FIRST_TO_NOTE_FORGETTING = 6  # format


@dataclass(frozen=True)
class Restored:
    kept: Path | str | None  # the file, or the schema, that the replaced crowd is in now
    forgotten: int  # ids of the backup that had been forgotten since
    next_decision: int  # or 0 for a party's state
    notes: tuple[str, ...]


def restore(backup: Location, to: Location, now: float | None = None) -> Restored:
    """Put a copy of the backup at `to`. The crowd that it replaces is kept beside the new one."""
    if holds(backup, MODEL_FILE):
        return _restore_party(backup, to)
    _require_two(backup, to)
    return _restore(backup, to, now, is_whole=False)


def move(crowd: Location, to: Location) -> Restored:
    """Put a crowd that is not being served at `to`, where its numbers go on. What stays behind becomes a backup."""
    if kind_at(crowd) is MODEL_FILE:
        return _restore_party(crowd, to)
    _require_two(crowd, to)
    with writing(crowd, create=False) as file:
        if file.sql.read(lambda _: file.continuity.is_backup()):
            raise InputError(
                f"{crowd} is a backup, and its crowd may have gone on since. "
                "Give --move the crowd itself, or restore this backup without --move."
            )
        moved = _restore(crowd, to, None, is_whole=True)
        with file.transaction():
            file.continuity.mark_as_backup()
    return moved


def _restore(backup: Location, to: Location, now: float | None, is_whole: bool) -> Restored:
    notes: tuple[str, ...] = ()
    if version_at(backup, CROWD_FILE) < _FIRST_TO_NOTE_FORGETTING:
        notes = ("An earlier wocbots made this backup. Forget again any id that it forgot afterwards.",)
    with _drafting(to) as draft:
        carried = _read(to)
        if is_whole and carried and carried.is_backup:  # as an earlier move left it, so it knows nothing more
            carried = carried._replace(rows={}, forgotten=set())
        copy_checked(backup, draft, CROWD_FILE)
        with (access := AtRest(draft)).holding() as file:
            forgotten = _forget_again(access, draft, carried.forgotten) if carried else 0
            with file.transaction():
                if (carried and file.continuity.take_over(carried)) or is_whole:
                    file.continuity.go_on_after(0, 0)
                else:
                    file.continuity.go_on_after_loss(now)
                notes += file.continuity.loss_notes()
                last, _ = file.continuity.last_numbers()
        kept = _put_in_place(draft, to, CROWD_FILE, keep=bool(carried and any(carried.numbers)))
        return Restored(kept, forgotten, last + 1, notes)


def _restore_party(backup: Location, to: Location) -> Restored:
    with _drafting(to) as draft:
        if to.exists() if isinstance(to, Path) else holds(to, MODEL_FILE):
            raise InputError(
                f"{to} is taken, and a party's state is restored only to a new place. Name another."
            )
        copy_checked(backup, draft, MODEL_FILE)
        return Restored(_put_in_place(draft, to, MODEL_FILE, keep=False), 0, 0, ())


def _require_two(backup: Location, to: Location) -> None:
    version_at(backup, CROWD_FILE)
    if backup == to or (
        isinstance(backup, Path) and isinstance(to, Path) and to.exists() and to.samefile(backup)
    ):
        raise InputError(f"{backup} is the file that it would replace. Give the crowd file's name as --to.")


@contextmanager
def _drafting(to: Location) -> Iterator[Path]:
    """Keep everyone else from `to`, and yield the name of a file in which to prepare what will go there."""
    with locked(to, f"{to} is in use by an aggregator or another command. Stop that first."):
        if not isinstance(to, Path):
            with TemporaryDirectory() as folder:
                yield Path(folder, "restored")
            return
        remove_draft(to)
        try:
            yield beside(to, RESTORE_DRAFT)
        finally:
            remove_draft(to)


def _put_in_place(draft: Path, to: Location, kind: Format, keep: bool) -> Path | str | None:
    """Return where the replaced crowd is now. A database's is kept only if `keep` is given."""
    if isinstance(to, Path):
        return _swap(draft, to.resolve())
    from wocbots.store.postgres.sql import PostgresSql

    with closing(open_to_read(draft, kind)) as source, closing(PostgresSql(to, kind, True, True)) as sql:

        def replace(_: object) -> str | None:
            kept = sql.set_aside() if keep else None
            source.read(sql.copy_from)
            return kept

        kept = sql.write(replace)
        sql.vacuum()
    return kept


def _read(location: Location) -> Carried | None:
    """Return what to carry over, or None if the crowd is gone or its file is damaged."""
    if not isinstance(location, Path):
        if not holds(location, CROWD_FILE):
            return None
        with closing(open_to_write(location, CROWD_FILE, True, go_on_after_loss)) as sql:
            return sql.read(lambda _: CrowdFile(location, sql).continuity.to_carry())
    if not location.exists():
        return None
    try:
        _require_crowd_file(location)
        with reading(location) as old:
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
