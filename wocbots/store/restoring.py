"""Putting a backup in a crowd's place, without undoing what must never be undone, and moving a crowd."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from wocbots.crowd.link import run_now
from wocbots.errors import InputError
from wocbots.store.at_rest import AtRest, writing
from wocbots.store.backups import copy_checked
from wocbots.store.crowd.continuity import Continuity
from wocbots.store.crowd.erasure.forgotten_ids import ForgottenId
from wocbots.store.database import Database
from wocbots.store.location import Location, database_at
from wocbots.store.operations.forgetting import erase_for_good
from wocbots.store.schema import CROWD_FILE, MODEL_FILE
from wocbots.store.sqlite_access.backups import RESTORE_DRAFT

_FIRST_TO_NOTE_FORGETTING = 6  # format


@dataclass(frozen=True)
class Restored:
    kept: Path | str | None  # the file, or the schema, that the replaced crowd is in now
    forgotten: int  # ids of the backup that had been forgotten since
    next_decision: int  # or 0 for a party's state
    notes: tuple[str, ...]


def restore(backup: Location, to: Location, now: float | None = None) -> Restored:
    """Put a copy of the backup at `to`. The crowd that it replaces is kept beside the new one."""
    if database_at(backup).holds(MODEL_FILE):
        return _restore_party(backup, to)
    _require_two(backup, to)
    return _restore(backup, to, now, is_whole=False)


def move(crowd: Location, to: Location) -> Restored:
    """Put a crowd that is not being served at `to`, where its numbers go on. What stays behind becomes a backup."""
    if database_at(crowd).kind() is MODEL_FILE:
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
    if database_at(backup).version(CROWD_FILE) < _FIRST_TO_NOTE_FORGETTING:
        notes = ("An earlier wocbots made this backup. Forget again any id that it forgot afterwards.",)
    with _drafting(place := database_at(to)) as draft:
        carried = place.read_before_replacing(lambda sql: Continuity(sql).to_carry())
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
        kept = place.put_in_place(draft, CROWD_FILE, keep=bool(carried and any(carried.numbers)))
        return Restored(kept, forgotten, last + 1, notes)


def _restore_party(backup: Location, to: Location) -> Restored:
    with _drafting(place := database_at(to)) as draft:
        if place.is_taken(MODEL_FILE):
            raise InputError(
                f"{to} is taken, and a party's state is restored only to a new place. Name another."
            )
        copy_checked(backup, draft, MODEL_FILE)
        return Restored(place.put_in_place(draft, MODEL_FILE, keep=False), 0, 0, ())


def _require_two(backup: Location, to: Location) -> None:
    database_at(backup).version(CROWD_FILE)
    if backup == to or (
        isinstance(backup, Path) and isinstance(to, Path) and to.exists() and to.samefile(backup)
    ):
        raise InputError(f"{backup} is the file that it would replace. Give the crowd file's name as --to.")


@contextmanager
def _drafting(to: Database) -> Iterator[Path]:
    """Keep everyone else from `to`, and yield the name of a file in which to prepare what will go there."""
    busy = f"{to} is in use by an aggregator or another command. Stop that first."
    with to.locked(busy), to.drafting(RESTORE_DRAFT) as draft:
        yield draft


def _forget_again(access: AtRest, draft: Path, entries: set[ForgottenId]) -> int:
    """Forget what was forgotten after the backup. A customer who was forgotten earlier may have come back."""
    with access.holding() as file, file.transaction():
        since = entries - file.forgotten_ids.entries()
        ids = file.forgotten_ids.still_stored(since) if since else set()
        file.forgotten_ids.add(since)
    if ids:
        run_now(erase_for_good(access, draft, ids))
    return len(ids)
