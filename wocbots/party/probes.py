"""Counting the ids that a party's second thoughts could give away, and refusing more than its owner allows.

A second thought depends on the row's cells and on what the aggregator says that the others think. So each different
second thought about one id tells the aggregator more about its cells, while the same one again tells it nothing.
Honest absences and what-ifs bring different ones too, so no limit for one id is safe. The limit is on how many ids.
"""

import logging
from collections import defaultdict
from collections.abc import Callable
from itertools import count
from threading import Lock

import numpy as np

from wocbots.calls.rounds import Rows
from wocbots.data.arrays import Bools, Floats, Ints
from wocbots.errors import LimitError
from wocbots.store.party.store import PartyStore
from wocbots.store.party.thoughts import FREE_THOUGHTS, THOUGHTS, checksums_of, id_checksums_in, keys_of
from wocbots.store.sqlite.steady_clock import Machine, spell_time

log = logging.getLogger(__name__)

MARKS_AT_A_TIME = 5000  # of other nodes, since requests wait meanwhile


class _Marks:
    """A set of marks. Each id has, under each model, a bit for each of its thoughts."""

    def __init__(self) -> None:
        self.probed: set[int] = (
            set()
        )  # the ids' checksums, so that an id counts once, however many models it has met
        self._places: defaultdict[int, int] = defaultdict(count().__next__)
        self._bits = np.zeros(0, np.uint32)

    def places_of(self, keys: Ints) -> Ints:
        places = np.fromiter(map(self._places.__getitem__, keys.tolist()), np.int64, len(keys))
        if len(self._places) > len(self._bits):
            self._bits = np.pad(self._bits, (0, len(self._places)))
        return places

    def add(self, keys: Ints, places: Ints, thoughts: Ints) -> Bools:
        """Take in the checksums of some thoughts, and return which of them were new."""
        bits = (1 << thoughts).astype(np.uint32)
        if (new := self._bits[places] & bits == 0).any():
            np.bitwise_or.at(self._bits, places, bits)
            probed = keys[np.bitwise_count(self._bits[places]) > FREE_THOUGHTS]
            self.probed.update(id_checksums_in(probed).tolist())
        return new


class ProbeCount:
    """Keeps this month's marks in memory, so that a request waits for no database. `share` stores and fetches them."""

    def __init__(self, store: PartyStore, most: int, machine: Machine) -> None:
        self._store, self._most, self._machine = store, most, machine
        self._lock, self._sharing = Lock(), Lock()
        self._month, self._last_read = "", 0
        self._marks = _Marks()
        self._unwritten: list[Ints] = []
        self.share()

    def begin_round(self, rows: Rows, held: Bools) -> Callable[[Floats], Floats]:
        """Return what counts each of the round's second thoughts. Past the limit, it refuses any on a probed id."""
        keys = keys_of(rows.ids, f"{rows.agent} {rows.version}")[held]
        with self._lock:
            marks, places = self._marks, self._marks.places_of(keys)

        def allowed(thoughts: Floats) -> Floats:
            given = checksums_of(thoughts.reshape(-1, rows.count)[0][held])  # of the first output
            with self._lock:
                if (new := marks.add(keys, places, given)).any():
                    self._unwritten.append((keys * THOUGHTS + given)[new])
                if len(marks.probed) <= self._most or marks.probed.isdisjoint(id_checksums_in(keys).tolist()):
                    return thoughts
            log.warning(
                "second thought refused", extra={"round": rows.round, "probed_ids_a_month": self._most}
            )
            raise LimitError(
                f"it has revised its opinion in many ways on over {self._most:,} ids this month, and is asked about "
                "one. Wait, or ask its owner to raise --probed-ids-a-month"
            )

        return allowed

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
                    self._marks.add(keys, self._marks.places_of(keys), thoughts)
