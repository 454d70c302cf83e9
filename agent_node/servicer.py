"""A node's calls. Each converts its messages and passes the work on."""

import asyncio
from functools import lru_cache, partial

from google.protobuf.json_format import ParseDict

from wocbots.access import AGGREGATOR
from wocbots.crowd import limits
from wocbots.crowd.pooling.trust import Record
from wocbots.party.hosted_agents import HostedAgents
from wocbots.rpc.address import Address
from wocbots.rpc.channels import open_aio_channel
from wocbots.rpc.messages.fields import (
    Fields,
    from_message,
    pack,
    pack_proposal,
    pack_ruling,
    unpack_finite,
    unpack_proposal,
)
from wocbots.rpc.nodes import training
from wocbots.rpc.nodes.label_sums import unpack_answer
from wocbots.rpc.nodes.meetings import GUEST_METHODS, GrpcMeetings, MeetingServicer
from wocbots.rpc.nodes.rounds import pack_opinion, pack_thought, unpack_rows
from wocbots.rpc.nodes.stub import stub_on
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


class AgentServicer(MeetingServicer, agent_pb2_grpc.AgentServiceServicer):
    def __init__(self, hosted: HostedAgents, bundle: Bundle | None) -> None:
        self._hosted = hosted
        self.meetings = self.guest = hosted.meetings
        hosted.meetings.dial = lru_cache(limits.AGENTS)(partial(_dial, bundle))

    async def ShouldInteract(
        self, request: pb.ShouldInteractRequest, context: Context
    ) -> pb.ShouldInteractResponse:
        records = {name: from_message(each, Record) for name, each in request.records.items()}
        declined = await self._hosted.rounds.should_interact(request.agent, records)
        return pb.ShouldInteractResponse(declined=declined)

    async def Truth(self, request: pb.TruthRequest, context: Context) -> pb.TruthResponse:
        answer = await self._hosted.rounds.truth(unpack_rows(request))
        return pb.TruthResponse(
            **pack_opinion(answer), hears_first_opinions_only=answer.hears_first_opinions_only
        )

    async def UpdatePrediction(
        self, request: pb.UpdatePredictionRequest, context: Context
    ) -> pb.UpdatePredictionResponse:
        heard = unpack_finite(request.heard, "What was heard")
        next_heard = unpack_finite(data, "What was heard") if (data := request.next_heard) else None
        answer = await self._hosted.rounds.update_prediction(
            request.round, request.agent, request.stage, heard, request.wants_pushes, next_heard
        )
        return pb.UpdatePredictionResponse(**pack_thought(answer))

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
        fields: Fields = vars(listed) | {"tags": pack(listed.tags, "<i8")}
        return pb.ListTagsResponse(**fields)

    async def LookUp(self, request: pb.LookUpRequest, context: Context) -> pb.LookUpResponse:
        edition, evaluated = await self._hosted.matching.look_up(request.public_key, request.blinded)
        return pb.LookUpResponse(edition=edition, evaluated=evaluated)

    async def ListKept(self, request: pb.ListKeptRequest, context: Context) -> pb.ListKeptResponse:
        kept = await self._hosted.erasure.list_kept(request.salt)
        return pb.ListKeptResponse(
            edition=kept.edition, public_key=kept.public_key, tags=pack(kept.tags, "<i8")
        )

    async def EraseIds(self, request: pb.EraseIdsRequest, context: Context) -> pb.EraseIdsResponse:
        await self._hosted.erasure.forget(request.salt, request.digests)
        return pb.EraseIdsResponse()

    async def MatchIds(self, request: pb.MatchIdsRequest, context: Context) -> pb.MatchIdsResponse:
        rows = await asyncio.to_thread(training.unpack_rows, request)
        match = await self._hosted.training.match_ids(rows, request.round, request.count_repeats)
        fields: Fields = vars(match) | {"held": pack(match.held, "?")}
        return pb.MatchIdsResponse(**fields)

    async def Learn(self, request: pb.LearnRequest, context: Context) -> pb.LearnResponse:
        stage, rows = await asyncio.to_thread(training.unpack_stage, request)
        opinions = await self._hosted.training.learn(stage, rows)
        return pb.LearnResponse(opinions=training.pack_opinions(opinions))

    async def SumLabels(self, request: pb.SumLabelsRequest, context: Context) -> pb.SumLabelsResponse:
        asked = await asyncio.to_thread(training.unpack_sums_request, request)
        sums = await self._hosted.training.sum_labels(asked)
        return pb.SumLabelsResponse(
            sums=[pb.EncryptedSums(agent=name, **vars(each)) for name, own in sums.items() for each in own]
        )

    async def LearnFromSums(
        self, request: pb.LearnFromSumsRequest, context: Context
    ) -> pb.LearnFromSumsResponse:
        answers = {name: list(map(unpack_answer, each.answers)) for name, each in request.by_agent.items()}
        opinions = await self._hosted.training.learn_from_sums(request.version, answers)
        return pb.LearnFromSumsResponse(opinions=training.pack_opinions(opinions))

    async def Rethink(self, request: pb.RethinkRequest, context: Context) -> pb.RethinkResponse:
        heard = unpack_finite(request.heard, "What was heard")
        thought = await self._hosted.training.rethink(request.agent, request.stage, heard)
        return pb.RethinkResponse(opinion=pack(thought))

    async def ShareListening(
        self, request: pb.ShareListeningRequest, context: Context
    ) -> pb.ShareListeningResponse:
        stages = await self._hosted.share_listening(request.agent, request.version)
        return ParseDict({"stages": stages}, pb.ShareListeningResponse())

    async def LoadModels(self, request: pb.LoadModelsRequest, context: Context) -> pb.LoadModelsResponse:
        offered = await self._hosted.load_models()
        return pb.LoadModelsResponse(
            agents=[pb.ModelVersions(agent=name, versions=versions) for name, versions in offered.items()]
        )

    def service(self) -> Service:
        return Service(
            "wocbots.v1.AgentService", self, agent_pb2_grpc.add_AgentServiceServicer_to_server, ACCESS
        )


def _dial(bundle: Bundle | None, address: str, identity: str) -> GrpcMeetings:
    return GrpcMeetings(stub_on(open_aio_channel(Address.parse(address), bundle, identity)))
