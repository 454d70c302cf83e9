"""The flags that constrain how a column may be used."""

from typing import Annotated

from typer import Option

from wocbots.errors import InputError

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
    parts = [each.rpartition("=") for each in stated or ()]
    if not all(name for name, _, _ in parts):
        raise InputError("--monotonic takes a column and its direction, as in --monotonic price=increasing.")
    return [(name, direction.strip().lower()) for name, _, direction in parts]
