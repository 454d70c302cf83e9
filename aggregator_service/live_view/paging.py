"""Paging of numbered records, newest first. A page lists those below a number, so new records don't shift it."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar
from urllib.parse import urlencode

from pydantic import BaseModel, Field

T = TypeVar("T")

PAGE_ROWS = 25


def address(path: str, question: str, **query: object) -> str:
    """Return the address of a question's page. The first question is "", and its addresses don't name it."""
    given = {name: value for name, value in {"question": question, **query}.items() if value}
    return f"{path}?{urlencode(given)}" if given else path


class PagedForm(BaseModel, str_strip_whitespace=True):
    """The query in a list's address."""

    question: str = ""
    before: Annotated[int, Field(ge=0, le=2**62)] = 0  # 0 is the newest page, which follows new records

    def link(self, before: int) -> str:
        """Return the query string of another page of the same search."""
        return "?" + urlencode(self.model_copy(update={"before": before}).model_dump(exclude_defaults=True))


@dataclass(frozen=True)
class Page(Generic[T]):
    """One page of a list. `newer` and `older` are the `before` of the pages beside it, if there are any."""

    rows: Sequence[T]
    newer: int | None = None
    older: int | None = None


def page_of(rows: Sequence[T], shown: Sequence[int], numbers: Sequence[int], before: int) -> Page[T]:
    """Return the page of these rows. `shown` are their numbers, and `numbers` those of the whole list, ascending."""
    above = numbers[bisect_left(numbers, before) :] if before else ()
    newer = above[:PAGE_ROWS][-1] + 1 if above else None
    return Page(rows, newer, shown[-1] if shown and numbers[0] < shown[-1] else None)
