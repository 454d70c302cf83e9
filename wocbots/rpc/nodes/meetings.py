"""The calls of direct meetings over gRPC, at both ends. Only the paper's rules hold them."""

from collections.abc import Sequence

from wocbots.calls.meetings import Appointment, Deliberation, Engagement, GuestCalls, MeetingCalls
from wocbots.calls.rounds import Answer, Rows
from wocbots.crowd.rules.paper.debate import TrustSnapshot
from wocbots.data.arrays import Floats
from wocbots.errors import InputError
from wocbots.rpc.messages.fields import from_message, pack, to_message, unpack
from wocbots.rpc.nodes.rounds import pack_opinion, pack_rows, unpack_opinion, unpack_rows
from wocbots.rpc.nodes.stub import StubCalls, reading_answer
from wocbots.rpc.security.identity import Context, caller_of
from wocbots.v1 import agent_pb2 as pb

GUEST_METHODS = ("Invite", "ShowStance", "HearStance", "TradeTrust")


class GrpcMeetings(StubCalls):
    """Makes the `MeetingCalls` and the `GuestCalls` through a stub."""

    async def open_round(
        self, rows: Rows, engagements: Sequence[Engagement], standing: TrustSnapshot
    ) -> Answer:
        request = pb.OpenRoundRequest(
            **pack_rows(rows),
            engagements=[pb.Engagement(**vars(each)) for each in engagements],
            standing=to_message(standing, pb.Standing),
        )
        return unpack_opinion(await self._stub.OpenRound(request), rows)

    async def deliberate(self, round_id: str, agent: str, seconds: float) -> Deliberation:
        held = await self._stub.Deliberate(
            pb.DeliberateRequest(round=round_id, agent=agent, patience=seconds)
        )
        with reading_answer():
            return Deliberation(unpack(held.beliefs, "Its beliefs"), held.declined, held.failed)

    async def invite(self, appointment: Appointment, caller_declines: bool) -> bool:
        request = pb.InviteRequest(
            appointment=_pack_appointment(appointment), caller_declines=caller_declines
        )
        return (await self._stub.Invite(request, wait_for_ready=True)).accepted

    async def show_stance(self, appointment: Appointment) -> tuple[Floats, Floats]:
        request = pb.ShowStanceRequest(appointment=_pack_appointment(appointment))
        return _unpack_stance((await self._stub.ShowStance(request)).stance)

    async def hear_stance(self, appointment: Appointment, belief: Floats, trust: Floats) -> None:
        await self._stub.HearStance(
            pb.HearStanceRequest(
                appointment=_pack_appointment(appointment), stance=_pack_stance(belief, trust)
            )
        )

    async def trade_trust(self, appointment: Appointment, change: Floats) -> Floats:
        request = pb.TradeTrustRequest(appointment=_pack_appointment(appointment), change=pack(change, "<f8"))
        return unpack((await self._stub.TradeTrust(request)).change, "A change of trust", dtype="<f8")


class MeetingServicer:
    """The meeting methods of an AgentService. A subclass gives `meetings` and `guest`."""

    meetings: MeetingCalls
    guest: GuestCalls

    async def OpenRound(self, request: pb.OpenRoundRequest, context: Context) -> pb.OpenRoundResponse:
        if not {request.agent, *(each.partner for each in request.engagements)} <= {
            *request.standing.records
        }:
            raise InputError("The request needs the records of the agent and of each of its partners.")
        engagements = [
            Engagement(each.meeting, each.calls, each.partner, each.address, each.identity)
            for each in request.engagements
        ]
        standing = from_message(request.standing, TrustSnapshot)
        answer = await self.meetings.open_round(unpack_rows(request), engagements, standing)
        return pb.OpenRoundResponse(**pack_opinion(answer))

    async def Deliberate(self, request: pb.DeliberateRequest, context: Context) -> pb.DeliberateResponse:
        held = await self.meetings.deliberate(request.round, request.agent, request.patience)
        return pb.DeliberateResponse(beliefs=pack(held.beliefs), declined=held.declined, failed=held.failed)

    async def Invite(self, request: pb.InviteRequest, context: Context) -> pb.InviteResponse:
        appointment = _unpack_appointment(request.appointment, context)
        return pb.InviteResponse(accepted=await self.guest.invite(appointment, request.caller_declines))

    async def ShowStance(self, request: pb.ShowStanceRequest, context: Context) -> pb.ShowStanceResponse:
        stance = await self.guest.show_stance(_unpack_appointment(request.appointment, context))
        return pb.ShowStanceResponse(stance=_pack_stance(*stance))

    async def HearStance(self, request: pb.HearStanceRequest, context: Context) -> pb.HearStanceResponse:
        appointment = _unpack_appointment(request.appointment, context)
        await self.guest.hear_stance(appointment, *_unpack_stance(request.stance))
        return pb.HearStanceResponse()

    async def TradeTrust(self, request: pb.TradeTrustRequest, context: Context) -> pb.TradeTrustResponse:
        appointment = _unpack_appointment(request.appointment, context)
        change = await self.guest.trade_trust(
            appointment, unpack(request.change, "A change of trust", dtype="<f8")
        )
        return pb.TradeTrustResponse(change=pack(change, "<f8"))


def _pack_appointment(appointment: Appointment) -> pb.Appointment:
    return pb.Appointment(round=appointment.round, guest=appointment.guest, meeting=appointment.meeting)


def _unpack_appointment(appointment: pb.Appointment, context: Context) -> Appointment:
    return Appointment(appointment.round, appointment.guest, appointment.meeting, caller_of(context))


def _pack_stance(belief: Floats, trust: Floats) -> pb.Stance:
    return pb.Stance(belief=pack(belief), trust=pack(trust, "<f8"))


def _unpack_stance(stance: pb.Stance) -> tuple[Floats, Floats]:
    return unpack(stance.belief, "A belief"), unpack(stance.trust, "A trust score", dtype="<f8")
