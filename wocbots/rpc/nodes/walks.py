"""A walk's calls over gRPC, to a node and to the arena service."""

import logging
from collections.abc import Sequence
from functools import lru_cache
from weakref import WeakKeyDictionary

import grpc
from cachetools import cached

from wocbots.calls.walks import Turn
from wocbots.crowd.arena.policies import MOST_CHOICES
from wocbots.crowd.arena.ruling import Proposal, Ruling
from wocbots.crowd.arena.walk import Venue, Walking
from wocbots.logs import current_round
from wocbots.rpc.messages.fields import (
    Fields,
    from_message,
    pack_positions,
    pack_proposal,
    to_message,
    unpack_positions,
    unpack_proposal,
    unpack_ruling,
)
from wocbots.rpc.nodes.stub import StubCalls
from wocbots.v1 import agent_pb2 as pb
from wocbots.v1 import arena_pb2, arena_pb2_grpc

log = logging.getLogger(__name__)


class GrpcWalks(StubCalls):
    """Makes the `WalkCalls`."""

    async def propose_move(self, agent: str, turn: Turn) -> Proposal:
        request = pb.ProposeMoveRequest(agent=agent, step=turn.step, **_pack_turn(turn))
        proposal = (await self._stub.ProposeMove(request)).proposal
        del proposal.cells[MOST_CHOICES:]
        return unpack_proposal(proposal)

    async def confirm_moves(self, turn: Turn, proposals: Sequence[Proposal]) -> Ruling:
        request = pb.ConfirmMovesRequest(proposals=map(pack_proposal, proposals), **_pack_turn(turn))
        return unpack_ruling((await self._stub.ConfirmMoves(request)).ruling, turn.venue.columns)


class GrpcArena:
    """Makes the `ArenaCalls` on a channel."""

    def __init__(self, channel: grpc.aio.Channel) -> None:
        self._stub = arena_pb2_grpc.ArenaServiceStub(channel)

    async def rule(
        self, walk_id: str, walking: Walking, proposals: Sequence[Proposal], seconds: float
    ) -> Ruling | None:
        agents, round_id = walking.venue.columns, current_round()
        turn = arena_pb2.MoveRequest(
            walk=walk_id, turn=walking.turn, proposals=map(pack_proposal, proposals), round=round_id
        )
        try:
            if walking.turn == 0:
                plan = to_message(walking.venue.plan, arena_pb2.FloorPlan)
                registration = arena_pb2.RegisterRequest(
                    walk=walk_id, plan=plan, agents=agents, round=round_id
                )
                await self._stub.Register(registration, timeout=seconds)
            return unpack_ruling((await self._stub.Move(turn, timeout=seconds)).ruling, agents)
        except grpc.aio.AioRpcError as failure:
            log.warning("arena failed", extra={"status": failure.code().name})
            return None


def unpack_turn(request: pb.ProposeMoveRequest | pb.ConfirmMovesRequest, step: int = 0) -> Turn:
    venue = _unpack_venue(request.venue.SerializeToString())
    return Turn(venue, step, unpack_positions(request.positions, venue.columns))


@cached(WeakKeyDictionary(), key=lambda turn: turn)
def _pack_turn(turn: Turn) -> Fields:
    positions = pack_positions(turn.positions)
    return {"venue": _pack_venue(turn.venue), "positions": positions, "round": current_round()}


# Every turn of a walk brings the same venues, whose floor plan is slow to convert and to check.
@lru_cache(64)
def _pack_venue(venue: Venue) -> pb.Venue:
    return to_message(venue, pb.Venue)


@lru_cache(8)
def _unpack_venue(packed: bytes) -> Venue:
    return from_message(pb.Venue.FromString(packed), Venue)
