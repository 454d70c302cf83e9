"""A node's calls. Each finds the agent or the round that it is for, and passes the work on."""

import asyncio
import logging
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, TypeVar

from cachetools import LRUCache

from agent_node.meetings import Guest, Meetings, Visit
from agent_node.open_rounds import OpenRounds
from wocbots.access import AGGREGATOR
from wocbots.crowd import limits
from wocbots.crowd.agent import Reading
from wocbots.crowd.arena.moving import View
from wocbots.crowd.arena.policies import PolicyRunner
from wocbots.crowd.arena.ruling import rule_on
from wocbots.crowd.arena.walk import Venue
from wocbots.crowd.pooling.trust import Record
from wocbots.crowd.rules.paper.debate import Debater
from wocbots.crowd.rules.paper.trust_snapshot import TrustSnapshot
from wocbots.errors import DeniedError, InputError, StateError
from wocbots.learners.cancellation import on_cancellable_thread
from wocbots.party.hosted_agents import HostedAgents, Opened, RowsRequest
from wocbots.rpc.address import Address
from wocbots.rpc.channels import open_aio_channel
from wocbots.rpc.messages.fields import (
    from_message,
    pack,
    pack_proposal,
    pack_ruling,
    unpack_finite,
    unpack_positions,
    unpack_proposal,
)
from wocbots.rpc.security.identity import Context, caller_of
from wocbots.rpc.security.tls import Bundle
from wocbots.rpc.server import Service
from wocbots.v1 import agent_pb2 as pb
from wocbots.v1 import agent_pb2_grpc

if TYPE_CHECKING:
    from wocbots.party.tagging import Tagger

log = logging.getLogger(__name__)

T = TypeVar("T")

ROWS_WORTH_A_THREAD = 500
BLINDED_BYTES_WORTH_A_THREAD = 1000
MEETING_CALLS = ("ShouldInteract", "Truth", "UpdatePrediction", "UpdateTrust")
ACCESS = {
    method.name: ("party", "service") if method.name in MEETING_CALLS else (AGGREGATOR.host,)
    for method in pb.DESCRIPTOR.services_by_name["AgentService"].methods
}


