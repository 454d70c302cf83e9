"""How a column is read. It is worked out at training, stored, and used again for every prediction."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["number", "category", "date"]


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
