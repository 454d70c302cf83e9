"""Rows that must share a fold though nobody said so: copies, and near repeats."""

import numpy as np

from wocbots.crowd.pooling.out_of_fold import OutOfFold
from wocbots.data.arrays import Bools, Ints
from wocbots.data.cells import Table, take
from wocbots.data.checks.repeats import near_repeats
from wocbots.data.ids.fingerprints import are_copies, kinds_of_rows
from wocbots.errors import InputError
from wocbots.training.folds import FEWEST_OF_A_LABEL

_UNLESS = (
    "If new rows will repeat them too, as they would shops or postcodes, give each row a group of its own."
)


def groups_noticed(table: Table, labels: Bools) -> tuple[Ints, tuple[str, ...]]:
    """A group for each row, and a note for the user unless they are plain copies."""
    kinds = kinds_of_rows(table)
    copies = kinds if are_copies(kinds, labels, np.ones(len(labels))) else np.arange(len(labels))
    near = near_repeats(take(table, np.unique(copies, return_index=True)[1]))
    if (
        near is None
        or min(len(np.unique(near[copies][side])) for side in (labels, ~labels)) < FEWEST_OF_A_LABEL
    ):
        return copies, ()
    sizes = np.bincount(near[copies])
    note = (
        f"{sizes[sizes > 1].sum():,} rows look like repeats of about {(sizes > 1).sum():,} cases, such as one "
        "customer in several months. Each case's rows are kept together, so the scores are for new cases. "
        f"If a column says whose each row is, name it with --group (in Python, groups=). {_UNLESS}"
    )
    return near[copies], (note,)


def is_split_at_random(rows: OutOfFold) -> bool:
    return rows.groups is None and rows.times is None


def require_no_near_repeats(holder: str, count: int, command: str) -> None:
    """For columns that come after the rows were split at random, or that only a party can see."""
    if count:
        raise InputError(
            f"{count:,} rows of {holder} look like repeats, such as one customer in several months. Split at random, "
            f"they would flatter the scores. Run `wocbots {command}` with --group, naming the column that says whose "
            f"each row is. {_UNLESS[:-1]}, with --group and the id column."
        )
