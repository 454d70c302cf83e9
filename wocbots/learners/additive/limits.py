"""How many columns and names an agent can learn from, and the steps of the survey that chooses among them.

Each column and each name takes some of the bits that a party may be sent, and those grow with its rows.
"""

from math import ceil, log

import numpy as np

from wocbots.data.arrays import Ints
from wocbots.data.cells import Categories
from wocbots.learners.category_names import shared_names

FEW_COLUMNS_KEPT, ROWS_A_COLUMN, MOST_COLUMNS = 32, 40, 200
FEW_NAMES, ROWS_A_NAME, MOST_NAMES = 96, 20, 500
NOTABLE_SHARE = 0.05  # of a column's rows, from which the names that are left out are reported

# A survey's steps are numbered like stages, and come before stage 0. The last one is about names.
NAMES_STEP = -1
FINALISTS = 16  # about as many columns as the steps before it narrow down to
NARROWING = 2.7  # each of those steps asks about this many times fewer columns than the one before


def most_columns(rows: int) -> int:
    """Return how many columns an agent with this many rows learns from."""
    return min(max(rows // ROWS_A_COLUMN, FEW_COLUMNS_KEPT), MOST_COLUMNS)


def most_names(rows: int) -> int:
    """Return how many of a category column's names have an effect of their own. The others share one."""
    return min(max(rows // ROWS_A_NAME, FEW_NAMES), MOST_NAMES)


def column_steps(columns: int, rows: int) -> range:
    """Return the steps that choose an agent's columns. There are none if it can learn from all of them."""
    count = ceil(log(columns / FINALISTS, NARROWING)) if columns > most_columns(rows) else 0
    return range(NAMES_STEP - count, NAMES_STEP)


def candidates(step: int) -> int:
    """Return how many columns one of those steps asks about at most."""
    return ceil(FINALISTS * NARROWING ** (NAMES_STEP - step))


def count_names(cells: Categories, ids: Ints) -> tuple[int, int]:
    """Return how many names have an effect of their own, and how many don't. The second is 0 if their rows are few."""
    kept = set(shared_names(cells, ids)[: most_names(len(cells))])
    others = cells.codes[np.array([*(name not in kept for name in cells.names), False])[cells.codes]]
    return len(kept), len(np.unique(others)) if len(others) >= NOTABLE_SHARE * len(cells) else 0
