"""Taking a roster on its walk: agents propose, and the arena service or their peers rule."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import grpc

from aggregator_service.presence import Node, from_all
from wocbots.crowd.arena import Ruling, confirmers, majority
from wocbots.crowd.policies import MOST_CHOICES
from wocbots.crowd.walk import Venue, Walk, Walking
from wocbots.recent import Recent
from wocbots.rpc.messages import pack_positions, to_message, unpack_ruling
from wocbots.v1 import agent_pb2, arena_pb2, arena_pb2_grpc

if TYPE_CHECKING:
    from wocbots.v1.arena_pb2_grpc import ArenaServiceAsyncStub

log = logging.getLogger(__name__)

WALKS_KEPT = 64


class Walks:
    """A roster walks once, however many rounds are waiting for it."""

    def __init__(self, arena: grpc.aio.Channel | None, peers: int) -> None:
        self._arena = arena_pb2_grpc.ArenaServiceStub(arena) if arena else None
        self._peers = peers
        self._walks: Recent[Any, asyncio.Task[Walk]] = Recent(WALKS_KEPT)

    async def walk(self, venue: Venue, nodes: Mapping[str, Node], patience: float) -> Walk:
        key = venue, tuple(nodes[name].agents[name].policies for name in venue.columns)
        known = self._walks.get(key)
        if known is None or (known.done() and known.exception()):
            known = asyncio.create_task(Outing(venue, nodes, patience, self._arena, self._peers).walk())
        self._walks[key] = known
        return await asyncio.shield(known)


class Outing:
    """The calls of one walk."""

    def __init__(
        self,
        venue: Venue,
        nodes: Mapping[str, Node],
        patience: float,
        arena: "ArenaServiceAsyncStub | None",
        peers: int,
    ) -> None:
        self._walking = Walking(venue)
        self._id = uuid4().hex
        self._agents = list(venue.columns)
        self._venue = to_message(venue, agent_pb2.Venue)
        self._nodes = nodes
        self._patience = patience
        self._arena = arena
        self._peers = peers

    async def walk(self) -> Walk:
        while movers := self._walking.movers():
            positions = pack_positions(self._walking.positions)
            proposals = await from_all(self._proposal_of(name, positions) for name in movers)
            ruling = await self._ruling_of_arena(proposals) or await self._ruling_of_peers(
                proposals, positions
            )
            self._walking.record(ruling)
        walk = self._walking.walk()
        facts = {"agents": len(walk.paths), "meetings": len(walk.meetings), "refusals": len(walk.refusals)}
        log.info("walked", extra={**facts, "validated_by": "arena" if self._arena else "peers"})
        return walk

    async def _proposal_of(self, name: str, positions: Mapping[str, arena_pb2.Cell]) -> arena_pb2.Proposal:
        node = self._nodes[name]
        request = agent_pb2.ProposeMoveRequest(
            agent=name, venue=self._venue, step=self._walking.step, positions=positions
        )
        answer = await node.ask(name, node.stub.ProposeMove(request, timeout=self._patience))
        return arena_pb2.Proposal(
            agent=name, cells=answer.proposal.cells[:MOST_CHOICES]
        )  # never in another's name

    async def _ruling_of_arena(self, proposals: Sequence[arena_pb2.Proposal]) -> Ruling | None:
        """None if there is no arena service, or it has failed; the peers then take over."""
        if self._arena is None:
            return None
        try:
            if self._walking.turn == 0:
                registration = arena_pb2.RegisterRequest(
                    walk=self._id, plan=self._venue.plan, agents=self._agents
                )
                await self._arena.Register(registration, timeout=self._patience)
            turn = arena_pb2.MoveRequest(walk=self._id, turn=self._walking.turn, proposals=proposals)
            return unpack_ruling((await self._arena.Move(turn, timeout=self._patience)).ruling, self._agents)
        except grpc.aio.AioRpcError as failure:
            log.warning("arena failed", extra={"status": failure.code().name})
            self._arena = None
            return None

    async def _ruling_of_peers(
        self, proposals: Sequence[arena_pb2.Proposal], positions: Mapping[str, arena_pb2.Cell]
    ) -> Ruling:
        request = agent_pb2.ConfirmMovesRequest(venue=self._venue, positions=positions, proposals=proposals)
        asked = {
            name: self._nodes[name] for name in confirmers(self._agents, self._walking.turn, self._peers)
        }
        answers = await from_all(
            node.ask(name, node.stub.ConfirmMoves(request, timeout=self._patience))
            for name, node in asked.items()
        )
        return majority(
            self._walking.positions, [unpack_ruling(answer.ruling, self._agents) for answer in answers]
        )
