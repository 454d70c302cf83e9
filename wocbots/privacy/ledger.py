"""Each person's privacy loss, worked out from the record of every set of sums that a party was given."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from wocbots.data.arrays import Bools, Floats, Ints

DAY = 86_400
YEAR = 365 * DAY  # over which the ceiling holds
NOBODY = np.zeros(0, np.int64)


@dataclass(frozen=True, eq=False)
class Cohort:
    """Rows whose labels were summed together. Each array has a value for every row."""

    key: str
    ids: Ints  # digests
    persons: Ints  # the digest of the row's group, or else of its id
    rows: Ints  # digests that tell an id's rows apart; 0 for a row that was forgotten
    weights: Ints  # by which each label was multiplied
    labels: Bools
    is_last_pass: bool = False  # the rows had been held back for the score
    left_out: int = 0  # how many people the ceiling kept out of that training


@dataclass(frozen=True, eq=False)
class Entry:
    """One set of noisy sums. It costs a person `rho` times the square of the total weight of that person's rows."""

    key: str
    time: float  # in seconds since 1970
    party: str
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
    asked: bytes = b""  # what the sums were of, which only the party can read
    corrects: str = ""  # the key of an entry whose sums these answers are added to


class Ledger:
    """Adds the entries up by person. An id belongs to the person that it was last seen with.

    `ids` and `persons` are those of a training that is about to begin.
    """

    def __init__(self, entries: Sequence[Entry], ids: Ints = NOBODY, persons: Ints = NOBODY) -> None:
        self.entries = entries
        latest_first = list(dict.fromkeys(each.cohort for each in reversed(entries)))
        all_ids = np.concatenate([ids, *(each.ids for each in latest_first)])
        all_persons = np.concatenate([persons, *(each.persons for each in latest_first)])
        self._ids, latest = np.unique(all_ids, return_index=True)
        names, self._person_of_id = np.unique(all_persons[latest], return_inverse=True)
        self.people = len(names)
        self._loads: dict[Cohort, tuple[Ints, Floats]] = {}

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
            weights = np.bincount(self.person_of(cohort.ids), cohort.weights)
            self._loads[cohort] = np.flatnonzero(weights), weights[weights > 0]
        return self._loads[cohort]
