"""Keeping a party's log of what it is asked, and its cap on look-ups. It is written once a second."""

import logging
from collections import Counter, OrderedDict
from collections.abc import Sequence
from contextlib import closing
from threading import Event, Lock, Thread

from wocbots.errors import LimitError, StateError, StorageError
from wocbots.party.terms import Terms
from wocbots.store.location import Location
from wocbots.store.party.asked import Asking
from wocbots.store.party.store import PartyStore
from wocbots.store.steady_clock import THIS_MACHINE, Machine, spell_time

log = logging.getLogger(__name__)

WRITE_SECONDS = 1
ROUNDS_REMEMBERED = 1024
COUNT_SECONDS = 3  # for which a look-up waits behind another, while the state is out of reach
UNCOUNTED = "it can't count look-ups against its cap; see its log"
ATTEMPTS_AN_ENTRY = 4  # so that a caller who uses one round's id again and again is logged again and again


class AskedLog:
    def __init__(self, state: Location, terms: Terms, machine: Machine = THIS_MACHINE) -> None:
        self.failure = ""  # for the node's owner alone, since it says where the state is
        self._terms = terms
        self._store = PartyStore(state)
        self._machine = machine
        self._clock = self._store.start_clock(machine, terms.trust_clock)
        if terms.keep_days and (disagreement := self._clock.disagreement()):
            log.warning("retention is on", extra={"note": disagreement})
        self._look_ups: Counter[str] = Counter()  # by day, that are not yet written
        self._counting = Lock()
        self._unwritten: list[Asking] = []
        # How often each agent was asked since a round's latest entry. The round that was noted last comes last.
        self._rounds: OrderedDict[tuple[str, str, int], dict[str, int]] = OrderedDict()
        self._lock, self._closed = Lock(), Event()
        self._writing = Lock()
        self._writer = Thread(target=self._keep_writing, daemon=True)
        self._writer.start()

    @property
    def trouble(self) -> str:
        return self.failure and "it can't write its log of what it is asked; see its log"

    @property
    def has_cap(self) -> bool:
        return self._terms.look_ups_a_day is not None

    def note(self, purpose: str, round_id: str, ids: Sequence[str], agent: str = "") -> None:
        """Note a round's ids once, however many of the party's agents it asks, and even if it is tried again."""
        key = purpose, (round_id := round_id.partition("/")[0]), hash(tuple(ids))
        with self._lock:
            asked = self._rounds.pop(key, {})
            if ids and (not asked or asked.get(agent, 0) >= ATTEMPTS_AN_ENTRY):
                self._unwritten.append(Asking(spell_time(self._machine.time()), purpose, round_id, ids))
                asked = {}
            self._rounds[key], asked[agent] = asked, asked.get(agent, 0) + 1
            if len(self._rounds) > ROUNDS_REMEMBERED:
                self._rounds.popitem(last=False)

    def flush(self) -> None:
        """Write all that was noted so far, or raise."""
        self._write()
        if self.trouble:
            raise StorageError(self.trouble)

    def count_look_ups(self, count: int) -> None:
        """Count some look-ups. If they would pass the cap, raise and count none.

        The cap is for all of the party's nodes together, so with a cap they are stored before they are served.
        """
        today, cap = spell_time(self._machine.time())[:10], self._terms.look_ups_a_day
        if cap is None:
            with self._lock:
                self._look_ups[today] += count
            return
        if not self._counting.acquire(timeout=COUNT_SECONDS):
            raise StateError(UNCOUNTED)
        try:
            if not self._store.take_look_ups(today, count, cap):
                raise LimitError(f"new ids would pass its cap of {cap:,} look-ups a day (UTC)")
        except StorageError:
            raise StateError(UNCOUNTED) from None
        finally:
            self._counting.release()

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
            if not (askings or look_ups or self._clock.is_unsaved or self._terms.keep_days or self.failure):
                return  # so that an idle node takes no turn at writing
            try:
                self._store.add_to_log(askings, look_ups, self._clock, self._terms.keep_days)
            except StorageError as error:
                if not self.failure:
                    log.error("log of askings not written", extra={"reason": str(error)})
                self.failure = str(error)
                return
            with self._lock:
                del self._unwritten[: len(askings)]
                self._look_ups -= look_ups
        self.failure = ""
