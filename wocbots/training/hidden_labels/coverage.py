"""Which of a training's rows have been summed before, and whether those answers can still be used."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from wocbots.crowd.crowd import Crowd
from wocbots.crowd.pooling.out_of_fold import OutOfFold
from wocbots.data.arrays import Bools, Ints
from wocbots.data.ids.digests import digests, persons_by_group
from wocbots.data.labels.sampling import Sampling
from wocbots.data.spelling import fold
from wocbots.privacy.ledger import Cohort, Entry

# With fewer corrected rows than these, or a smaller share of them, the noise would drown the corrections.
FEWEST_CORRECTIONS, LEAST_CORRECTED = 10, 0.01
# Of the rows in which labels that are drawn afresh would differ. From this part on, they count as new labels.
RELABELLED = 1 / 2


@dataclass(frozen=True)
class LabelledRows:
    """A training's rows, as the ledger knows them."""

    ids: Ints  # digests
    persons: Ints
    keys: Ints  # digests that tell an id's rows apart
    labels: Ints  # levels

    @classmethod
    def of(cls, ids: Sequence[str], sampling: Sampling | OutOfFold) -> "LabelledRows":
        """A row is known by its id and its time or, where those repeat, by its turn in the file."""
        own = digests(each or f"forgotten {row}" for row, each in enumerate(ids))
        at = np.zeros(len(ids)) if sampling.times is None else sampling.times
        turns = pd.DataFrame({"id": own, "at": at}).groupby(["id", "at"], dropna=False).cumcount()
        keys = digests(f"{time:.6f} {turn} {each}" for each, time, turn in zip(ids, at, turns, strict=True))
        persons = persons_by_group(own, sampling.groups) if sampling.persons is None else sampling.persons
        return cls(own, persons, keys, np.zeros(len(ids), np.int8))

    def places_of(self, cohort: Cohort) -> Ints:
        """Return where each of the cohort's rows is among these, or -1."""
        return self._index.get_indexer(pd.Index(cohort.rows))

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.keys)


@dataclass(frozen=True)
class Earlier:
    """An entry of the ledger, with those of its rows that a party still has in this training."""

    entry: Entry
    corrections: list[Entry]
    rows: Ints  # places among the training's
    weights: Ints
    changes: Ints  # each row's level now, less the one that the answers stand for

    @property
    def is_mostly_there(self) -> bool:
        return bool(2 * self.weights.sum() > self.entry.cohort.weights.sum())

    @property
    def is_relabelled(self) -> bool:
        """Say whether so many labels have changed that they are new outcomes, and not corrections."""
        rates = np.bincount(labels := self.entry.cohort.labels) / len(labels)
        return self.needs_correcting and bool(np.mean(self.changes != 0) > RELABELLED * (1 - rates @ rates))

    @property
    def needs_correcting(self) -> bool:
        fewest = max(FEWEST_CORRECTIONS, LEAST_CORRECTED * len(self.rows))
        return int(np.count_nonzero(self.changes)) >= fewest


def earlier_answers(entries: Sequence[Entry], rows: LabelledRows, held: Bools) -> list[Earlier]:
    """Match one party's entries for one question to the rows of a training, of which it has the `held` ones."""
    corrections = defaultdict(list)
    for entry in entries:
        corrections[entry.corrects].append(entry)
    places = {cohort: rows.places_of(cohort) for cohort in {each.cohort for each in entries}}
    found = []
    for entry in corrections[""]:
        summed = np.zeros(len(rows.keys) + 1, np.int8)  # the last place is for rows that are gone
        for each in (entry, *corrections[entry.key]):
            summed[places[each.cohort]] = each.cohort.labels
        there = (places[entry.cohort] >= 0) & held[places[entry.cohort]]
        own, weights = places[entry.cohort][there], entry.cohort.weights[there]
        found.append(Earlier(entry, corrections[entry.key], own, weights, rows.labels[own] - summed[own]))
    return found


def held_back_before(entries: Sequence[Entry], ids: Sequence[str], sampling: Sampling) -> Ints:
    """Return 1 for each row that was last summed after it had been scored, 0 if before, and -1 if it never was."""
    rows = LabelledRows.of(ids, sampling)
    status = np.full(len(rows.keys) + 1, -1, np.int8)
    for cohort in dict.fromkeys(each.cohort for each in entries if each.party and not each.corrects):
        status[rows.places_of(cohort)] = cohort.is_last_pass
    return status[:-1]


def question_of(crowd: Crowd) -> str:
    """Return the name under which the ledger keeps the answers about this crowd's labels.

    For numbers it is followed by their range, or by the key of their scale.
    """
    labels = crowd.labels
    return json.dumps(
        [fold(labels.target), *(labels.names or (labels.task, fold(labels.exposure), "number"))]
    )
