"""Removing ids from a crowd, a few records at a time."""

# ruff: noqa: B023  (each lambda has run before its loop goes on)

from collections.abc import Collection, Mapping, Sequence
from functools import cache, partial

from wocbots.crowd.answers import Forgotten
from wocbots.data.columns.categories import names_of
from wocbots.data.columns.column import Column
from wocbots.data.spelling import fold
from wocbots.errors import StateError, UnavailableError
from wocbots.store import models
from wocbots.store.access.interface import Access, in_parts
from wocbots.store.crowd.decisions import rounds_with
from wocbots.store.crowd.file import CrowdFile
from wocbots.store.location import Location, database_at


def parties_asked(file: CrowdFile, ids: Collection[str]) -> set[str]:
    """Return the parties that may know of the ids. All live ones may, since a what-if leaves no record."""
    decisions = [number for each in file.decisions.index.of_all_questions(ids).values() for number in each]
    releases = {head.release for head, _ in rounds_with(file.sql, decisions)}
    releases |= {each.version for each in file.releases.all_live()}
    holders = file.sql.column("SELECT DISTINCT holder FROM looked_up WHERE id IN :ids", ids=ids)
    looked_up_at = {each.partition("/")[0] for each in holders}
    return file.releases.parties_of(releases, file.training_rows.having(ids)) | looked_up_at


def begin_erasure(
    file: CrowdFile,
    ids: Collection[str],
    names: Mapping[str, Sequence[str]],
    parties: Collection[str],
    by: str,
) -> int:
    """Note the ids and open their receipt, and return its number. `names` are cells to erase from models, by column."""
    unwanted = {fold(header): cells for header, cells in names.items()}

    @cache
    def gone(column: Column) -> set[str]:
        return names_of(unwanted.get(fold(column.name), ()), column)

    if names:
        models.erase_names(file.sql, lambda column, name: name not in gone(column))
        file.releases.erase_names(lambda column, name: name not in gone(column))
        _set_needs_vacuum(True, file)
    return file.receipts.add(ids, file.forgotten_ids.note(ids), parties, by)


async def erase_for_good(access: Access, location: Location, ids: Collection[str]) -> Forgotten:
    """Erase the ids from the tables, and then from the bytes.

    `needs_vacuum` says that nobody knows what the free space holds, as after an upgrade or an unfinished erasure.
    """
    must_vacuum = await access.read(lambda file: file.sql.value("SELECT needs_vacuum FROM totals"))
    await access.write(partial(_set_needs_vacuum, True))
    forgotten, requests = await _erase_from_tables(access, ids)
    try:
        await clear_deleted(access, location, None if must_vacuum else {*ids, *requests})
    except UnavailableError:  # which a client tries again by itself
        raise
    except StateError as error:
        raise StateError(
            f"Removed {forgotten.summary} from the tables, but the old bytes may remain. {error} "
            "Then run `wocbots forget` again."
        ) from error
    return forgotten


async def clear_deleted(access: Access, location: Location, texts: Collection[str] | None) -> None:
    await database_at(location).clear_deleted(access, texts)
    await access.write(partial(_set_needs_vacuum, False))


async def _erase_from_tables(access: Access, ids: Collection[str]) -> tuple[Forgotten, set[str]]:
    """Return what was removed, and the request ids that went with it."""
    decided = await access.read(lambda file: file.decisions.index.of_all_questions(ids))
    numbers = sorted(number for each in decided.values() for number in each)
    decisions, requests = 0, set[str]()
    for part in await access.read(lambda file: list(file.erasure.in_small_parts(numbers))):
        retired, count = await access.write(
            lambda file: (file.erasure.retire_requests(part), file.erasure.erase(part))
        )
        decisions += count
        requests |= retired

    outcomes = await access.read(lambda file: file.outcomes.ids_by_number(ids))
    for some in in_parts(list(outcomes)):
        await access.write(lambda file: file.outcomes.erase(some))

    trainings, known = 0, {*decided, *outcomes.values()}
    for training in await access.read(lambda file: file.training_rows.trainings()):
        if blanked := await access.read(lambda file: file.training_rows.blanked(training, ids)):
            await access.write(lambda file: file.training_rows.replace(blanked))
            trainings += 1
            known |= blanked.removed

    for cohort in await access.read(lambda file: file.label_answers.cohort_keys()):
        await access.write(lambda file: file.label_answers.forget(cohort, ids))

    known |= await access.write(lambda file: file.looked_up.erase(ids))
    unknown = tuple(each for each in ids if each not in known)
    return Forgotten(decisions, len(outcomes), trainings, unknown), requests


def _set_needs_vacuum(needed: bool, file: CrowdFile) -> None:
    file.sql.run("UPDATE totals SET needs_vacuum = :needed", needed=needed)
