"""How a column is read. It is worked out at training, stored, and used again for every prediction.

The fields of these records are described in protos/wocbots/v1/crowd.proto.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, get_args

from wocbots.errors import InputError

Kind = Literal["number", "category", "date", "time"]  # a time is a time of day or a duration

# Which spellings are one value. Case and spacing never count. Under all but "", nor does a letter's width.
# Under "yes/no", True is 1 and Yes, in a column of numbers too. Under "code", 02134 is 2134.
Matching = Literal["", "text", "yes/no", "code"]


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    decimal: str = "."
    delimiter: str = ","
    decimal_unseen: bool = False
    day_first: bool | None = None
    matching: Matching = ""
    not_blank: tuple[str, ...] = ()
    turkish_case: bool = False

    @property
    def reading(self) -> str:
        """How the column is read, in words for the user."""
        notes = {
            "decimal comma": self.decimal == ",",
            "day first": self.day_first is True,
            "month first": self.day_first is False,
        }
        return ", ".join([self.kind, *(note for note, applies in notes.items() if applies)])


@dataclass(frozen=True)
class Labels:
    """The column to predict, its task, and the labels that it holds, spelled as the user wrote them."""

    target: str
    negative: str = ""
    positive: str = ""
    task: str = "binary"
    classes: tuple[str, ...] = ()
    exposure: str = ""
    # The least and the greatest number that agents learn from, if given. Changing it starts no new question.
    range: tuple[float, ...] = field(default=(), compare=False)

    @property
    def names(self) -> tuple[str, ...]:
        """Return the labels in the order in which they are numbered. Labels that are numbers have none."""
        return self.classes or ((self.negative, self.positive) if self.negative or self.positive else ())

    def spelled(self, label: float | None) -> str:
        """Return the text of a label, given its place among the names or its number. None gives a blank."""
        if label is None:
            return ""
        return self.names[int(label)] if self.names else repr(float(label)).removesuffix(".0")


def require_kinds(stated: Mapping[str, str]) -> None:
    for name, kind in stated.items():
        if kind not in get_args(Kind):
            raise InputError(f'Column "{name}" can be a number, category, date or time, but not "{kind}".')
