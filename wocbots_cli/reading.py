"""The flags that settle an ambiguous file, declared once for every command that reads a table."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from typer import Option

from wocbots.tables.options import ReadOptions

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


def _options(
    delimiter: Annotated[
        str | None, Option(metavar="CHAR", help='What separates the cells: a character, "tab" or "space".')
    ] = None,
    encoding: Annotated[str | None, Option(metavar="NAME", help="The text encoding, such as cp1250.")] = None,
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether the first row names the columns.")
    ] = None,
    sheet: Annotated[
        str | None,
        Option("--sheet", "--table", metavar="NAME", help="The Excel sheet or SQLite table to read."),
    ] = None,
    decimal: Annotated[str | None, Option(metavar="MARK", help='The decimal mark: "." or ",".')] = None,
    day_first: Annotated[
        bool | None, Option("--day-first/--month-first", help="How to read a date such as 01/02/2024.")
    ] = None,
) -> ReadOptions:
    delimiter = _DELIMITER_NAMES.get(delimiter or "", delimiter)
    return ReadOptions(delimiter, encoding, header, sheet, decimal, day_first)


def reads_tables(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the reading flags in place of the command's `reading: ReadOptions` parameter."""
    flags = inspect.signature(_options).parameters
    own = [
        each
        for each in inspect.signature(command, eval_str=True).parameters.values()
        if each.name != "reading"
    ]
    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *flags.values())]

    @wraps(command)
    def with_flags(**arguments: Any) -> None:
        reading = _options(**{name: arguments.pop(name) for name in flags})
        command(reading=reading, **arguments)

    with_flags.__dict__["__signature__"] = inspect.Signature(parameters)
    with_flags.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_flags
