"""Each person's privacy loss, worked out from the record of every set of sums that a party was given.

A total compares what happened with a world in which the person had any other labels, and they were never corrected.
Telling a correction from the opposite correction is not covered.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from wocbots.data.arrays import Bools, Floats, Ints

DAY = 86_400
YEAR = 365 * DAY  # over which the ceiling holds
NOBODY = np.zeros(0, np.int64)


@dataclass(frozen=True, eq=False)
class Cohort:
    """Rows whose labels were summed together. Each array has a value for every row."""

    key: str
    ids: Ints  # digests
    persons: Ints  # the digest of the row's group, where there is a `group_column`
    rows: Ints  # digests that tell an id's rows apart; 0 for a row that was forgotten
    weights: Ints  # by which each label was multiplied
    labels: Ints  # each one's level: its class's place, or its step within the range
    is_last_pass: bool = False  # the rows had been held back for the score
    left_out: int = 0  # how many people the ceiling kept out of that training
    group_column: str = ""
    epsilon: float = 0.0  # that the training was given


@dataclass(frozen=True, eq=False)
class Entry:
    """One set of noisy sums. It costs a person `rho` times the square of the total weight of that person's rows.

    An entry with no party costs nothing, and only records which group each of its ids is in.
    """

    key: str
    time: float  # in seconds since 1970
    party: str  # blank for the scale of a question's numbers, which all parties are told
    cohort: Cohort
    rho: float
    answers: Ints  # in steps
    step: int = 1
    bits: int = 0
    # The rest says when the answers can be used again. It is blank where they can't.
    question: str = ""  # whose labels were summed
    seal: str = ""  # names the key with which the party sealed `asked`
    agent: str = ""
    columns: tuple[str, ...] = ()
    stage: int = 0
    asked: bytes = b""  # what the sums were of, which only the party can read; or else that scale
    corrects: str = ""  # the key of an entry whose sums these answers are added to


class Ledger:
    """Adds the entries up by person. `coming` is the cohort of a training that is about to begin.

    Ids that were ever in one group are one person, so no total is lost when rows come, go or change groups.
    A training with no group column changes nobody's group. One with another column says afresh who is who.
    """

    def __init__(self, entries: Sequence[Entry], coming: Cohort | None = None) -> None:
        self.entries = entries
        self._cohorts = list(dict.fromkeys(each.cohort for each in reversed(entries)))
        ids, groups = _memberships([coming, *self._cohorts] if coming else self._cohorts)
        self._ids, places = np.unique(ids, return_inverse=True)
        self._person_of_id = _joined(places, np.unique(groups, return_inverse=True)[1])
        self.people = int(self._person_of_id.max(initial=-1)) + 1
        self._loads: dict[Cohort, tuple[Ints, Floats]] = {}

    def has_groups(self, ids: Ints, groups: Ints) -> Bools:
        """Say for each id whether the entries already put it in that group."""
        known = pd.MultiIndex.from_arrays(_memberships(self._cohorts))
        return pd.MultiIndex.from_arrays([ids, groups]).isin(known)

    def person_of(self, ids: Ints) -> Ints:
        """Return each id's person, as a place in the arrays of totals."""
        return self._person_of_id[np.searchsorted(self._ids, ids)]

    def totals(self, entries: Iterable[Entry]) -> Floats:
        """Return what these entries cost each person, as rho."""
        by_cohort: dict[Cohort, float] = defaultdict(float)
        for entry in entries:
            by_cohort[entry.cohort] += entry.rho
        totals = np.zeros(self.people)
        for cohort, rho in by_cohort.items():
            persons, weights = self._load(cohort)
            totals[persons] += rho * weights**2
        return totals

    def worst(self, entries: Iterable[Entry]) -> float:
        return float(self.totals(entries).max(initial=0))

    def within_a_year(self, now: float) -> list[Entry]:
        return [each for each in self.entries if each.time > now - YEAR]

    def _load(self, cohort: Cohort) -> tuple[Ints, Floats]:
        """Return the people in a cohort, and the total weight of each one's rows."""
        if cohort not in self._loads:
            weights = np.bincount(self.person_of(cohort.ids), cohort.weights).astype(float)
            self._loads[cohort] = np.flatnonzero(weights), weights[weights > 0]
        return self._loads[cohort]


def _memberships(latest_first: Sequence[Cohort]) -> tuple[Ints, Ints]:
    """Return pairs of an id and a group: those of the latest group column, and those of each id's own latest.

    An id that was never in a group is in one of its own name.
    """
    if not (cohorts := sorted(latest_first, key=lambda each: not each.group_column)):
        return NOBODY, NOBODY
    ids = np.concatenate([each.ids for each in cohorts])
    groups = np.concatenate([each.persons if each.group_column else each.ids for each in cohorts])
    names = [each.group_column for each in cohorts]
    columns = np.repeat([names.index(name) for name in names], [len(each.ids) for each in cohorts])
    _, latest, places = np.unique(ids, return_index=True, return_inverse=True)
    kept = (columns == 0) | (columns == columns[latest][places])
    return ids[kept], groups[kept]


def _joined(ids: Ints, groups: Ints) -> Ints:
    """Number each id's person, given pairs of an id and a group, both numbered. Groups that share an id are one."""
    group_of = np.zeros(ids.max(initial=-1) + 1, np.int64)
    group_of[ids] = groups
    if not (shared := group_of[ids] != groups).any():
        return group_of
    from scipy.sparse import coo_array  # slow to load, and few ids ever change groups
    from scipy.sparse.csgraph import connected_components

    pairs, count = (groups[shared], group_of[ids[shared]]), groups.max() + 1
    _, persons = connected_components(coo_array((shared[shared], pairs), (count, count)), directed=False)
    return persons[group_of]
