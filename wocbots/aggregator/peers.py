"""The other aggregators of the crowd. They never call each other, but leave notices in the store."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import suppress
from itertools import compress
from math import inf
from time import monotonic
from uuid import uuid4

from wocbots.aggregator.nodes.nodes import Nodes
from wocbots.crowd.explain.notes import listed
from wocbots.errors import StorageError
from wocbots.store.notices import Presence
from wocbots.store.store import Store

log = logging.getLogger(__name__)

LOOK_SECONDS = 0.2
REPOST_SECONDS = 10  # since a starting aggregator may take another for dead while the database restarts
JOIN_SECONDS = 30  # the most that a starting aggregator waits for the nodes that the others have
_ERASURE = ""  # the subject of `forget`, beside those of removed agents, which are never blank


class Peers:
    """What one aggregator shares with the others. A crowd in a file has no others.

    `name` is how people know this aggregator. `flags` are its settings that all should have alike, by flag.
    """

    def __init__(self, store: Store, nodes: Nodes, name: str, flags: Mapping[str, str]) -> None:
        self.why_starting = ""  # why it takes no calls that need the nodes yet
        self._store, self._nodes = store, nodes
        self._id, self._name, self._flags = uuid4().hex, name, flags
        self._join_by = inf
        # For each subject, the latest withdrawal that this aggregator has carried out.
        self._withdrawals: dict[str, str] = {}

    async def start(self) -> None:
        """Learn which nodes to wait for, and clear away the notices of aggregators that have ended."""
        self._withdrawals = await self._store.notices.withdrawals()
        self._store.on_change(self._carry_out_withdrawals)
        if ended := (await self._store.notices.presences()).keys() - (await self._others()).keys():
            await self._store.notices.clear_presences(ended)
        self._join_by = monotonic() + JOIN_SECONDS
        self.why_starting = await self._awaited()

    async def keep_watch(self, on_ready: Callable[[], Awaitable[None]]) -> None:
        """Tell the others which nodes are here, until cancelled. `on_ready` is called if a wait for nodes ends."""
        while self._store.is_shared:
            with suppress(StorageError):  # health reports it
                async with self._store.lock(_lock_of(self._id)):
                    await self._keep_posting(on_ready)
            await asyncio.sleep(LOOK_SECONDS)

    async def withdraw(self, agents: Collection[str] = (), erasure: bool = False) -> None:
        """Have every aggregator stop offering these agents and, for an `erasure`, drop what is in its memory."""
        subjects = dict.fromkeys([*agents, _ERASURE] if erasure else agents, uuid4().hex)
        if subjects and self._store.is_shared:
            await self._store.notices.add_withdrawals(subjects)
        await self._carry_out(subjects)

    async def survey(self) -> tuple[tuple[str, ...], list[str]]:
        """Return the aggregators' names if there are several, and notes on how they differ."""
        if not (others := (await self._others()).values()):
            return (), []
        everyone = sorted([self._presence(), *others], key=lambda each: each.name)
        nodes = {node: name for each in everyone for node, name in each.nodes.items()}
        notes = [
            f"The aggregator {each.name} lacks a node of {listed(names)} that another has. "
            "Give every node the address of every aggregator."
            for each in everyone
            if each.is_ready and (names := sorted({nodes[node] for node in nodes.keys() - each.nodes.keys()}))
        ]
        notes += [
            f"The aggregators differ in {flag}, so what happens depends on which one is asked. Start them alike."
            for flag, own in self._flags.items()
            if any(each.flags.get(flag, own) != own for each in others)
        ]
        return tuple(each.name + ("" if each.is_ready else " (starting)") for each in everyone), notes

    async def _keep_posting(self, on_ready: Callable[[], Awaitable[None]]) -> None:
        posted, repost_at = None, 0.0
        while True:
            if self.why_starting:
                self.why_starting = await self._awaited()
                if not self.why_starting:
                    log.info("ready for calls")
                    await on_ready()
            if (presence := self._presence()) != posted or monotonic() >= repost_at:
                await self._store.notices.post_presence(self._id, presence)
                posted, repost_at = presence, monotonic() + REPOST_SECONDS
            await asyncio.sleep(LOOK_SECONDS)

    async def _awaited(self) -> str:
        """Say which nodes have yet to join. Only aggregators that take calls count, so no two wait for each other."""
        theirs = [each.nodes for each in (await self._others()).values() if each.is_ready]
        own = self._presence().nodes
        if not (
            names := sorted({name for nodes in theirs for node, name in nodes.items() if node not in own})
        ):
            return ""
        if monotonic() >= self._join_by:
            log.warning("nodes of other aggregators have not joined", extra={"nodes": names})
            return ""
        return f"The aggregator is starting, and waits for the nodes of {listed(names)} to join it."

    def _presence(self) -> Presence:
        nodes = {
            node.id: min(agent.party or agent.name for agent in node.agents.values())
            for node in self._nodes.registry.every_node()
            if not (node.why_away() or node.is_stopping)
        }
        return Presence(self._name, not self.why_starting, nodes, self._flags)

    async def _others(self) -> dict[str, Presence]:
        """Return the other aggregators that are alive, by id."""
        posted = await self._store.notices.presences() if self._store.is_shared else {}
        posted.pop(self._id, None)
        alive = [await self._store.is_locked(_lock_of(other)) for other in posted]
        return dict(compress(posted.items(), alive))

    async def _carry_out_withdrawals(self) -> None:
        stored = await self._store.notices.withdrawals()
        await self._carry_out(dict(stored.items() - self._withdrawals.items()))

    async def _carry_out(self, subjects: Mapping[str, str]) -> None:
        self._withdrawals |= subjects
        self._nodes.registry.dismiss(subjects.keys())
        if _ERASURE in subjects:
            await self._nodes.drop_erased()


def _lock_of(aggregator: str) -> str:
    return f"aggregator {aggregator}"
