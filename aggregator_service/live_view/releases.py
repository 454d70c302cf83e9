"""The releases that matter now, and a page of their history."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

from aggregator_service.live_view.paging import PAGE_ROWS, Page, PagedForm, page_of
from wocbots.crowd.answers import Release
from wocbots.store.crowd.file import CrowdFile


class ReleaseForm(PagedForm):
    all: bool = False  # with every reweighting, of which there may be thousands


@dataclass(frozen=True)
class CurrentReleases:
    live: Release | None
    waiting: list[int]


def current_releases(file: CrowdFile) -> CurrentReleases:
    live = file.releases.live()
    return CurrentReleases(_listed(file, [live.version])[0] if live else None, file.releases.waiting())


def release_page(file: CrowdFile, form: ReleaseForm) -> Page[Release]:
    numbers = file.releases.numbers() if form.all else _main_numbers(file)
    below = numbers[: bisect_left(numbers, form.before)] if form.before else numbers
    shown = below[-PAGE_ROWS:][::-1]
    return page_of(_listed(file, shown), shown, numbers, form.before)


def _main_numbers(file: CrowdFile) -> list[int]:
    live = file.releases.live()
    return sorted(
        {*file.releases.main_changes(), *file.releases.waiting(), *([live.version] if live else [])}
    )


def _listed(file: CrowdFile, numbers: Sequence[int]) -> list[Release]:
    return [
        each for number in numbers for each in file.releases.listed(number - 1, 1) if each.release == number
    ]
