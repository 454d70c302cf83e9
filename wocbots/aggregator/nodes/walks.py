"""Taking a roster on its walk: agents propose, and the arena service or their peers rule."""

import asyncio
import logging
from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import replace
from statistics import median_low
from time import monotonic
from typing import TYPE_CHECKING, Any, TypeVar
from uuid import uuid4

import grpc
from cachetools import LRUCache

from wocbots.aggregator.nodes.node import Call, Node, ask_all
from wocbots.crowd.arena.policies import MOST_CHOICES
from wocbots.crowd.arena.ruling import Ruling, confirmers, majority
from wocbots.crowd.arena.walk import Venue, Walk, Walker, Walking
from wocbots.errors import AgentError
from wocbots.logs import current_round
from wocbots.rpc.messages.fields import pack_positions, to_message, unpack_ruling
from wocbots.v1 import agent_pb2, arena_pb2, arena_pb2_grpc

if TYPE_CHECKING:
    from wocbots.v1.arena_pb2_grpc import ArenaServiceAsyncStub

log = logging.getLogger(__name__)

T = TypeVar("T")

WALKS_KEPT = 64
ARENA_SECONDS = 3  # after which the peers take over


class Walks:
    """A roster walks once, however many rounds are waiting for it."""

    def __init__(self, arena: grpc.aio.Channel | None, peers: int) -> None:
        self._arena = arena_pb2_grpc.ArenaServiceStub(arena) if arena else None
        self._peers = peers
        self._walks: LRUCache[Any, RemoteWalk] = LRUCache(WALKS_KEPT)

    async def walk(self, venue: Venue, nodes: Mapping[str, Node], timeout: float) -> Walk:
        """The roster's walk. If it drags on, an agent that is much slower than the rest has to sit out."""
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
        arena: "ArenaServiceAsyncStub | None",
        peers: int,
    ) -> None:
        self._walking = Walking(venue)
        self._id = uuid4().hex
        self._agents = list(venue.columns)
        self._plan = to_message(venue.plan, arena_pb2.FloorPlan)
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
        """If everyone is slow, it is the machine or the size of the crowd."""
        slowest = max(self._waited, key=self._waited.__getitem__)
        if self._waited[slowest] > 3 * median_low(self._waited.values()):
            raise AgentError(slowest, "too slow to walk")

    def _as_shown(self, venue: Venue, party: str) -> agent_pb2.Venue:
        """To a party, the columns of all other owners are just numbers."""
        numbers: dict[tuple[str, str], int] = {}

        def numbered(walker: Walker) -> Walker:
            keys = [(self._parties[walker.name], column) for column in walker.columns]
            return Walker(walker.name, tuple(f"#{numbers.setdefault(key, len(numbers))}" for key in keys))

        walkers = [each if self._parties[each.name] == party else numbered(each) for each in venue.walkers]
        return to_message(replace(venue, walkers=tuple(walkers)), agent_pb2.Venue)

    async def _ask(self, calls: Mapping[str, Awaitable[T]]) -> list[T]:
        started = monotonic()

        async def timed(name: str) -> T:
            answer = await calls[name]
            self._waited[name] += monotonic() - started
            return answer

        return await ask_all([Call(self._nodes[name], name, timed(name)) for name in calls], self._timeout)

    async def _walk(self) -> Walk:
        while movers := self._walking.movers():
            positions = pack_positions(self._walking.positions)
            proposals = await self._proposals_of(movers, positions)
            ruling = await self._ruling_of_arena(proposals)
            self._walking.record(ruling or await self._ruling_of_peers(proposals, positions))
        walk = self._walking.walk()
        facts = {"agents": len(walk.paths), "meetings": len(walk.meetings), "refusals": len(walk.refusals)}
        log.info("walked", extra={**facts, "validated_by": "arena" if self._arena else "peers"})
        return walk

    async def _proposals_of(
        self, movers: Sequence[str], positions: Mapping[str, arena_pb2.Cell]
    ) -> list[arena_pb2.Proposal]:
        step = self._walking.step

        def call(name: str) -> Awaitable[agent_pb2.ProposeMoveResponse]:
            request = agent_pb2.ProposeMoveRequest(
                agent=name,
                venue=self._venues[self._parties[name]],
                step=step,
                positions=positions,
                round=current_round(),
            )
            return self._nodes[name].stub.ProposeMove(request)

        answers = await self._ask({name: call(name) for name in movers})
        return [  # whatever name it gave, an agent proposes only for itself
            arena_pb2.Proposal(agent=name, cells=answer.proposal.cells[:MOST_CHOICES])
            for name, answer in zip(movers, answers, strict=True)
        ]

    async def _ruling_of_arena(self, proposals: Sequence[arena_pb2.Proposal]) -> Ruling | None:
        """None if there is no arena service, or it has failed; the peers then take over."""
        if self._arena is None:
            return None
        timeout = min(self._timeout, ARENA_SECONDS)
        try:
            if self._walking.turn == 0:
                registration = arena_pb2.RegisterRequest(
                    walk=self._id, plan=self._plan, agents=self._agents, round=current_round()
                )
                await self._arena.Register(registration, timeout=timeout)
            turn = arena_pb2.MoveRequest(
                walk=self._id, turn=self._walking.turn, proposals=proposals, round=current_round()
            )
            return unpack_ruling((await self._arena.Move(turn, timeout=timeout)).ruling, self._agents)
        except grpc.aio.AioRpcError as failure:
            log.warning("arena failed", extra={"status": failure.code().name})
            self._arena = None
            return None

    async def _ruling_of_peers(
        self, proposals: Sequence[arena_pb2.Proposal], positions: Mapping[str, arena_pb2.Cell]
    ) -> Ruling:
        def call(name: str) -> Awaitable[agent_pb2.ConfirmMovesResponse]:
            request = agent_pb2.ConfirmMovesRequest(
                venue=self._venues[self._parties[name]],
                positions=positions,
                proposals=proposals,
                round=current_round(),
            )
            return self._nodes[name].stub.ConfirmMoves(request)

        asked = confirmers(self._agents, self._walking.turn, self._peers)
        answers = await self._ask({name: call(name) for name in asked})
        rulings = [unpack_ruling(answer.ruling, self._agents) for answer in answers]
        for name, ruling in zip(asked, rulings, strict=True):
            if not set(ruling.positions.values()) <= self._walking.venue.plan.room_of.keys():
                raise AgentError(name, "its ruling put an agent outside the arena")
        return majority(self._walking.positions, rulings)
