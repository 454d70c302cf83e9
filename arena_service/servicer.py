"""The arena's gRPC calls, which apply the rules in `wocbots.crowd.arena.ruling`."""

from dataclasses import dataclass, field

from cachetools import LRUCache

from wocbots.access import AGGREGATOR
from wocbots.crowd.arena.floor_plan import FloorPlan
from wocbots.crowd.arena.ruling import Ruling, rule_on
from wocbots.errors import InputError, NotFoundError, StateError
from wocbots.rpc.messages.fields import from_message, pack_ruling, unpack_proposal
from wocbots.rpc.security.identity import Context
from wocbots.rpc.server import Service
from wocbots.v1 import arena_pb2 as pb
from wocbots.v1 import arena_pb2_grpc

WALKS_KEPT = 256


@dataclass
class Arena:
    plan: FloorPlan
    agents: frozenset[str]
    turns: int = 0
    ruling: Ruling = field(default_factory=lambda: Ruling({}))


class ArenaServicer(arena_pb2_grpc.ArenaServiceServicer):
    def __init__(self) -> None:
        self._arenas: LRUCache[str, Arena] = LRUCache(WALKS_KEPT)

    async def Register(self, request: pb.RegisterRequest, context: Context) -> pb.RegisterResponse:
        plan = from_message(request.plan, FloorPlan)
        plan.require_room_for(len(request.agents))
        self._arenas.setdefault(request.walk, Arena(plan, frozenset(request.agents)))
        return pb.RegisterResponse()

    async def Move(self, request: pb.MoveRequest, context: Context) -> pb.MoveResponse:
        if (arena := self._arenas.get(request.walk)) is None:
            raise NotFoundError(f'No walk "{request.walk}" is registered.')
        movers = [proposal.agent for proposal in request.proposals]
        if len(arena.agents.intersection(movers)) < len(movers):
            raise InputError(
                "A turn takes one proposal at most from each registered agent, and none from others."
            )
        if request.turn == arena.turns:
            proposals = [unpack_proposal(proposal) for proposal in request.proposals]
            arena.ruling = rule_on(arena.plan, arena.ruling.positions, proposals)
            arena.turns += 1
        elif request.turn != arena.turns - 1:
            raise StateError(f"The walk is at turn {arena.turns}, not {request.turn}.")
        return pb.MoveResponse(ruling=pack_ruling(arena.ruling))


def arena_service() -> Service:
    access = dict.fromkeys(("Register", "Move"), (AGGREGATOR.host,))
    return Service(
        "wocbots.v1.ArenaService", ArenaServicer(), arena_pb2_grpc.add_ArenaServiceServicer_to_server, access
    )
