"""The live and waiting releases, and a page of the release history."""

from bisect import bisect_left
from dataclasses import dataclass

from aggregator_service.live_view.paging import PAGE_ROWS, Page, PagedForm, address, page_of
from wocbots.crowd.answers import Release
from wocbots.store.store import Store


class ReleaseForm(PagedForm):
    all: bool = False  # with every reweighting, of which there may be thousands


@dataclass(frozen=True)
class CurrentReleases:
    live: Release | None
    waiting: list[int]


def release_address(number: int, question: str) -> str:
    return f"{address('/releases', question, all='true', before=number + 1)}#release-{number}"


async def current_releases(store: Store) -> CurrentReleases:
    return CurrentReleases(*await store.current_releases())


async def release_page(store: Store, form: ReleaseForm) -> Page[Release]:
    numbers = await store.release_numbers(every=form.all)
    below = numbers[: bisect_left(numbers, form.before)] if form.before else numbers
    shown = below[-PAGE_ROWS:][::-1]
    return page_of(await store.releases_numbered(shown), shown, numbers, form.before)