class AgentServicer(agent_pb2_grpc.AgentServiceServicer):
    def __init__(self, hosted: HostedAgents, bundle: Bundle | None) -> None:
        self._hosted = hosted
        self._bundle = bundle
        self._rounds = OpenRounds(len(hosted.agents))
        self._guests: LRUCache[tuple[str, str], Guest] = LRUCache(limits.AGENTS)

    async def ShouldInteract(
        self, request: pb.ShouldInteractRequest, context: Context
    ) -> pb.ShouldInteractResponse:
        if request.HasField("appointment"):
            meetings, visit = self._visit(request.appointment, context)
            accepted = await meetings.should_interact(visit, request.caller_declines)
            return pb.ShouldInteractResponse(accepted=accepted)
        behaviour = self._asked_by_aggregator(request.agent, context)
        records = {name: from_message(each, Record) for name, each in request.records.items()}
        return pb.ShouldInteractResponse(declined=behaviour.declined(records))

    async def Truth(self, request: pb.TruthRequest, context: Context) -> pb.TruthResponse:
        if request.HasField("appointment"):
            meetings, visit = self._visit(request.appointment, context)
            return pb.TruthResponse(stance=meetings.truth(visit))
        behaviour = self._asked_by_aggregator(request.agent, context)
        opened = await self._open(request)
        shown = pack(behaviour.show(opened.first_opinion))
        if opened.reading.model.thoughts:
            self._rounds.open(request.round, request.agent, opened.reading)
        return pb.TruthResponse(
            opinion=shown,
            unheld=opened.unheld,
            unseen_rows=opened.unseen_rows,
            data_note=opened.data_note,
            pushes=await self._pushes(request, opened.reading, 0),
        )

    async def UpdatePrediction(
        self, request: pb.UpdatePredictionRequest, context: Context
    ) -> pb.UpdatePredictionResponse:
        if request.HasField("appointment"):
            meetings, visit = self._visit(request.appointment, context)
            meetings.update_prediction(visit, request.stance)
            return pb.UpdatePredictionResponse()
        behaviour = self._asked_by_aggregator(request.agent, context)
        reading, stage = self._rounds.find(request.round, request.agent, Reading), request.stage
        heard = unpack_finite(request.heard, "What was heard", *reading.shape_heard(stage))
        if stage == len(reading.model.thoughts):
            self._rounds.close(request.round, request.agent)
        slow = heard.shape[1] >= ROWS_WORTH_A_THREAD
        thought = await _compute(lambda: reading.second_thought(stage, heard), slow)
        pushes = await self._pushes(request, reading, stage)
        return pb.UpdatePredictionResponse(opinion=pack(behaviour.show(thought)), pushes=pushes)

    async def UpdateTrust(self, request: pb.UpdateTrustRequest, context: Context) -> pb.UpdateTrustResponse:
        if request.HasField("appointment"):
            meetings, visit = self._visit(request.appointment, context)
            return pb.UpdateTrustResponse(change=meetings.update_trust(visit, request.change))
        record = request.standing.records[self._asked_by_aggregator(request.agent, context).agent]
        facts = {"agent": request.agent, "trust": record.trust, "suspended": record.suspended}
        log.log(logging.WARNING if record.suspended else logging.INFO, "trust changed", extra=facts)
        return pb.UpdateTrustResponse()

    async def OpenRound(self, request: pb.OpenRoundRequest, context: Context) -> pb.OpenRoundResponse:
        needed = {request.agent, *(each.partner for each in request.engagements)}
        if not needed.issubset(request.standing.records):
            raise InputError("The request needs the records of the agent and of each of its partners.")
        snapshot, opened = from_message(request.standing, TrustSnapshot), await self._open(request)
        debater = Debater(self._hosted.agent(request.agent).behaviour, snapshot, opened.first_opinion)
        self._rounds.open(request.round, request.agent, Meetings(request, debater, self._dial))
        return pb.OpenRoundResponse(
            pushes=await self._pushes(request, opened.reading, 0),
            opinion=pack(opened.first_opinion),
            unheld=opened.unheld,
            unseen_rows=opened.unseen_rows,
            data_note=opened.data_note,
        )

    async def Deliberate(self, request: pb.DeliberateRequest, context: Context) -> pb.DeliberateResponse:
        response = await self._rounds.find(request.round, request.agent, Meetings).hold(request.patience)
        self._rounds.close(request.round, request.agent)
        return response

    async def CloseRound(self, request: pb.CloseRoundRequest, context: Context) -> pb.CloseRoundResponse:
        self._rounds.close(request.round, request.agent)
        return pb.CloseRoundResponse()

    async def ProposeMove(self, request: pb.ProposeMoveRequest, context: Context) -> pb.ProposeMoveResponse:
        venue = _venue(request.venue.SerializeToString())
        view = View(request.agent, venue, request.step, unpack_positions(request.positions, venue.columns))
        agent = self._hosted.agent(request.agent)
        # A user's own policy may be slow, and must not hold up the node's rounds.
        slow = not agent.policies.walk_is_built_in
        proposal = await _compute(lambda: agent.behaviour.propose(view), slow)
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

    async def ListTags(self, request: pb.ListTagsRequest, context: Context) -> pb.ListTagsResponse:
        return await asyncio.to_thread(self._tagger.list_tags, request)

    async def LookUp(self, request: pb.LookUpRequest, context: Context) -> pb.LookUpResponse:
        slow = len(request.blinded) >= BLINDED_BYTES_WORTH_A_THREAD or self._tagger.may_block()
        return await _compute(lambda: self._tagger.look_up(request), slow)

    async def MatchIds(self, request: pb.MatchIdsRequest, context: Context) -> pb.MatchIdsResponse:
        return await asyncio.to_thread(self._hosted.match_ids, request)

    async def Learn(self, request: pb.LearnRequest, context: Context) -> pb.LearnResponse:
        facts = {"stage": request.stage, "rows": len(request.folds), "version": request.version}
        log.info("learning", extra=facts)
        return await on_cancellable_thread(lambda: self._hosted.learn(request))

    async def SumLabels(self, request: pb.SumLabelsRequest, context: Context) -> pb.SumLabelsResponse:
        log.info("learning", extra={"stage": request.stage, "version": request.version, "labels": "hidden"})
        return await on_cancellable_thread(lambda: self._hosted.sum_labels(request))

    async def LearnFromSums(
        self, request: pb.LearnFromSumsRequest, context: Context
    ) -> pb.LearnFromSumsResponse:
        return await on_cancellable_thread(lambda: self._hosted.learn_from_sums(request))

    async def Rethink(self, request: pb.RethinkRequest, context: Context) -> pb.RethinkResponse:
        return await asyncio.to_thread(self._hosted.rethink, request)

    async def ShareListening(
        self, request: pb.ShareListeningRequest, context: Context
    ) -> pb.ShareListeningResponse:
        return self._hosted.share_listening(request)

    def service(self) -> Service:
        return Service(
            "wocbots.v1.AgentService", self, agent_pb2_grpc.add_AgentServiceServicer_to_server, ACCESS
        )

    @property
    def _tagger(self) -> "Tagger":
        if self._hosted.tagger is None:
            raise StateError("This node serves a crowd file, and holds no ids of its own.")
        return self._hosted.tagger

    def _asked_by_aggregator(self, name: str, context: Context) -> PolicyRunner:
        if (caller := caller_of(context)) and caller.host != AGGREGATOR.host:
            raise DeniedError("Only the aggregator may make this call outside a meeting.")
        return self._hosted.agent(name).behaviour

    async def _open(self, request: RowsRequest) -> Opened:
        limits.require_within(request.rows, limits.ROWS_A_REQUEST, "rows in one round", "Send fewer.")
        if not request.rows:
            raise InputError("A round needs at least one row.")
        slow = request.rows >= ROWS_WORTH_A_THREAD or self._hosted.may_block(request)
        return await _compute(lambda: self._hosted.open(request), slow)

    async def _pushes(
        self, request: RowsRequest | pb.UpdatePredictionRequest, reading: Reading, stage: int
    ) -> list[pb.Push]:
        if not request.wants_pushes:
            return []
        return await asyncio.to_thread(self._hosted.pushes, request.agent, reading, stage)

    def _visit(self, appointment: pb.Appointment, context: Context) -> tuple[Meetings, Visit]:
        meetings = self._rounds.find(appointment.round, appointment.guest, Meetings)
        return meetings, meetings.visit(appointment, caller_of(context))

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


async def _compute(work: Callable[[], T], slow: bool) -> T:
    """Slow work goes to a thread, so that the node keeps its heartbeat and its other rounds."""
    return await asyncio.to_thread(work) if slow else work()
