"""Weights that are counts of separate cases, as in a table of how often each kind of row occurred."""

from dataclasses import replace

import numpy as np

from wocbots.data.arrays import Bools, Floats, Ints
from wocbots.data.cells import Table
from wocbots.data.ids.fingerprints import are_copies, kinds_of_rows
from wocbots.data.labels.sampling import Sampling

MOST_REPEATED_ROWS = 200_000  # beyond these, each repeat stands for several cases
EXPECTED_OF_A_LABEL = 10  # cases, among which a count that has none is hardly chance


def with_counts_repeated(table: Table, labels: Bools, sampling: Sampling) -> tuple[Ints | None, Sampling]:
    """The row that each training row repeats, or None if none is repeated, and the training rows' sampling."""
    weights = sampling.weights
    if weights is None or (repeats := _repeats(kinds_of_rows(table), labels, weights)) is None:
        return None, sampling
    places = np.arange(len(labels)).repeat(repeats)
    return places, replace(sampling, weights=weights / repeats).take(places)


def _repeats(kinds: Ints, labels: Bools, weights: Floats) -> Ints | None:
    """How often to repeat each row so that its cases are spread over the folds. None if a row is one case.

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
    """Whether most heavy kinds have just one label, as a survey's rows do when each stands for thousands."""
    totals, yes = np.bincount(kinds, counts), np.bincount(kinds, counts * labels)
    rate = yes.sum() / totals.sum()
    heavy = totals * min(rate, 1 - rate) >= EXPECTED_OF_A_LABEL
    return bool(heavy.sum() >= EXPECTED_OF_A_LABEL and ((yes == 0) | (yes == totals))[heavy].mean() > 0.5)
