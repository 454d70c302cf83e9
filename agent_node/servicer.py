"""A node's calls. Each finds the agent or the round that it is for, and hands over."""

import asyncio
import logging
from functools import lru_cache

from agent_node.debate import Debate
from agent_node.hosted_agents import HostedAgents
from agent_node.relay import Relay
from agent_node.round import Guest, Round, Visit, compute
from wocbots.crowd import limits
from wocbots.crowd.arena import rule_on
from wocbots.crowd.moving import View
from wocbots.crowd.policies import PolicyRunner
from wocbots.crowd.trust_snapshot import TrustSnapshot
from wocbots.crowd.walk import Venue
from wocbots.errors import DeniedError, InputError, NotFoundError
from wocbots.recent import Recent
from wocbots.rpc.address import Address
from wocbots.rpc.channels import open_aio_channel
from wocbots.rpc.identity import AGGREGATOR, Context, caller_of
from wocbots.rpc.messages import from_message, pack_proposal, pack_ruling, unpack_positions, unpack_proposal
from wocbots.rpc.server import Service
from wocbots.rpc.tls import Bundle
from wocbots.v1 import agent_pb2 as pb
from wocbots.v1 import agent_pb2_grpc

log = logging.getLogger(__name__)

ROUND_SECONDS = 120  # after which a round that was neither finished nor closed is forgotten
OPEN_ROUNDS = 64  # for each agent
STANDINGS_KEPT = 16  # for each agent; rounds under way may use different ones

MEETING_CALLS = ("ShouldInteract", "Truth", "UpdatePrediction", "UpdateTrust")
AGGREGATOR_CALLS = (
    "OpenRound",
    "Deliberate",
    "CloseRound",
    "ProposeMove",
    "ConfirmMoves",
    "MatchIds",
    "Learn",
)


