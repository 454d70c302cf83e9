"""How a set of rules has its agents trained."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple


class Descent(NamedTuple):
    optimiser: str
    steps: int
    batch: int
    learning_rate: float
    weight_decay: float


def default_descent(rows: int, epochs: int) -> Descent:
    steps = epochs * -(-rows // 256) or max(100, min(rows // 20, 600), min(rows // 100, 6000))
    return Descent("adamw", steps, batch=256, learning_rate=0.01, weight_decay=min(1000 / rows, 3))


@dataclass(frozen=True)
class Recipe:
    stages: int = 1  # how many opinions an agent gives on a row: its first, and any second thoughts
    folds: int = 3
    copies: int = 3  # of each network; copy k does not learn from fold k
    hidden: int = 16  # units; 0 for twice the inputs
    needs_every_cell: bool = False  # or else an agent lacks an opinion only if all its cells are blank
    encodes_with_labels: bool = True  # bins and target encodings
    descent: Callable[[int, int], Descent] = default_descent  # from the rows, and the epochs or 0
