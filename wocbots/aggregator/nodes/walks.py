"""Taking a roster on its walk: agents propose, and the arena service or their peers rule."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from statistics import median_low
from time import monotonic
from typing import Any, TypeVar
from uuid import uuid4

from cachetools import LRUCache

from wocbots.aggregator.nodes.node import Call, Node, ask_all
from wocbots.calls.walks import ArenaCalls, Turn, WalkCalls
from wocbots.crowd.arena.ruling import Proposal, Ruling, confirmers, majority
from wocbots.crowd.arena.walk import Venue, Walk, Walker, Walking
from wocbots.errors import AgentError

log = logging.getLogger(__name__)

T = TypeVar("T")

WALKS_KEPT = 64
ARENA_SECONDS = 3  # after which the peers take over


class Walks:
    """A roster walks once, however many rounds are waiting for it."""

    def __init__(self, arena: ArenaCalls | None, peers: int) -> None:
        self._arena = arena
        self._peers = peers
        self._walks: LRUCache[Any, RemoteWalk] = LRUCache(WALKS_KEPT)

    async def walk(self, venue: Venue, nodes: Mapping[str, Node], timeout: float) -> Walk:
        """Return the roster's walk. If it drags on, an agent that is much slower than the rest has to sit out."""
        key = venue, tuple(nodes[name].agents[name].policies for name in venue.columns)
        walk = self._walks.get(key)
        if walk is None or (walk.task.done() and walk.task.exception()):
            walk = RemoteWalk(venue, nodes, timeout, self._arena, self._peers)
        self._walks[key] = walk
        if not walk.task.done():
            await asyncio.wait([walk.task], timeout=walk.started + 2 * timeout - monotonic())
        if not (walk.task.done() or venue.until_all_heard):  # no client waits for the walk of a training
            walk.fail_any_straggler()
        return await asyncio.shield(walk.task)


class RemoteWalk:
    """The calls of one walk."""

    def __init__(
        self,
        venue: Venue,
        nodes: Mapping[str, Node],
        timeout: float,
        arena: ArenaCalls | None,
        peers: int,
    ) -> None:
        self._walking = Walking(venue)
        self._id = uuid4().hex
        self._agents = list(venue.columns)
        self._parties = {name: nodes[name].agents[name].party for name in self._agents}
        self._venues = {party: self._as_shown(venue, party) for party in set(self._parties.values())}
        self._nodes = nodes
        self._timeout = timeout
        self._arena = arena
        self._peers = peers
        self._waited = dict.fromkeys(self._agents, 0.0)
        self.started = monotonic()
        self.task = asyncio.create_task(self._walk())

    def fail_any_straggler(self) -> None:
        """Blame an agent that is much slower than the rest. If all are slow, the machine or the crowd's size is why."""
        slowest = max(self._waited, key=self._waited.__getitem__)
        if self._waited[slowest] > 3 * median_low(self._waited.values()):
            raise AgentError(slowest, "too slow to walk")

    def _as_shown(self, venue: Venue, party: str) -> Venue:
        """Return the venue as a party sees it, with numbers for the columns of all other owners."""
        numbers: dict[tuple[str, str], int] = {}

        def numbered(walker: Walker) -> Walker:
            keys = [(self._parties[walker.name], column) for column in walker.columns]
            return Walker(walker.name, tuple(f"#{numbers.setdefault(key, len(numbers))}" for key in keys))

        walkers = [each if self._parties[each.name] == party else numbered(each) for each in venue.walkers]
        return replace(venue, walkers=tuple(walkers))

    async def _ask(
        self, names: Sequence[str], call: Callable[[WalkCalls, str, Turn], Awaitable[T]]
    ) -> list[T]:
        started, step, positions = monotonic(), self._walking.step, self._walking.positions
        turns = {party: Turn(venue, step, positions) for party, venue in self._venues.items()}

        async def timed(name: str) -> T:
            answer = await call(self._nodes[name].calls.walks, name, turns[self._parties[name]])
            self._waited[name] += monotonic() - started
            return answer

        return await ask_all([Call(self._nodes[name], name, timed(name)) for name in names], self._timeout)

    async def _walk(self) -> Walk:
        while movers := self._walking.movers():
            answers = await self._ask(movers, lambda calls, name, turn: calls.propose_move(name, turn))
            # Whatever name it gave, an agent proposes only for itself.
            proposals = [Proposal(name, each.cells) for name, each in zip(movers, answers, strict=True)]
            self._walking.record(await self._ruling_on(proposals))
        walk = self._walking.walk()
        facts = {"agents": len(walk.paths), "meetings": len(walk.meetings), "refusals": len(walk.refusals)}
        log.info("walked", extra={**facts, "validated_by": "arena" if self._arena else "peers"})
        return walk

    async def _ruling_on(self, proposals: Sequence[Proposal]) -> Ruling:
        """Return the arena service's ruling. If there is no such service, or once it has failed, the peers rule."""
        if self._arena:
            seconds = min(self._timeout, ARENA_SECONDS)
            if ruling := await self._arena.rule(self._id, self._walking, proposals, seconds):
                return ruling
            self._arena = None
        asked = confirmers(self._agents, self._walking.turn, self._peers)
        rulings = await self._ask(asked, lambda calls, _, turn: calls.confirm_moves(turn, proposals))
        for name, ruling in zip(asked, rulings, strict=True):
            if not set(ruling.positions.values()) <= self._walking.venue.plan.room_of.keys():
                raise AgentError(name, "its ruling put an agent outside the arena")
        return majority(self._walking.positions, rulings)
