"""One agent's direct meetings in an open round, held in the walk's order, as caller or as guest."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeAlias

import grpc
import numpy as np

from wocbots.access import Identity
from wocbots.crowd.rules.paper.debate import Debater
from wocbots.errors import AgentError, DeniedError, InputError, NotFoundError, StateError
from wocbots.rpc.messages.fields import pack, unpack, unpack_finite
from wocbots.v1 import agent_pb2 as pb

if TYPE_CHECKING:
    from wocbots.v1.agent_pb2_grpc import AgentServiceAsyncStub

log = logging.getLogger(__name__)

Guest: TypeAlias = "AgentServiceAsyncStub"


@dataclass
class Visit:
    """A meeting as one of its agents sees it. Answers are kept, so that a retry counts once."""

    engagement: pb.Engagement
    due: asyncio.Event = field(default_factory=asyncio.Event)
    over: asyncio.Event = field(default_factory=asyncio.Event)
    accepted: bool | None = None
    shown: pb.Stance | None = None
    beliefs: bytes = b""  # that it heard, and its own afterwards
    change: bytes = b""  # that it makes to its partner's trust
    failure: AgentError | None = None


class Meetings:
    def __init__(
        self, request: pb.OpenRoundRequest, debater: Debater, dial: Callable[[pb.Engagement], Guest]
    ) -> None:
        self._round, self._rows = request.round, request.rows
        self._debater = debater
        self._dial = dial
        self._visits = {each.meeting: Visit(each) for each in request.engagements}
        self._holding: asyncio.Task[pb.DeliberateResponse] | None = None

    async def hold(self, seconds: float) -> pb.DeliberateResponse:
        """Once, however often it is asked."""
        if not 0 < seconds < 3600:
            raise InputError("The timeout must be a number of seconds, above 0 and below 3,600.")
        self._holding = self._holding or asyncio.create_task(self._hold_in_turn(seconds))
        return await self._holding

    def close(self) -> None:
        if self._holding:
            self._holding.cancel()
        self._end_visits()

    def visit(self, appointment: pb.Appointment, caller: Identity | None) -> Visit:
        """The meeting that a call belongs to, if the caller is the partner whom the round names."""
        visit = self._visits.get(appointment.meeting)
        if visit is None or visit.engagement.calls:
            raise NotFoundError(f"{self._debater.name} expects no such call in this round.")
        if caller and caller.host != visit.engagement.identity:
            raise DeniedError(f"That meeting is with {visit.engagement.partner}, and not with {caller.host}.")
        return visit

    async def should_interact(self, visit: Visit, caller_declines: bool) -> bool:
        await visit.due.wait()
        if visit.accepted is None:
            partner = visit.engagement.partner
            with _attending(visit, invited=False):
                visit.accepted = not caller_declines and self._debater.should_interact(partner)
            if not visit.accepted:
                visit.over.set()
        return visit.accepted

    def truth(self, visit: Visit) -> pb.Stance:
        if visit.shown is None:
            with _attending(visit):
                visit.shown = self._stance()
        return visit.shown

    def update_prediction(self, visit: Visit, stance: pb.Stance) -> None:
        if visit.shown is None:
            raise StateError("Call Truth first, so that both sides use the state from before the meeting.")
        if not visit.beliefs:
            with _attending(visit):
                self._take_stance(visit, stance)

    def update_trust(self, visit: Visit, change: bytes) -> bytes:
        if not visit.beliefs:
            raise StateError("Call UpdatePrediction first.")
        if not visit.over.is_set():
            self._debater.update_trust(unpack_finite(change, "A change of trust", self._rows, dtype="<f8"))
            visit.over.set()
        return visit.change

    async def _hold_in_turn(self, seconds: float) -> pb.DeliberateResponse:
        held: dict[int, bool] = {}
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                for number, visit in self._visits.items():
                    meeting = self._call(visit, seconds) if visit.engagement.calls else _receive(visit)
                    try:
                        held[number] = await meeting
                    except (grpc.aio.AioRpcError, InputError):
                        pair = {"agent": self._debater.name, "partner": visit.engagement.partner}
                        log.warning("meeting failed", extra=pair)
        self._end_visits()
        nothing = pack(np.full(2 * self._rows, np.nan))
        return pb.DeliberateResponse(
            beliefs=b"".join(visit.beliefs or nothing for visit in self._visits.values()),
            declined=[number for number, accepted in held.items() if not accepted],
            failed=self._visits.keys() - held.keys(),
        )

    async def _call(self, visit: Visit, seconds: float) -> bool:
        guest, partner = self._dial(visit.engagement), visit.engagement.partner
        at = pb.Appointment(round=self._round, guest=partner, stage=1, meeting=visit.engagement.meeting)
        willing = self._debater.should_interact(partner)
        invitation = pb.ShouldInteractRequest(appointment=at, caller_declines=not willing)
        reply = await guest.ShouldInteract(invitation, timeout=seconds, wait_for_ready=True)
        if not (willing and reply.accepted):
            return False
        shown = await guest.Truth(pb.TruthRequest(appointment=at), timeout=seconds)
        await guest.UpdatePrediction(
            pb.UpdatePredictionRequest(appointment=at, stance=self._stance()), timeout=seconds
        )
        self._take_stance(visit, shown.stance)
        answer = await guest.UpdateTrust(
            pb.UpdateTrustRequest(appointment=at, change=visit.change), timeout=seconds
        )
        self.update_trust(visit, answer.change)
        return True

    def _stance(self) -> pb.Stance:
        return pb.Stance(belief=pack(self._debater.truth()), trust=pack(self._debater.trust, "<f8"))

    def _take_stance(self, visit: Visit, stance: pb.Stance) -> None:
        belief = unpack(stance.belief, "A belief", self._rows)
        trust = unpack_finite(stance.trust, "A trust score", self._rows, dtype="<f8")
        if (np.abs(belief) > 1).any() or (np.abs(trust - 0.5) > 0.5).any():
            raise InputError("A belief is from -1 to 1, and a trust score from 0 to 1.")
        visit.change = pack(self._debater.update_prediction(visit.engagement.partner, belief, trust), "<f8")
        visit.beliefs = pack([belief, self._debater.belief])

    def _end_visits(self) -> None:
        for visit in self._visits.values():
            visit.due.set()
            visit.over.set()


async def _receive(visit: Visit) -> bool:
    visit.due.set()
    await visit.over.wait()
    if visit.failure:
        raise visit.failure
    return bool(visit.accepted)


@contextmanager
def _attending(visit: Visit, invited: bool = True) -> Iterator[None]:
    """Around a guest's step in a meeting. If its own policy fails, its round fails too."""
    if visit.over.is_set() or (invited and not visit.accepted):
        raise StateError("That meeting is not under way.")
    try:
        yield
    except AgentError as failure:
        visit.failure = failure
        visit.over.set()
        raise
