"""The search for decisions: what was typed, and the page that it finds."""

import re
from dataclasses import replace

from aggregator_service.live_view.paging import PAGE_ROWS, Page, PagedForm, page_of
from wocbots.client.records import search_for
from wocbots.crowd.answers import Decision, DecisionSearch
from wocbots.errors import InputError
from wocbots.store.store import Store


class DecisionForm(PagedForm):
    """A search for decisions. Fields are kept as they were typed, so that a mistake can be shown beside them."""

    id: str = ""
    number: str = ""
    since: str = ""
    until: str = ""

    @property
    def narrows(self) -> bool:
        return any((self.id, self.number, self.since, self.until))

    def search(self) -> DecisionSearch:
        search = search_for(self.id or None, self.since or None, self.until or None)
        return replace(search, most=PAGE_ROWS, before=self.before)


async def decision_page(store: Store, form: DecisionForm) -> Page[Decision]:
    if form.number:
        return Page(await store.find_decision(form.search(), _read_number(form.number)))
    found, numbers = await store.find_page(form.search())
    return page_of(found, [each.decision for each in found], numbers, form.before)


def _read_number(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,40}", digits := text.replace(",", "")):
        raise InputError(f'"{text}" is not the number of a decision. If it is an id, put it under "Id".')
    return int(digits)
