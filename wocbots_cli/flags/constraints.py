"""The flags that constrain how a column may be used."""

from typing import Annotated

from typer import Option

from wocbots_cli.flags.pairs import read_by_column

Monotonic = Annotated[
    list[str] | None,
    Option(
        metavar="COL=increasing|decreasing",
        help="The prediction never moves the other way as this column grows. May be repeated.",
    ),
]
Protected = Annotated[
    list[str] | None,
    Option(
        metavar="COL", help="A column that no agent may read, now or in later trainings. May be repeated."
    ),
]
Unconstrained = Annotated[
    list[str] | None,
    Option(
        metavar="COL",
        help="Drop this column's --monotonic or --protected, which later trainings keep. May be repeated.",
    ),
]


def read_directions(stated: list[str] | None) -> list[tuple[str, str]]:
    usage = "--monotonic takes a column and its direction, as in --monotonic price=increasing."
    return read_by_column(stated, usage)
