"""Removing ids from a crowd's tables, a few records at a time."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial

from wocbots.crowd.answers import Forgotten
from wocbots.store.access import Access
from wocbots.store.crowd.erasure import ERASED_AT_ONCE
from wocbots.store.crowd.file import CrowdFile
from wocbots.store.crowd.training_rows import Blanked


@dataclass
class _Erased:
    ids: set[str] = field(default_factory=set)
    requests: set[str] = field(default_factory=set)
    decisions: int = 0
    outcomes: int = 0
    trainings: int = 0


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
