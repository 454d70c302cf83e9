"""Rows and cases that are not one to one: copies and near repeats of a case, and rows that count several cases.

Whole-number weights are taken for counts if the rows have no ids and are alike by chance, as after `value_counts`. The
crowd is then that of the repeated rows. Any other row is one case of its weight, and stays in one fold.
"""

from dataclasses import replace

import numpy as np

from wocbots.crowd.pooling.out_of_fold import OutOfFold
from wocbots.data.arrays import Bools, Floats, Ints
from wocbots.data.cells import Table, take
from wocbots.data.checks.repeats import near_repeats
from wocbots.data.ids.fingerprints import are_copies, kinds_of_rows
from wocbots.data.labels.sampling import Sampling
from wocbots.errors import InputError
from wocbots.training.folds import FEWEST_OF_A_LABEL

_UNLESS = (
    "If new rows will repeat them too, as they would shops or postcodes, give each row a group of its own."
)
MOST_REPEATED_ROWS = 200_000  # beyond these, each repeat stands for several cases
EXPECTED_OF_A_LABEL = 10  # cases, among which a count that has none is hardly chance


def groups_noticed(table: Table, labels: Bools) -> tuple[Ints, tuple[str, ...]]:
    """Return a group for each row, and a note for the user unless they are plain copies."""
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
    """Refuse near repeats in columns that come after a split at random, or that only a party can see."""
    if count:
        raise InputError(
            f"{count:,} rows of {holder} look like repeats, such as one customer in several months. Split at random, "
            f"they would flatter the scores. Run `wocbots {command}` with --group, naming the column that says whose "
            f"each row is. {_UNLESS[:-1]}, with --group and the id column."
        )


def with_counts_repeated(table: Table, labels: Bools, sampling: Sampling) -> tuple[Ints | None, Sampling]:
    """Return the row that each training row repeats (None if none is repeated), and the training rows' sampling."""
    weights = sampling.weights
    if weights is None or (repeats := _repeats(kinds_of_rows(table), labels, weights)) is None:
        return None, sampling
    places = np.arange(len(labels)).repeat(repeats)
    return places, replace(sampling, weights=weights / repeats).take(places)


def _repeats(kinds: Ints, labels: Bools, weights: Floats) -> Ints | None:
    """Return how often to repeat each row so that its cases are spread over the folds. None if a row is one case.

    `kinds` numbers the rows from 0, the same where the cells are. Kept whole, a kind's positive row would be
    learned and its negative row scored, or the other way round.
    """
    yes, no = (np.bincount(kinds, side) for side in (labels, ~labels))
    is_tabulated = max(yes.max(), no.max()) == 1 and (yes * no).mean() >= 0.25
    are_whole = bool((weights % 1 == 0).all())
    counts = weights if are_whole else weights / weights.min()
    if not (are_whole or is_tabulated) or counts.max() == 1:
        return None
    if are_copies(kinds, labels, counts) or _too_pure_to_be_counts(kinds, labels, counts):
        return None
    return np.ceil(counts / max(1, counts.sum() / MOST_REPEATED_ROWS)).astype(int)


def _too_pure_to_be_counts(kinds: Ints, labels: Bools, counts: Floats) -> bool:
    """Return whether most heavy kinds have just one label, as a survey's rows do when each stands for thousands."""
    totals, yes = np.bincount(kinds, counts), np.bincount(kinds, counts * labels)
    rate = yes.sum() / totals.sum()
    heavy = totals * min(rate, 1 - rate) >= EXPECTED_OF_A_LABEL
    return bool(heavy.sum() >= EXPECTED_OF_A_LABEL and ((yes == 0) | (yes == totals))[heavy].mean() > 0.5)
