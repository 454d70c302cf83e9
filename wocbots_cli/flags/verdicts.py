"""The training flags that set a release's threshold and the wording of its reasons."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from wocbots.data.read.toml import read_toml
from wocbots_cli.flags.pairs import read_two_numbers

if TYPE_CHECKING:
    from wocbots.crowd.pushes import Wording

ReleaseThreshold = Annotated[
    float | None,
    Option(
        metavar="P",
        help="The least probability that gives the positive label.  [default: the live release's, or 0.5]",
    ),
]
Costs = Annotated[
    str | None,
    Option(
        metavar="MISS:FALSE_ALARM", help="What each mistake costs, such as 5:1. It chooses the threshold."
    ),
]
ReasonsFile = Annotated[
    Path | None, Option(metavar="FILE", help="Your words for each column, in TOML, for `predict --reasons`.")
]


def read_costs(text: str | None) -> tuple[float, float] | None:
    usage = "--costs takes two positive numbers, for a miss and then a false alarm, such as 5:1."
    return read_two_numbers(text, usage)


def read_reasons(path: Path | None, columns: Collection[str]) -> "dict[str, Wording]":
    from wocbots.crowd.pushes import read_wordings

    return read_wordings(read_toml(path), columns, path) if path else {}
