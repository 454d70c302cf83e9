"""A round under the default rules: pass on what has been heard, then think again."""

from collections.abc import Collection, Iterable, Mapping

import numpy as np

from agent_node.hosted_agents import Opened
from agent_node.round import Dial, Guest, Round, Visit, compute
from wocbots.crowd.policies import PolicyRunner
from wocbots.crowd.trust_snapshot import TrustSnapshot
from wocbots.errors import InputError, StateError
from wocbots.rpc.messages import pack, seal, unpack
from wocbots.tables.arrays import Floats
from wocbots.v1 import agent_pb2 as pb


class Relay(Round):
    def __init__(
        self,
        request: pb.OpenRoundRequest,
        conduct: PolicyRunner,
        standing: TrustSnapshot,
        dial: Dial,
        opened: Opened,
    ) -> None:
        super().__init__(request, conduct, standing, dial, passes=len(opened.model.thoughts))
        self.opinion = pack(conduct.show(opened.first_opinion))
        self._opened = opened
        self._heard = [{self.name: self.opinion}]  # for each stage, what each author said at it
        self._seals: dict[int, Mapping[str, bytes]] = {}
        self._forgers: set[str] = set()

    async def deliberate(self, request: pb.DeliberateRequest) -> pb.DeliberateResponse:
        stage = request.stage
        if not 1 <= stage <= min(len(self._heard), len(self._opened.model.thoughts)):
            raise StateError(f"{self.name} is not ready for stage {stage}.")
        if not request.seals.keys() <= self._standing.records.keys():
            raise InputError("A seal names an author who is not in the crowd.")
        authors = self._seals.setdefault(stage, dict(request.seals))
        self._take_in(stage, request.supplied, "")
        response = await self._meetings(request)
        response.forgers.extend(sorted(self._forgers - {""}))
        heeded = self._standing.heeded_by(self._conduct, authors)
        response.missing.extend(
            name for name in heeded if any(name not in said for said in self._heard[:stage])
        )
        if not response.missing:
            response.opinion = pack(await compute(self.rows, lambda: self._think_again(stage, heeded)))
            if len(self._heard) == stage:
                self._heard.append({self.name: response.opinion})
        return response

    def _think_again(self, stage: int, heeded: Collection[str]) -> Floats:
        said = {
            name: np.array([np.frombuffer(each[name], "<f4") for each in self._heard[:stage]])
            for name in heeded
        }
        heard = self._opened.model.listening[stage - 1].hear_from(said, self.rows)
        return self._conduct.show(self._opened.reading.second_thought(stage, heard))

    async def _converse(
        self, guest: Guest, partner: str, appointment: pb.Appointment, seconds: float
    ) -> None:
        stage = appointment.stage
        shown = await guest.Truth(
            pb.TruthRequest(appointment=appointment, heard=self._heard[stage - 1]), timeout=seconds
        )
        news = pb.UpdatePredictionRequest(appointment=appointment, opinions=self._news(stage, shown.heard))
        await guest.UpdatePrediction(news, timeout=seconds)
        self._take_in(stage, shown.opinions, partner)

    def _show(self, visit: Visit, request: pb.TruthRequest) -> pb.TruthResponse:
        return pb.TruthResponse(
            opinions=self._news(visit.stage, request.heard), heard=self._heard[visit.stage - 1]
        )

    def _hear(self, visit: Visit, request: pb.UpdatePredictionRequest) -> None:
        self._take_in(visit.stage, request.opinions, visit.engagement.partner)
        visit.over.set()

    def _news(self, stage: int, known: Iterable[str]) -> list[pb.Opinion]:
        known = set(known)
        return [
            pb.Opinion(author=name, values=said)
            for name, said in self._heard[stage - 1].items()
            if name not in known
        ]

    def _take_in(self, stage: int, opinions: Iterable[pb.Opinion], bearer: str) -> None:
        """Keep each opinion that is just as its author gave it to the aggregator."""
        for opinion in opinions:
            values = opinion.values
            if seal(values) == self._seals[stage].get(opinion.author):
                self._heard[stage - 1][opinion.author] = values
            else:
                self._forgers.add(bearer)
                unpack(values, "An opinion", self.rows)  # if it is malformed too, the caller is told
