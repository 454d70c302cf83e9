"""The flags of `fit` and `train` that say what is predicted, and how the table's rows are to be taken."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from wocbots.data.read.toml import read_toml
from wocbots_cli.flags.groups import FlagGroup
from wocbots_cli.flags.pairs import read_two_numbers
from wocbots_cli.flags.parameters import Weight

if TYPE_CHECKING:
    from wocbots.crowd.pushes import Wording

Target = Annotated[
    str, Option(metavar="COL", help="The column to predict. It has two labels, or needs --task.")
]
ReasonsFile = Annotated[
    Path | None, Option(metavar="FILE", help="Your words for each column, in TOML, for `predict --reasons`.")
]


@dataclass(frozen=True)
class Training:
    positive: Annotated[str | None, Option(metavar="LABEL", help="The label that probabilities are of.")] = (
        None
    )
    task: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="What the labels are: binary, multiclass, regression, poisson (counts) or tweedie (amounts).",
        ),
    ] = None
    exposure: Annotated[
        str | None,
        Option(metavar="COL", help="The time at risk of each count or amount, such as the years insured."),
    ] = None
    range: Annotated[
        str | None,
        Option(metavar="LOW:HIGH", help="Agents learn from numbers that are clipped to this range."),
    ] = None
    threshold: Annotated[
        float | None,
        Option(
            metavar="P",
            help="The least probability that gives the positive label.  [default: the live release's, or 0.5]",
        ),
    ] = None
    costs: Annotated[
        str | None,
        Option(
            metavar="MISS:FALSE_ALARM", help="What each mistake costs, such as 5:1. It chooses the threshold."
        ),
    ] = None
    reasons: ReasonsFile = None
    group: Annotated[
        str | None,
        Option(metavar="COL", help="The column that says whose each row is. Scores are then for new groups."),
    ] = None
    time: Annotated[
        str | None,
        Option(metavar="COL", help="The column of each row's date. Scores are then for the latest rows."),
    ] = None
    weight: Weight = None

    def read_range(self) -> tuple[float, float] | None:
        usage = "--range takes two numbers, with the lower first, such as 0:5000."
        return read_two_numbers(self.range, usage)

    def read_costs(self) -> tuple[float, float] | None:
        usage = "--costs takes two positive numbers, for a miss and then a false alarm, such as 5:1."
        return read_two_numbers(self.costs, usage)


TrainingFlags = Annotated[Training, FlagGroup(Training)]


def read_reasons(path: Path | None, columns: Collection[str]) -> "dict[str, Wording]":
    from wocbots.crowd.pushes import read_wordings

    return read_wordings(read_toml(path), columns, path) if path else {}
