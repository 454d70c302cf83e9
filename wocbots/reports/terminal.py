"""Tables, lists and short phrases for a terminal."""

import shlex
from collections.abc import Iterable, Sequence

from rich.cells import cell_len, set_cell_size

from wocbots.data.escaping import printable
from wocbots.reports.short_names import short_names
from wocbots.targets.intervals import COVERAGE

WIDTH = 110  # at which sentences are wrapped
WIDEST_CELL = 60
NAMES_SHOWN = 3
INTERVAL = f"{COVERAGE:.0%} interval"


def table(header: Sequence[str], rows: Iterable[Sequence[str]], numbers: Sequence[int] = ()) -> str:
    """Lay out a table. The columns at the places in `numbers` are set to the right, and empty ones are left out."""
    body = [[printable(cell) for cell in row] for row in rows]
    columns = []
    for place, title in enumerate(header):
        cells = [printable(title), *(row[place] for row in body)]
        width = max(map(cell_len, cells))
        if any(cells[1:]):
            columns.append(
                [cell.rjust(width) if place in numbers else set_cell_size(cell, width) for cell in cells]
            )
    return "\n".join(f"  {'  '.join(line)}".rstrip() for line in zip(*columns, strict=True))


def listed(names: Sequence[str]) -> str:
    text = ", ".join(names)
    return text if len(text) <= WIDEST_CELL else f"{text[: WIDEST_CELL - 3]}..."


def some_of(names: Sequence[str], among: Iterable[str] = ()) -> str:
    """List the first few names, and count the rest. Each is shortened so as to be told from those it is `among`."""
    short = short_names([*names, *among])
    text = ", ".join(short[name] for name in names[:NAMES_SHOWN])
    return f"{text} and {len(names) - NAMES_SHOWN:,} more" if len(names) > NAMES_SHOWN else text


def command(*words: object) -> str:
    """Return a `wocbots` command that is ready to paste into a shell."""
    return printable(f"`wocbots {shlex.join(map(str, words))}`")


def release_text(release: int, live: bool, source: object) -> str:
    """Say whether a new release is live or held."""
    if live:
        return f"Release {release} is live."
    return f"Release {release} is held. To make it live, run {command('promote', source, release)}."


def percent(probability: float) -> str:
    """Format a probability as a percentage, without rounding it to a certainty."""
    if 0.9995 <= probability < 1:
        return ">99.9%"
    return "<0.1%" if 0 < probability < 0.0005 else f"{probability:.1%}"
