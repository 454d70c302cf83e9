"""Whether a new copy of a party's table is fit to follow the last.

Only the columns that models read are checked, on at most 100,000 random ids. A copy is refused in these cases:

- It spells a tenth of the ids another way.
- It has lost too many ids or rows (sizes.py). The limit is 5% if its last rows are gone, and otherwise 25% in the first
  six refreshes and 10% after those. A third may go between trainings. A party that usually loses more may lose twice
  its usual loss, and a loss of fewer than ten always passes.
- A column's distribution has changed on the ids in both copies, or on all ids if under half remain (drift.py). The
  limits are a factor of 1.8 in the numbers' size, a distance of 0.25 between the distributions, 25 points in the share
  of blanks, and a fall to a fifth in the share of filled cells. Half as much since training is noted as drift.
- Ids' cells have changed together (paired_changes.py). Codes are swapped, 5% of the cells have a renamed category or
  have moved by a factor of 50, the numbers are reversed or shuffled, or the typical date has moved by three years.
- The new ids' numbers are 50 times larger or 300 times smaller than the others'.
- A column's numbers have crept to ten times larger or smaller than at training.

A change must also be beyond chance, so a table of a few dozen rows shows only gross faults.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from wocbots.crowd.erased_names import MayStay, profile_without_names
from wocbots.data.arrays import Ints
from wocbots.data.cells import Categories, Cells
from wocbots.data.checks.drift import (
    DRIFT,
    SUDDEN,
    TABLE_SAMPLE,
    Profile,
    difference,
    log_factor,
    profile_of,
    rescaled,
    sample_rows,
)
from wocbots.data.columns.column import Column
from wocbots.party.data.paired_changes import paired_change
from wocbots.party.data.sizes import FEWEST_LOST, Sizes
from wocbots.party.data.snapshot import Snapshot

Reference = Mapping[Column, Profile]  # the columns that the latest training read, as they were then
Trainings = Mapping[str, Reference]  # by the version of their models, oldest first

RESPELLED = 0.1  # of the ids
# Powers of ten. New customers may well have a hundredth of the others' totals, but not a hundred times them.
NEW_IDS_RANGE = -2.5, 1.7
SINCE_TRAINING = 1


class Rows(NamedTuple):
    """Rows of the last copy, and of the new one. -1 is an id that the copy lacks."""

    last: Ints
    new: Ints

    def where(self, chosen: np.ndarray) -> "Rows":
        return Rows(self.last[chosen], self.new[chosen])


def reference_of(snapshot: Snapshot, columns: Sequence[Column], until: float | None = None) -> Reference:
    """Summarise the rows up to `until`. Every id counts, since those trained on may be a special few."""
    rows = _latest(snapshot, until)
    return {column: profile_of(snapshot.cells[column][rows], column) for column in columns}


def without_names(reference: Reference, may_stay: MayStay) -> Reference:
    return {column: profile_without_names(was, column, may_stay) for column, was in reference.items()}


def drift(reference: Reference, snapshot: Snapshot) -> dict[str, str]:
    """Return how each column differs from what was trained on, if it does."""
    rows = _latest(snapshot)
    found = {each.name: difference(was, snapshot.cells[each][rows], DRIFT) for each, was in reference.items()}
    return {name: how for name, how in found.items() if how}


def faults(reference: Reference, sizes: Sizes, last: Snapshot, new: Snapshot) -> list[str]:
    """Return a sentence on each fault, for the owner alone, since it may quote a cell. Future rows play no part."""
    old_ids, new_ids = (each.index.ids_of(_latest(each)) for each in (last, new))
    old, current = (Rows(last.index.latest(ids), new.index.latest(ids)) for ids in (old_ids, new_ids))
    lost = [old_ids[place] for place in np.flatnonzero((old.last >= 0) & (old.new < 0))]
    old, current = old.where(old.last >= 0), current.where(current.new >= 0)
    found = [*filter(None, [sizes.shrinkage(last.index, new.index)]), *_respelling(new, lost, len(old.last))]
    pairs = [old.where(old.new >= 0), *_same_dates(last, new)]
    for column, trained in reference.items():
        before, after = last.cells[column], new.cells[column]
        changes = _changes(column, trained, before, after, pairs, old.last, current)
        if how := next(filter(None, changes), ""):
            found.append(f'Column "{column.name}" {how}.')
    return found


def _changes(
    column: Column, trained: Profile, before: Cells, after: Cells, pairs: list[Rows], old: Ints, current: Rows
) -> Iterator[str]:
    """Yield the result of each check of a column, which is "" if it passes.

    New ids may be unlike the old, so where most of the old remain, only another unit counts against them.
    """
    yield from (paired_change(before[rows.last], after[rows.new], column) for rows in pairs)
    profile = profile_of(before[old], column)
    if len(pairs[0].last) < len(old) / 2:
        yield difference(profile, after[current.new], SUDDEN)
    if isinstance(before, Categories) or isinstance(after, Categories):
        return
    least, most = NEW_IDS_RANGE
    if not least < (factor := log_factor(profile, after[current.new[current.last < 0]])) < most:
        yield f"{rescaled(factor)} for the new ids than for the others"
    factor = log_factor(trained, after[current.new])
    # If the last copy was as far off, its owner has accepted that.
    if abs(factor) >= SINCE_TRAINING > abs(log_factor(trained, before[old])):
        yield f"{rescaled(factor)} than at training"


def _respelling(new: Snapshot, lost: Sequence[str], among: int) -> Iterator[str]:
    least = max(FEWEST_LOST, RESPELLED * among)
    if len(lost) >= least and (respelled := new.near_misses(lost)) >= least:
        yield f"{respelled / among:.0%} of its ids are spelled another way, such as without leading zeros."


def _same_dates(last: Snapshot, new: Snapshot) -> Iterator[Rows]:
    """Yield the history that both copies hold, from which the next training will learn."""
    if last.dating:
        past = last.index.past_rows()
        rows = past[sample_rows(len(past), TABLE_SAMPLE)]
        found = new.index.same_rows(last.index, rows)
        yield Rows(rows, found).where(found >= 0)


def _latest(snapshot: Snapshot, until: float | None = None) -> Ints:
    """Return the latest row of each of a sample of the ids."""
    rows = snapshot.index.latest_rows(until)
    return rows[sample_rows(len(rows), TABLE_SAMPLE)]
