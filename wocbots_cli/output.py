"""Results go to standard output; progress and notes go to standard error."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from wocbots.errors import InputError


def note(*lines: str) -> None:
    for line in lines:
        print(line, file=sys.stderr, flush=True)


def is_printed(path: Path | None) -> bool:
    return path == Path("-")


def require_other_file(out: Path | None, *inputs: str | Path) -> None:
    if out and out.exists() and any(Path(each).exists() and out.samefile(each) for each in inputs):
        raise InputError(f"{out} is one of this command's inputs, and would be lost. Write to another file.")


def require_one_result(page: Path | None, as_json: bool) -> None:
    if as_json and is_printed(page):
        raise InputError("The page and the JSON can't both go to standard output. Name a file for the page.")


def note_page(path: Path) -> None:
    if not is_printed(path):
        note(f"Wrote {path}. Open it in a browser.")


def print_json(value: object) -> None:
    from wocbots.rpc.plain import to_plain

    print(json.dumps(to_plain(value), indent=2, allow_nan=False))


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Gives a function to call with what is being done next. A terminal shows it with a clock; a log gets a line."""
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    console = Console(stderr=True)
    if not console.is_terminal:
        yield lambda doing: note(f"{doing}...")
        return
    with Progress(
        SpinnerColumn(), TimeElapsedColumn(), "{task.description}", console=console, transient=True
    ) as shown:
        task = shown.add_task("Starting", total=None)
        yield lambda doing: shown.update(task, description=doing)
