"""The flags that narrow a list of records."""

from typing import Annotated

from typer import Option

Row = Annotated[str | None, Option(metavar="ID", help="List only the records of this id.")]
Since = Annotated[
    str | None,
    Option(metavar="DATE", help="From this day or time: 2030-01-31 (in UTC), or 2030-01-31T09:30+01:00."),
]
Until = Annotated[str | None, Option(metavar="DATE", help="To the end of this day, or up to this time.")]
