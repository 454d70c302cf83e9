"""Removing ids from a crowd file: first from its tables, and then from its bytes."""

import json
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from wocbots.crowd.answers import Forgotten
from wocbots.errors import StateError, StorageError
from wocbots.store.access import Access
from wocbots.store.backups import remove_draft
from wocbots.store.crowd.erasure import ERASED_AT_ONCE
from wocbots.store.crowd.file import CrowdFile
from wocbots.store.crowd.forgotten_ids import note_forgotten
from wocbots.store.crowd.training_rows import Blanked
from wocbots.store.sqlite.file_bytes import lingers
from wocbots.store.sqlite.wal import empty_wal, stale_wals

T = TypeVar("T")

CHECKPOINT_TRIES = 150  # about three seconds


@dataclass(frozen=True)
class SoleAccess:
    """For a process that has the file to itself. It never waits, so it needs no event loop."""

    file: CrowdFile

    async def read(self, work: Callable[[CrowdFile], T]) -> T:
        with self.file.transaction():
            return work(self.file)

    write = read

    async def maintain(self, work: Callable[[CrowdFile], T]) -> T:
        return work(self.file)


@dataclass
class _Erased:
    ids: set[str] = field(default_factory=set)
    requests: set[str] = field(default_factory=set)
    decisions: int = 0
    outcomes: int = 0
    trainings: int = 0


async def forget(access: Access, ids: Collection[str]) -> Forgotten:
    """Erase the ids, and note their digests for a restore. It may be cut short at any step, and run again."""
    await access.write(lambda file: note_forgotten(file.connection, ids))
    return await erase_ids(access, ids)


async def erase_ids(access: Access, ids: Collection[str]) -> Forgotten:
    erased, must_vacuum = _Erased(), await access.read(_needs_vacuum)
    await access.write(partial(_set_needs_vacuum, True))
    await access.read(lambda file: remove_draft(file.path))
    await _erase_decisions(access, ids, erased)
    await _erase_outcomes(access, ids, erased)
    await _blank_training_rows(access, ids, erased)
    erased.ids |= await access.write(lambda file: file.looked_up.erase(ids))
    unknown = tuple(each for each in ids if each not in erased.ids)
    forgotten = Forgotten(erased.decisions, erased.outcomes, erased.trainings, unknown)
    try:
        await _clear_bytes(access, {*ids, *erased.requests}, must_vacuum)
    except StateError as error:
        raise StateError(
            f"Removed {forgotten.summary} from the tables, but the old bytes may remain. {error} "
            "Then run `wocbots forget` again."
        ) from error
    return forgotten


async def _erase_decisions(access: Access, ids: Collection[str], erased: _Erased) -> None:
    def erase(numbers: list[int], file: CrowdFile) -> tuple[set[str], int]:
        return file.erasure.retire_requests(numbers), file.erasure.erase(numbers)

    found = await access.read(lambda file: file.decisions.index.decisions_on(ids))
    numbers = sorted(number for each in found.values() for number in each)
    erased.ids |= found.keys()
    for part in await access.read(lambda file: list(file.erasure.in_small_parts(numbers))):
        requests, count = await access.write(partial(erase, part))
        erased.requests |= requests
        erased.decisions += count


async def _erase_outcomes(access: Access, ids: Collection[str], erased: _Erased) -> None:
    def erase(numbers: list[int], file: CrowdFile) -> None:
        file.outcomes.erase(numbers)

    found = await access.read(lambda file: file.outcomes.ids_by_number(ids))
    numbers, erased.outcomes = list(found), len(found)
    erased.ids.update(found.values())
    for start in range(0, len(numbers), ERASED_AT_ONCE):
        await access.write(partial(erase, numbers[start : start + ERASED_AT_ONCE]))


async def _blank_training_rows(access: Access, ids: Collection[str], erased: _Erased) -> None:
    def blank(training: str, file: CrowdFile) -> Blanked | None:
        return file.training_rows.blanked(training, ids)

    def replace(blanked: Blanked, file: CrowdFile) -> None:
        file.training_rows.replace(blanked)

    for training in await access.read(lambda file: file.training_rows.trainings()):
        if blanked := await access.read(partial(blank, training)):
            await access.write(partial(replace, blanked))
            erased.ids |= blanked.removed
            erased.trainings += 1


async def _clear_bytes(access: Access, texts: Collection[str], must_vacuum: bool) -> None:
    """Deleting overwrites a row. Rewriting the whole file holds up the writer, so that is done only if need be."""
    spellings = {form.encode() for text in texts for form in (text, json.dumps(text)[1:-1])}
    await _empty_wal(access)
    if must_vacuum or await access.read(lambda file: lingers(file.path, spellings)):
        await _vacuum(access)
        await _empty_wal(access)
    await access.write(partial(_set_needs_vacuum, False))
    if stale := await access.read(lambda file: stale_wals(file.path)):
        raise StateError(f"{stale[0]} is the log of an earlier crowd file, and may hold them. Delete it.")


async def _empty_wal(access: Access) -> None:
    for _ in range(CHECKPOINT_TRIES):
        if await access.maintain(lambda file: empty_wal(file.connection)):
            return
    raise StateError("A reader, such as a sqlite3 shell or a backup, is in a transaction. Let it end.")


async def _vacuum(access: Access) -> None:
    try:
        await access.maintain(lambda file: file.connection.execute("VACUUM").fetchall())
    except StorageError as error:
        raise StateError(f"{error} Rewriting it takes its size again, beside it and in TMPDIR.") from error


def _needs_vacuum(file: CrowdFile) -> bool:
    """True after an upgrade or an unfinished `forget`, when nobody knows what the free space holds."""
    return bool(file.connection.execute("SELECT needs_vacuum FROM totals").fetchone()[0])


def _set_needs_vacuum(needed: bool, file: CrowdFile) -> None:
    file.connection.execute("UPDATE totals SET needs_vacuum = ?", [needed])