class AgentServicer(agent_pb2_grpc.AgentServiceServicer):
    def __init__(self, troupe: HostedAgents, bundle: Bundle | None) -> None:
        self._troupe = troupe
        self._bundle = bundle
        self._rounds: dict[tuple[str, str], tuple[Round, asyncio.TimerHandle]] = {}
        self._standings: Recent[tuple[str, int], TrustSnapshot] = Recent(STANDINGS_KEPT * len(troupe.agents))
        self._guests: Recent[tuple[str, str], Guest] = Recent(limits.AGENTS)

    async def ShouldInteract(
        self, request: pb.ShouldInteractRequest, context: Context
    ) -> pb.ShouldInteractResponse:
        round_, visit = self._visit(request.appointment, context)
        return pb.ShouldInteractResponse(
            accepted=await round_.should_interact(visit, request.caller_declines)
        )

    async def Truth(self, request: pb.TruthRequest, context: Context) -> pb.TruthResponse:
        round_, visit = self._visit(request.appointment, context)
        return await round_.truth(visit, request)

    async def UpdatePrediction(
        self, request: pb.UpdatePredictionRequest, context: Context
    ) -> pb.UpdatePredictionResponse:
        round_, visit = self._visit(request.appointment, context)
        round_.update_prediction(visit, request)
        return pb.UpdatePredictionResponse()

    async def UpdateTrust(self, request: pb.UpdateTrustRequest, context: Context) -> pb.UpdateTrustResponse:
        if not request.HasField("standing"):
            round_, visit = self._visit(request.appointment, context)
            return round_.update_trust(visit, request)
        if (caller := caller_of(context)) and caller.host != AGGREGATOR.host:
            raise DeniedError("Only the aggregator changes lasting trust.")
        standing = from_message(request.standing, TrustSnapshot)
        if self._troupe.agent(request.agent).name not in standing.records:
            raise InputError(f"The standing has no record for {request.agent}.")
        self._standings[request.agent, standing.version] = standing
        return pb.UpdateTrustResponse()

    async def OpenRound(self, request: pb.OpenRoundRequest, context: Context) -> pb.OpenRoundResponse:
        conduct, key = self._conduct(request.agent), (request.round, request.agent)
        limits.require_within(request.rows, limits.ROWS_A_REQUEST, "rows in one round", "Send fewer.")
        limits.require_within(
            len(self._rounds) + 1, OPEN_ROUNDS * len(self._troupe.agents), "open rounds", "Close some."
        )
        if not request.rows:
            raise InputError("A round needs at least one row.")
        if (standing := self._standings.get((request.agent, request.trust_version))) is None:
            raise NotFoundError(
                f"{request.agent} has not been told version {request.trust_version} of the trust."
            )
        # A party may first have to read its file again, however few the rows.
        opened = await compute(request.rows, lambda: self._troupe.open(request), always=bool(request.ids))
        round_ = (Relay if opened.model.thoughts else Debate)(request, conduct, standing, self._dial, opened)
        if key not in self._rounds:
            self._rounds[key] = round_, asyncio.get_running_loop().call_later(ROUND_SECONDS, self._close, key)
        return pb.OpenRoundResponse(
            opinion=round_.opinion, unheld=opened.unheld, unseen=opened.reading.unseen()
        )

    async def Deliberate(self, request: pb.DeliberateRequest, context: Context) -> pb.DeliberateResponse:
        round_ = self._round(request.round, request.agent)
        response = await round_.deliberate(request)
        if request.stage == round_.last_stage and not response.missing:
            self._close((request.round, request.agent))
        return response

    async def CloseRound(self, request: pb.CloseRoundRequest, context: Context) -> pb.CloseRoundResponse:
        self._close((request.round, request.agent))
        return pb.CloseRoundResponse()

    async def ProposeMove(self, request: pb.ProposeMoveRequest, context: Context) -> pb.ProposeMoveResponse:
        venue = _venue(request.venue.SerializeToString())
        view = View(request.agent, venue, request.step, unpack_positions(request.positions, venue.columns))
        conduct = self._conduct(request.agent)
        # A user's own policy may be slow, and must not hold up the node's rounds.
        proposal = await compute(
            0, lambda: conduct.propose(view), always=not conduct.policies.walk_is_built_in
        )
        return pb.ProposeMoveResponse(proposal=pack_proposal(proposal))

    async def ConfirmMoves(
        self, request: pb.ConfirmMovesRequest, context: Context
    ) -> pb.ConfirmMovesResponse:
        venue = _venue(request.venue.SerializeToString())
        positions = unpack_positions(request.positions, venue.columns)
        if not set(positions.values()) <= venue.plan.room_of.keys():
            raise InputError("An agent is said to stand outside the floor plan.")
        proposals = [unpack_proposal(each) for each in request.proposals]
        return pb.ConfirmMovesResponse(ruling=pack_ruling(rule_on(venue.plan, positions, proposals)))

    async def MatchIds(self, request: pb.MatchIdsRequest, context: Context) -> pb.MatchIdsResponse:
        return await asyncio.to_thread(self._troupe.match_ids, request)

    async def Learn(self, request: pb.LearnRequest, context: Context) -> pb.LearnResponse:
        log.info(
            "learning", extra={"stage": request.stage, "rows": len(request.ids), "version": request.version}
        )
        return await asyncio.to_thread(self._troupe.learn, request)

    def _conduct(self, name: str) -> PolicyRunner:
        return PolicyRunner(name, self._troupe.agent(name).policies)

    def _round(self, round_id: str, agent: str) -> Round:
        if (round_id, agent) not in self._rounds:
            raise NotFoundError(f'No round "{round_id}" is open for "{agent}".')
        return self._rounds[round_id, agent][0]

    def _visit(self, appointment: pb.Appointment, context: Context) -> tuple[Round, Visit]:
        round_ = self._round(appointment.round, appointment.guest)
        return round_, round_.visit(appointment, caller_of(context))

    def _close(self, key: tuple[str, str]) -> None:
        if key in self._rounds:
            round_, expiry = self._rounds.pop(key)
            expiry.cancel()
            round_.close()

    def _dial(self, engagement: pb.Engagement) -> Guest:
        key = engagement.address, engagement.identity
        if key not in self._guests:
            channel = open_aio_channel(Address.parse(engagement.address), self._bundle, engagement.identity)
            self._guests[key] = agent_pb2_grpc.AgentServiceStub(channel)
        return self._guests[key]


@lru_cache(8)
def _venue(packed: bytes) -> Venue:
    """Every turn of a walk brings the same venue, whose floor plan is slow to check."""
    return from_message(pb.Venue.FromString(packed), Venue)


def agent_service(troupe: HostedAgents, bundle: Bundle | None) -> Service:
    access = dict.fromkeys(MEETING_CALLS, ("party", "service")) | dict.fromkeys(
        AGGREGATOR_CALLS, (AGGREGATOR.host,)
    )
    return Service(
        "wocbots.v1.AgentService",
        AgentServicer(troupe, bundle),
        agent_pb2_grpc.add_AgentServiceServicer_to_server,
        access,
    )
