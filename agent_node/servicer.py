"""A node's calls. Each converts its messages and passes the work on."""

from functools import lru_cache, partial
from typing import Any

from google.protobuf.json_format import ParseDict

from wocbots.access import AGGREGATOR
from wocbots.calls.training import TrainingCalls
from wocbots.crowd import limits
from wocbots.crowd.pooling.trust import Record
from wocbots.party.hosted_agents import HostedAgents
from wocbots.rpc.address import Address
from wocbots.rpc.channels import open_aio_channel
from wocbots.rpc.messages.fields import (
    from_message,
    pack,
    pack_proposal,
    pack_ruling,
    unpack_finite,
    unpack_proposal,
)
from wocbots.rpc.nodes.meetings import GUEST_METHODS, GrpcMeetings, MeetingServicer
from wocbots.rpc.nodes.rounds import pack_opinion, pack_pushes, unpack_rows
from wocbots.rpc.nodes.stub import stub_on
from wocbots.rpc.nodes.training import TrainingServicer
from wocbots.rpc.nodes.walks import unpack_turn
from wocbots.rpc.security.identity import Context
from wocbots.rpc.security.tls import Bundle
from wocbots.rpc.server import Service
from wocbots.v1 import agent_pb2 as pb
from wocbots.v1 import agent_pb2_grpc

ACCESS = {
    method.name: ("party", "service") if method.name in GUEST_METHODS else (AGGREGATOR.host,)
    for method in pb.DESCRIPTOR.services_by_name["AgentService"].methods
}


class AgentServicer(TrainingServicer, MeetingServicer, agent_pb2_grpc.AgentServiceServicer):
    def __init__(self, hosted: HostedAgents, bundle: Bundle | None) -> None:
        self._hosted = hosted
        self.meetings = self.guest = hosted.meetings
        hosted.meetings.dial = lru_cache(limits.AGENTS)(partial(_dial, bundle))

    @property
    def training(self) -> TrainingCalls:
        return self._hosted.training

    async def ShouldInteract(
        self, request: pb.ShouldInteractRequest, context: Context
    ) -> pb.ShouldInteractResponse:
        records = {name: from_message(each, Record) for name, each in request.records.items()}
        declined = await self._hosted.rounds.should_interact(request.agent, records)
        return pb.ShouldInteractResponse(declined=declined)

    async def Truth(self, request: pb.TruthRequest, context: Context) -> pb.TruthResponse:
        return pb.TruthResponse(**pack_opinion(await self._hosted.rounds.truth(unpack_rows(request))))

    async def UpdatePrediction(
        self, request: pb.UpdatePredictionRequest, context: Context
    ) -> pb.UpdatePredictionResponse:
        data = request.heard  # read once, since each reading copies it
        heard = unpack_finite(data, "What was heard", len(data) // 4)
        answer = await self._hosted.rounds.update_prediction(
            request.round, request.agent, request.stage, heard, request.wants_pushes
        )
        return pb.UpdatePredictionResponse(opinion=pack(answer.log_odds), pushes=pack_pushes(answer.pushes))

    async def UpdateTrust(self, request: pb.UpdateTrustRequest, context: Context) -> pb.UpdateTrustResponse:
        record = from_message(request.standing.records[request.agent], Record)
        await self._hosted.rounds.update_trust(request.agent, record)
        return pb.UpdateTrustResponse()

    async def CloseRound(self, request: pb.CloseRoundRequest, context: Context) -> pb.CloseRoundResponse:
        await self._hosted.rounds.close_round(request.round, request.agent)
        return pb.CloseRoundResponse()

    async def ProposeMove(self, request: pb.ProposeMoveRequest, context: Context) -> pb.ProposeMoveResponse:
        proposal = await self._hosted.walks.propose_move(request.agent, unpack_turn(request, request.step))
        return pb.ProposeMoveResponse(proposal=pack_proposal(proposal))

    async def ConfirmMoves(
        self, request: pb.ConfirmMovesRequest, context: Context
    ) -> pb.ConfirmMovesResponse:
        proposals = [unpack_proposal(each) for each in request.proposals]
        ruling = await self._hosted.walks.confirm_moves(unpack_turn(request), proposals)
        return pb.ConfirmMovesResponse(ruling=pack_ruling(ruling))

    async def ListTags(self, request: pb.ListTagsRequest, context: Context) -> pb.ListTagsResponse:
        listed = await self._hosted.matching.list_tags(request.loose)
        fields: dict[str, Any] = vars(listed) | {"tags": pack(listed.tags, "<i8")}
        return pb.ListTagsResponse(**fields)

    async def LookUp(self, request: pb.LookUpRequest, context: Context) -> pb.LookUpResponse:
        edition, evaluated = await self._hosted.matching.look_up(request.public_key, request.blinded)
        return pb.LookUpResponse(edition=edition, evaluated=evaluated)

    async def ShareListening(
        self, request: pb.ShareListeningRequest, context: Context
    ) -> pb.ShareListeningResponse:
        stages = await self._hosted.share_listening(request.agent, request.version)
        return ParseDict({"stages": stages}, pb.ShareListeningResponse())

    def service(self) -> Service:
        return Service(
            "wocbots.v1.AgentService", self, agent_pb2_grpc.add_AgentServiceServicer_to_server, ACCESS
        )


def _dial(bundle: Bundle | None, address: str, identity: str) -> GrpcMeetings:
    return GrpcMeetings(stub_on(open_aio_channel(Address.parse(address), bundle, identity)))
