"""What `wocbots panel` prints in a terminal. A name is never read as markup or as a control code."""

from collections.abc import Iterator, Sequence

from rich import box, table
from rich.console import Group, RenderableType
from rich.text import Text

from wocbots.data.escaping import printable
from wocbots.games.panels.panel import Panel
from wocbots.games.reports import panel as findings
from wocbots.reports.page import Table

GAP = 3  # between columns
NARROWEST_LABEL = 14


def panels_text(panels: Sequence[Panel], top: int, width: int) -> Group:
    """Lay out the panels for a terminal, listing the `top` most trusted people of each."""
    parts: list[RenderableType] = []
    if len(panels) > 1:
        sentence, overview = findings.overview(panels)
        parts += [Text(sentence), _laid_out(overview, width)]
    for title, panel in findings.titled(panels).items():
        parts += _panel(panel, title, top, width)
    return Group(*parts, Text(f"{findings.BRIER_LEGEND} {findings.TRUST_LEGEND}", "dim"))


def _panel(panel: Panel, title: str, top: int, width: int) -> Iterator[RenderableType]:
    people, waiting = panel.forecasters, panel.open_questions
    yield Text(
        f"{title}: {len(people)} people; questions: {panel.resolved} resolved, {len(waiting)} open", "bold"
    )
    yield from map(Text, findings.verdict(panel.score))
    yield _laid_out(findings.people_table(people.head(top)), width)
    if len(people) > top:
        yield Text(f"And {len(people) - top} less trusted. Pass --top {len(people)} to list them all.\n")
    sentence, groups = findings.sharing(people)
    yield Text("\n  ".join([sentence, *map(printable, groups)]) + "\n")
    if len(waiting):
        yield _laid_out(findings.open_table(waiting), width)


def _laid_out(cells: Table, width: int) -> RenderableType:
    """Fit a table to the width by folding its labels. If the figures still don't fit, each row becomes a paragraph."""
    rows = [list(map(printable, row)) for row in cells.rows]
    widest = [max(map(len, column)) for column in zip(cells.header, *rows, strict=True)]
    needed = [min(each, NARROWEST_LABEL) for each in widest[: cells.labels]] + widest[cells.labels :]
    if sum(needed) + GAP * len(needed) + 1 > width:
        paragraphs = ("\n  ".join(map(": ".join, zip(cells.header, row, strict=True))) for row in rows)
        return Text("\n".join(["", *paragraphs, ""]))
    labels = [table.Column(name, overflow="fold") for name in cells.header[: cells.labels]]
    figures = [table.Column(name, justify="right", no_wrap=True) for name in cells.header[cells.labels :]]
    drawn = table.Table(*labels, *figures, box=box.SIMPLE_HEAD)
    for row in rows:
        drawn.add_row(*map(Text, row))
    return drawn
