"""How a column is read. It is worked out at training, stored, and used again for every prediction."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["number", "category", "date"]


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    decimal: str = "."
    delimiter: str = ","  # of training's file or, if it had none, the usual one for its decimal mark
    decimal_unseen: bool = False  # training's file held only whole numbers, so `decimal` is a default
    day_first: bool | None = None  # None when no training date had its day and month as leading numbers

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
    """The column to predict and its two values, spelled as the user wrote them."""

    target: str
    negative: str
    positive: str
