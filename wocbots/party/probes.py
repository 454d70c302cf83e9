"""Counting the ids that a party's second thoughts could give away, and refusing more than its owner allows.

A second thought depends on the row's cells and on what the aggregator says that the others think. So each different
second thought about one id tells the aggregator more about its cells, while the same one again tells it nothing.
Honest absences and what-ifs bring different ones too, so no limit for one id is safe. The limit is on how many ids.
"""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import count
from threading import Lock
from weakref import WeakKeyDictionary

import numpy as np

from wocbots.calls.rounds import Rows
from wocbots.data.arrays import Floats, Ints
from wocbots.errors import LimitError
from wocbots.party.data.snapshot import Snapshot
from wocbots.store.party.store import PartyStore
from wocbots.store.party.thoughts import FREE_THOUGHTS, THOUGHTS, checksums_of, id_checksums_in, keys_of
from wocbots.store.steady_clock import Machine, spell_time

log = logging.getLogger(__name__)

MARKS_AT_A_TIME = 5000  # of other nodes, since requests wait meanwhile


class _Marks:
    """A set of marks. Each id has, under each model, a place with its key and with a bit for each of its thoughts."""

    def __init__(self) -> None:
        self.probed: set[int] = set()  # the ids' checksums, so that an id counts once under all models
        self.keys, self._bits = np.zeros(0, np.int64), np.zeros(0, np.uint32)
        self._places: defaultdict[int, int] = defaultdict(count(1).__next__)
        self._by_row: WeakKeyDictionary[Snapshot, dict[str, Ints]] = WeakKeyDictionary()

    def places_of(self, keys: Ints) -> Ints:
        places = np.fromiter(map(self._places.__getitem__, keys.tolist()), np.int64, len(keys))
        if (more := len(self._places)) >= len(self._bits):
            self.keys, self._bits = np.pad(self.keys, (0, more + 1)), np.pad(self._bits, (0, more + 1))
        self.keys[places] = keys
        return places

    def by_row(self, snapshot: Snapshot, model: str) -> Ints:
        """Return each row's place, which saves finding it again by the id. It is 0 until the caller fills it in."""
        by_model = self._by_row.setdefault(snapshot, {})
        if model not in by_model:
            by_model[model] = np.zeros(len(snapshot.frame), np.int32)
        return by_model[model]

    def add(self, places: Ints, thoughts: Ints) -> Ints:
        """Take in the checksums (..., places) of some thoughts, and return the marks that are new."""
        bits = 1 << thoughts
        if not np.count_nonzero(new := self._bits[places] & bits == 0):
            return places[:0]
        places = np.broadcast_to(places, new.shape)[new]
        np.bitwise_or.at(self._bits, places, bits[new].astype(np.uint32))
        keys = self.keys[places]
        self.probed.update(
            id_checksums_in(keys[np.bitwise_count(self._bits[places]) > FREE_THOUGHTS]).tolist()
        )
        return keys * THOUGHTS + thoughts[new]


class ProbeCount:
    """Keeps this month's marks in memory, so that a request waits for no database. `share` stores and fetches them."""

    def __init__(self, store: PartyStore, most: int, machine: Machine) -> None:
        self._store, self._most, self._machine = store, most, machine
        self._lock, self._sharing = Lock(), Lock()
        self._month, self._last_read = "", 0
        self._marks = _Marks()
        self._unwritten: list[Ints] = []
        self.share()

    def begin_round(
        self, rows: Rows, snapshot: Snapshot, in_table: Ints, first: Floats
    ) -> Callable[[Sequence[Floats]], None]:
        """Return what counts the second thoughts on the rows with a `first` opinion, given their places `in_table`.

        Past the limit, it refuses any thought on a probed id.
        """
        model, (spoke,) = f"{rows.agent} {rows.version}", (~np.isnan(first.ravel()[: rows.count])).nonzero()
        with self._lock:
            marks, in_table = self._marks, in_table[spoke]
            places = (by_row := marks.by_row(snapshot, model))[in_table]
            if np.count_nonzero(places) < len(places):
                new = places == 0
                keys = keys_of([rows.ids[row] for row in spoke[new].tolist()], model)
                places[new] = by_row[in_table[new]] = marks.places_of(keys)

        def check(thoughts: Sequence[Floats]) -> None:
            given = checksums_of(
                np.reshape(thoughts, (len(thoughts), -1)).take(spoke, 1)
            )  # of the first output
            with self._lock:
                if len(new := marks.add(places, given)):
                    self._unwritten.append(new)
                if len(marks.probed) <= self._most or marks.probed.isdisjoint(
                    id_checksums_in(marks.keys[places]).tolist()
                ):
                    return
            log.warning(
                "second thought refused", extra={"round": rows.round, "probed_ids_a_month": self._most}
            )
            raise LimitError(
                f"it has revised its opinion in many ways on over {self._most:,} ids this month, and is asked about "
                "one. Wait, or ask its owner to raise --probed-ids-a-month"
            )

        return check

    def share(self) -> None:
        """Store this node's new marks, and take in those of the party's other nodes. A new month starts afresh."""
        with self._sharing:
            if (month := spell_time(self._machine.time())[:7]) != self._month:
                self._store.erase_marks_before(month)
                with self._lock:
                    self._month, self._last_read = month, 0
                    self._marks, self._unwritten = _Marks(), []
            if parts := self._unwritten[:]:
                number = self._store.add_marks(month, np.concatenate(parts))
                del self._unwritten[: len(parts)]
                # If no other node has written, there is nothing to read back.
                if number == self._last_read + 1:
                    self._last_read = number
            self._last_read, marks = self._store.marks(month, self._last_read)
            for start in range(0, len(marks), MARKS_AT_A_TIME):
                keys, thoughts = np.divmod(marks[start : start + MARKS_AT_A_TIME], THOUGHTS)
                with self._lock:
                    self._marks.add(self._marks.places_of(keys), thoughts)
