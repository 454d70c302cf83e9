"""The search for decisions: what was typed, and the page that it finds."""

import re
from dataclasses import replace

from aggregator_service.live_view.paging import PAGE_ROWS, Page, PagedForm, page_of
from wocbots.client.records import search_for
from wocbots.crowd.answers import Decision, DecisionSearch
from wocbots.errors import InputError, NotFoundError
from wocbots.store.crowd.file import CrowdFile
from wocbots.store.operations.queries import find_decisions, numbers_searched


class DecisionForm(PagedForm):
    """Fields are kept as they were typed, so that a mistake can be shown beside them."""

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


def decision_page(file: CrowdFile, form: DecisionForm) -> Page[Decision]:
    search = form.search()
    if form.number:
        return Page(_numbered(file, search, _read_number(form.number)))
    found, numbers = find_decisions(file, search), numbers_searched(file, search)
    if not search.row:  # then they are a span, which may have gaps
        newer = file.decisions.numbers_from(max([form.before, *numbers[:1]]), PAGE_ROWS)
        numbers = sorted({*numbers[:1], *(each for each in newer if each in numbers)})
    return page_of(found, [each.decision for each in found], numbers, form.before)


def _numbered(file: CrowdFile, search: DecisionSearch, number: int) -> list[Decision]:
    """That decision, if it fits the rest of the search."""
    if not any(file.decisions.numbered([number])):
        raise NotFoundError(f"There is no decision {number}. Check the number, or search by id.")
    found = find_decisions(file, replace(search, most=1, before=number + 1))
    return [each for each in found if each.decision == number]


def _read_number(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", digits := text.replace(",", "")):
        raise InputError(f'"{text}" is not the number of a decision. If it is an id, put it under "Id".')
    return int(digits)
