"""Keeping a party's log of what it is asked, and its cap on look-ups. It is written once a second."""

import logging
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from threading import Event, Lock, Thread

from cachetools import LRUCache

from wocbots.errors import LimitError, StorageError
from wocbots.party.terms import Terms
from wocbots.store.party.asked import Asking
from wocbots.store.party.store import PartyStore
from wocbots.store.sqlite.steady_clock import THIS_MACHINE, Machine, spell_time

log = logging.getLogger(__name__)

WRITE_SECONDS = 1
ROUNDS_REMEMBERED = 1024
ATTEMPTS_AN_ENTRY = 4  # so that a caller who uses one round's id again and again is logged again and again


class AskedLog:
    def __init__(self, model_file: Path, terms: Terms, machine: Machine = THIS_MACHINE) -> None:
        self.trouble = ""
        self._terms = terms
        self._store = PartyStore(model_file)
        self._machine = machine
        self._clock = self._store.start_clock(machine, terms.trust_clock)
        if terms.keep_days and (disagreement := self._clock.disagreement()):
            log.warning("retention is on", extra={"note": disagreement})
        self._written = Counter(self._store.look_ups())
        self._look_ups = self._written.copy()
        self._unwritten: list[Asking] = []
        self._rounds: LRUCache[tuple[str, str, int], Counter[str]] = LRUCache(ROUNDS_REMEMBERED)
        self._lock, self._closed = Lock(), Event()
        self._writing = Lock()
        self._writer = Thread(target=self._keep_writing, daemon=True)
        self._writer.start()

    def note(self, purpose: str, round_id: str, ids: Sequence[str], agent: str = "") -> None:
        """Note a round's ids once, however many of the party's agents it asks, and even if it is tried again."""
        key = purpose, (round_id := round_id.partition("/")[0]), hash(tuple(ids))
        with self._lock:
            if ids and (key not in self._rounds or self._rounds[key][agent] >= ATTEMPTS_AN_ENTRY):
                self._rounds[key] = Counter()
                self._unwritten.append(Asking(spell_time(self._machine.time()), purpose, round_id, ids))
            self._rounds.get(key, Counter())[agent] += 1

    def flush(self) -> None:
        """Write all that was noted so far, or raise."""
        self._write()
        if self.trouble:
            raise StorageError(self.trouble)

    def count_look_ups(self, count: int) -> None:
        """Count some look-ups. If they would pass the cap, raise and count none."""
        today, cap = spell_time(self._machine.time())[:10], self._terms.look_ups_a_day
        with self._lock:
            if cap is not None and self._look_ups[today] + count > cap:
                raise LimitError(f"new ids would pass its cap of {cap:,} look-ups a day (UTC)")
            self._look_ups[today] += count

    def close(self) -> None:
        self._closed.set()
        self._writer.join()

    def _keep_writing(self) -> None:
        with closing(self._store):
            while not self._closed.wait(WRITE_SECONDS):
                self._write()
            self._write()

    def _write(self) -> None:
        """Write what is new. What can't be written now is kept for the next try."""
        with self._writing:
            with self._lock:
                askings, look_ups = self._unwritten[:], self._look_ups.copy()
            try:
                self._store.add_to_log(askings, look_ups - self._written, self._clock, self._terms.keep_days)
            except StorageError as error:
                if not self.trouble:
                    log.error("log of askings not written", extra={"reason": str(error)})
                self.trouble = "it can't write its log of what it is asked; see its log"
                return
            with self._lock:
                del self._unwritten[: len(askings)]
            self._written, self.trouble = look_ups, ""
