"""The flags that settle an ambiguous file, declared once for every command that reads a table."""

from typing import Annotated

from typer import Option

from wocbots.data.read.options import ReadOptions
from wocbots_cli.flags.groups import FlagGroup
from wocbots_cli.flags.pairs import read_by_column

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


def _options(
    delimiter: Annotated[
        str | None, Option(metavar="CHAR", help='What separates the cells: a character, "tab" or "space".')
    ] = None,
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="The encoding of text that is not Unicode, such as cp1252.")
    ] = None,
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
    kind: Annotated[
        list[str] | None,
        Option(
            metavar="COL=KIND", help="Train on a column as a number, category, date or time. May be repeated."
        ),
    ] = None,
) -> ReadOptions:
    delimiter = _DELIMITER_NAMES.get(delimiter or "", delimiter)
    kinds = read_by_column(kind, "--kind takes a column and its kind, as in --kind zip=category.")
    return ReadOptions(delimiter, encoding, header, sheet, decimal, day_first, dict(kinds) or None)


Reading = Annotated[ReadOptions, FlagGroup(_options)]
