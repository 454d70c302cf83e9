"""Pairs of agents that lately failed to meet, as when a firewall stands between them."""

import logging
from collections import Counter
from collections.abc import Collection, Iterable
from time import monotonic

from wocbots.crowd.arena.walk import Meeting

log = logging.getLogger(__name__)

RETRY_SECONDS = 60


class FailedPairs:
    def __init__(self) -> None:
        self._failed: dict[tuple[str, str], float] = {}  # by caller and guest, when

    def note(self, failed: Iterable[Meeting]) -> None:
        """`failed` is in the walk's order. An agent's later meetings failed only because it was kept waiting."""
        delayed: set[str] = set()
        for meeting in failed:
            if delayed.isdisjoint(pair := (meeting.caller, meeting.guest)):
                self._failed[pair] = monotonic()
                log.warning("agents could not meet", extra={"caller": meeting.caller, "guest": meeting.guest})
            delayed.update(pair)

    def broken(self) -> list[tuple[str, str]]:
        return [pair for pair, when in list(self._failed.items()) if monotonic() - when < RETRY_SECONDS]

    def to_drop(self, roster: Collection[str]) -> dict[str, str]:
        """Who must sit out for no broken pair to remain, and why: first whoever is in most, and on a tie the guest."""
        dropped = {}
        pairs = [pair for pair in self.broken() if all(name in roster for name in pair)]
        while pairs:
            ((name, _),) = Counter(name for pair in pairs for name in reversed(pair)).most_common(1)
            dropped[name] = self.trouble_of(name)
            pairs = [pair for pair in pairs if name not in pair]
        return dropped

    def trouble_of(self, name: str) -> str:
        partners = [
            caller if guest == name else guest for caller, guest in self.broken() if name in (caller, guest)
        ]
        return f"could not meet {', '.join(partners)}" if partners else ""

    def forget(self, names: Collection[str]) -> None:
        self._failed = {pair: when for pair, when in self._failed.items() if not set(pair) & set(names)}
