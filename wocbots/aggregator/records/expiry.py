"""Carrying out a chosen retention, a little at a time, after saying what it will delete."""

import asyncio
import logging
from contextlib import suppress

from wocbots.errors import StorageError
from wocbots.store.operations.retention import Retention
from wocbots.store.steady_clock import Machine, spell_time
from wocbots.store.store import Store

log = logging.getLogger(__name__)

PAUSE_SECONDS = 2
CONTEXTS_SECONDS = 3600  # between searches for unused contexts, which read every round


class Expiry:
    """Deletes what is due. If anything is due at start-up, it waits `delay` seconds: the limit may be mistyped.

    The file's clock is kept going even with no retention, so that it is right when one is chosen.
    """

    def __init__(self, store: Store, retention: Retention, delay: float, machine: Machine) -> None:
        self.note = ""  # for `status`
        self._store = store
        self._retention = retention
        self._delay = delay
        self._machine = machine
        self._rule = f"Retention deletes {retention}."
        self._start = self._next_search = 0.0

    async def start(self, trust_clock: bool = False) -> None:
        """Read the file's clock, and say what is due."""
        self._clock = await self._store.upkeep.start_clock(self._machine, trust_clock)
        if not self._retention:
            return
        due = await self._store.upkeep.describe_due(self._retention, self._retention.cutoff(self._clock))
        self._start = self._machine.monotonic() + (self._delay if due else 0)
        warning = (
            f"Retention will delete {self._retention}, which are now {due}, from "
            f"{spell_time(self._machine.time() + self._delay)} UTC. "
            "To keep them, stop the aggregator before then."
        )
        self._note(warning if due else self._rule)

    async def keep_deleting(self) -> None:
        while True:
            with suppress(StorageError):  # health reports it
                await self.tick()
            await asyncio.sleep(PAUSE_SECONDS)

    async def tick(self) -> None:
        """Keep the file's clock going, and delete all that is due."""
        if self._clock.is_unsaved:
            await self._store.upkeep.save_clock(self._clock)
        if self._retention and self._machine.monotonic() >= self._start:
            self._note(self._rule)
            await self._delete_all_due()

    def _note(self, rule: str) -> None:
        note = f"{rule} {self._clock.disagreement() if self._retention.days else ''}".strip()
        if note != self.note:
            self.note = note
            log.warning("retention is on", extra={"note": note})

    async def _delete_all_due(self) -> None:
        decisions = outcomes = 0
        while any(
            deleted := await self._store.upkeep.delete_due(
                self._retention, self._retention.cutoff(self._clock)
            )
        ):
            decisions, outcomes = decisions + deleted[0], outcomes + deleted[1]
        if decisions or outcomes:
            log.info("retention deleted", extra={"decisions": decisions, "outcomes": outcomes})
            if self._machine.monotonic() >= self._next_search:
                await self._store.upkeep.delete_unused_contexts()
                self._next_search = self._machine.monotonic() + CONTEXTS_SECONDS
