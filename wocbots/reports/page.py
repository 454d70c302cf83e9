"""The shell of every HTML report: one self-contained page, which fetches nothing.

A report's template lives in templates/, begins with `{% extends "page.html" %}` and fills the block
`content`, and `style` if it has rules of its own. The macros in parts.html lay out a Table, a chart, a
bar and a row of headline figures.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from wocbots.reports.short_names import short_names, shortened
from wocbots.reports.terminal import percent, table

if TYPE_CHECKING:
    from jinja2 import Environment

MISSING = "\N{EN DASH}"


@dataclass(frozen=True)
class Table:
    """Cells that are already text. The first `labels` columns are set to the left, the rest as numbers."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1

    def columns(self, *places: int) -> "Table":
        """Return a table of just the columns at these places."""
        header, *rows = ([row[place] for place in places] for row in (self.header, *self.rows))
        return Table(header, rows, labels=sum(place < self.labels for place in places))

    def text(self) -> str:
        """Lay the table out for a terminal."""
        return table(self.header, self.rows, numbers=range(self.labels, len(self.header)))


def number(value: float | None, digits: int = 3) -> str:
    """Format a figure for a reader, or a dash where there is none. This is also a filter in templates."""
    return f"{value:z,.{digits}f}" if value is not None and math.isfinite(value) else MISSING


def signed(value: float, digits: int = 3) -> str:
    """Format a difference with its sign. This is also a filter in templates."""
    return f"{value:+z,.{digits}f}"


def render_page(template: str, title: str, package: str = "wocbots.reports", **values: object) -> str:
    """Render a template of `package`. Every value is escaped, except a chart from `inline_svg`."""
    return _templates(package, __package__).get_template(template).render(title=title, **values)


def template_environment(*packages: str) -> "Environment":
    """Return an environment that takes each template from the first of these packages that has it."""
    from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined  # which text does not need

    loader = ChoiceLoader([PackageLoader(package) for package in packages])
    templates = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters.update(number=number, signed=signed)
    templates.globals.update(percent=percent, short_names=short_names, shortened=shortened)
    return templates


_templates = cache(template_environment)
