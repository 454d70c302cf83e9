"""Removing ids from a crowd's tables, a few records at a time."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial

from wocbots.crowd.answers import Forgotten
from wocbots.data.columns.categories import names_of
from wocbots.data.columns.column import Column
from wocbots.data.spelling import fold
from wocbots.store import models
from wocbots.store.access.interface import Access
from wocbots.store.crowd.decisions import rounds_with
from wocbots.store.crowd.erasure.rounds import ERASED_AT_ONCE
from wocbots.store.crowd.file import CrowdFile
from wocbots.store.crowd.training_rows import Blanked


@dataclass
class _Erased:
    ids: set[str] = field(default_factory=set)
    requests: set[str] = field(default_factory=set)
    decisions: int = 0
    outcomes: int = 0
    trainings: int = 0


def parties_asked(file: CrowdFile, ids: Collection[str]) -> set[str]:
    """Return the parties that may know of the ids. All live ones may, since a what-if leaves no record."""
    decisions = [number for each in file.decisions.index.of_all_questions(ids).values() for number in each]
    rounds = [row[2] for row, _ in rounds_with(file.sql, decisions)]
    releases = file.sql.column("SELECT DISTINCT release FROM rounds WHERE id IN :rounds", rounds=rounds)
    releases += [each.version for each in file.releases.all_live()]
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
        file.sql.run("UPDATE totals SET needs_vacuum = 1")
    return file.receipts.add(ids, file.forgotten_ids.note(ids), parties, by)


async def erase_ids(access: Access, ids: Collection[str]) -> tuple[Forgotten, set[str]]:
    """Erase the ids. Return what was removed, and the request ids that went with it."""
    erased = _Erased()
    await _erase_decisions(access, ids, erased)
    await _erase_outcomes(access, ids, erased)
    await _blank_training_rows(access, ids, erased)
    await _erase_summed_labels(access, ids)
    erased.ids |= await access.write(lambda file: file.looked_up.erase(ids))
    unknown = tuple(each for each in ids if each not in erased.ids)
    return Forgotten(erased.decisions, erased.outcomes, erased.trainings, unknown), erased.requests


async def _erase_decisions(access: Access, ids: Collection[str], erased: _Erased) -> None:
    def erase(numbers: list[int], file: CrowdFile) -> tuple[set[str], int]:
        return file.erasure.retire_requests(numbers), file.erasure.erase(numbers)

    found = await access.read(lambda file: file.decisions.index.of_all_questions(ids))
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


async def _erase_summed_labels(access: Access, ids: Collection[str]) -> None:
    def erase(cohort: str, file: CrowdFile) -> None:
        file.label_answers.forget(cohort, ids)

    for cohort in await access.read(lambda file: file.label_answers.cohort_keys()):
        await access.write(partial(erase, cohort))
