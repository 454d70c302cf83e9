"""A round under paper rules: each meeting moves both agents' beliefs, and their trust in each other."""

import numpy as np

from agent_node.hosted_agents import Opened
from agent_node.round import Dial, Guest, Round, Visit
from wocbots.crowd.debate import Debater
from wocbots.crowd.policies import PolicyRunner
from wocbots.crowd.trust_snapshot import TrustSnapshot
from wocbots.errors import InputError, StateError
from wocbots.rpc.messages import pack, unpack, unpack_finite
from wocbots.tables.arrays import Floats
from wocbots.v1 import agent_pb2 as pb


class Debate(Round):
    def __init__(
        self,
        request: pb.OpenRoundRequest,
        conduct: PolicyRunner,
        standing: TrustSnapshot,
        dial: Dial,
        opened: Opened,
    ) -> None:
        super().__init__(request, conduct, standing, dial, passes=1)
        self.opinion = pack(opened.first_opinion)
        self._debater = Debater(conduct, standing, opened.first_opinion)
        self._beliefs = {number: np.full((2, self.rows), np.nan) for number in self._engagements}
        self._changes: dict[int, bytes] = {}  # that this agent makes to each partner's trust

    async def deliberate(self, request: pb.DeliberateRequest) -> pb.DeliberateResponse:
        if request.stage != 1:
            raise StateError("Paper rules have one stage of meetings.")
        response = await self._meetings(request)
        response.beliefs = pack(list(self._beliefs.values()))
        return response

    def update_trust(self, visit: Visit, request: pb.UpdateTrustRequest) -> pb.UpdateTrustResponse:
        if not visit.heard:
            raise StateError("Call UpdatePrediction first.")
        if not visit.over.is_set():
            self._take_change(request.change)
            visit.over.set()
        return pb.UpdateTrustResponse(change=self._changes[visit.engagement.meeting])

    async def _converse(
        self, guest: Guest, partner: str, appointment: pb.Appointment, seconds: float
    ) -> None:
        shown = await guest.Truth(pb.TruthRequest(appointment=appointment), timeout=seconds)
        await guest.UpdatePrediction(
            pb.UpdatePredictionRequest(appointment=appointment, stance=self._stance()), timeout=seconds
        )
        self._take_stance(appointment.meeting, partner, shown.stance)
        change = pb.UpdateTrustRequest(appointment=appointment, change=self._changes[appointment.meeting])
        self._take_change((await guest.UpdateTrust(change, timeout=seconds)).change)

    def _show(self, visit: Visit, request: pb.TruthRequest) -> pb.TruthResponse:
        return pb.TruthResponse(stance=self._stance())

    def _hear(self, visit: Visit, request: pb.UpdatePredictionRequest) -> None:
        self._take_stance(visit.engagement.meeting, visit.engagement.partner, request.stance)

    def _stance(self) -> pb.Stance:
        return pb.Stance(belief=pack(self._debater.truth()), trust=pack(self._debater.trust, "<f8"))

    def _take_stance(self, meeting: int, partner: str, stance: pb.Stance) -> None:
        belief: Floats = unpack(stance.belief, "A belief", self.rows)
        trust = unpack_finite(stance.trust, "A trust score", self.rows, dtype="<f8")
        if (np.abs(belief) > 1).any() or (np.abs(trust - 0.5) > 0.5).any():
            raise InputError("A belief is from -1 to 1, and a trust score from 0 to 1.")
        self._changes[meeting] = pack(self._debater.update_prediction(partner, belief, trust), "<f8")
        self._beliefs[meeting] = np.array([belief, self._debater.belief])

    def _take_change(self, change: bytes) -> None:
        self._debater.update_trust(unpack_finite(change, "A change of trust", self.rows, dtype="<f8"))
