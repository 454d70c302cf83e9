"""A command's output. Results go to standard output, and progress and notes go to standard error."""

import atexit
import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeVar

from wocbots.data.escaping import printable
from wocbots.errors import InputError

T = TypeVar("T")

_COUNT = re.compile(r": ([\d,]+) of ([\d,]+)$")  # ends the name of a step that gets a progress bar


def note(*lines: str) -> None:
    """Print each text as one line of standard error, even if someone has put control characters in it."""
    for line in lines:
        print(printable(line), file=sys.stderr, flush=True)


def is_printed(path: Path | None) -> bool:
    return path == Path("-")


def check_output(out: Path | None, *inputs: str | Path, as_json: bool = False) -> None:
    """Raise if writing `out` would destroy an input, or would mix with JSON on standard output."""
    if as_json and is_printed(out):
        raise InputError("The page and the JSON can't both go to standard output. Name a file for the page.")
    if out and out.exists() and any(Path(each).exists() and out.samefile(each) for each in inputs):
        raise InputError(f"{out} is one of this command's inputs, and would be lost. Write to another file.")


def write_page(path: Path, draw: Callable[[], str]) -> None:
    """Write the page that `draw` returns. Drawing may be slow, so a path that can't be written is refused first."""
    from wocbots.data.writing import whole_file

    with whole_file(path) as draft:
        draft.write_text(draw(), encoding="utf-8")
    note_page(path)


def note_page(path: Path) -> None:
    if not is_printed(path):
        note(f"Wrote {path}. Open it in a browser.")


def print_json(value: object) -> None:
    from wocbots.rpc.messages.plain import to_plain

    print(json.dumps(to_plain(value), indent=2, allow_nan=False))


def print_result(result: T, as_text: Callable[[T], str], as_json: bool) -> None:
    if as_json:
        print_json(result)
    else:
        print(as_text(result))


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Yield a function that announces the next step. A terminal shows the step with a clock; a log gets a line."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    if not console.is_terminal:
        yield lambda doing: note(f"{doing}...")
        return
    columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=console, transient=True) as shown:
        task = shown.add_task("Starting", total=None)

        def show(doing: str) -> None:
            done, total = _count_in(doing)
            shown.columns = (*columns, BarColumn()) if total else columns
            # The total is never reached, because the clock of a finished task stops.
            shown.update(task, description=printable(doing), completed=done, total=total + 1)

        yield show


def progress_if_needed() -> Callable[[str], None]:
    """Return a function like that of `progress`, which shows nothing until it is called or once a count is full."""
    showing = ExitStack()
    shows: list[Callable[[str], None]] = []

    def show(doing: str) -> None:
        if not shows:
            shows.append(showing.enter_context(progress()))
            showing.callback(shows.clear)
            atexit.register(showing.close)
        shows[0](doing)
        done, total = _count_in(doing)
        if done == total:
            showing.close()

    return show


def _count_in(doing: str) -> tuple[int, int]:
    found = _COUNT.search(doing)
    done, total = (int(each.replace(",", "")) for each in found.groups()) if found else (0, 0)
    return done, total
