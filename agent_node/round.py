"""One agent's part in an open round: holding its meetings in the walk's order, as caller or as guest."""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeAlias, TypeVar

import grpc

from wocbots.crowd.policies import PolicyRunner
from wocbots.crowd.trust_snapshot import TrustSnapshot
from wocbots.errors import AgentError, DeniedError, InputError, NotFoundError, StateError
from wocbots.rpc.identity import Identity
from wocbots.v1 import agent_pb2 as pb

if TYPE_CHECKING:
    from wocbots.v1.agent_pb2_grpc import AgentServiceAsyncStub

log = logging.getLogger(__name__)

T = TypeVar("T")
Guest: TypeAlias = "AgentServiceAsyncStub"
Dial = Callable[[pb.Engagement], Guest]

ROWS_WORTH_A_THREAD = 500


@dataclass
class Visit:
    """A meeting as its guest sees it. Answers are kept, so that a retry counts once."""

    engagement: pb.Engagement
    stage: int
    due: asyncio.Event = field(default_factory=asyncio.Event)
    over: asyncio.Event = field(default_factory=asyncio.Event)
    accepted: bool | None = None
    shown: pb.TruthResponse | None = None
    heard: bool = False
    failure: AgentError | None = None


class Round(ABC):
    """What is said in a meeting is for the subclass of each set of rules."""

    def __init__(
        self,
        request: pb.OpenRoundRequest,
        conduct: PolicyRunner,
        standing: TrustSnapshot,
        dial: Dial,
        passes: int,
    ) -> None:
        for engagement in request.engagements:
            if engagement.partner not in standing.records:
                raise InputError(f'"{engagement.partner}" is not in the crowd.')
        self.name = conduct.agent
        self.rows = request.rows
        self.last_stage = passes
        self._round = request.round
        self._conduct = conduct
        self._standing = standing
        self._dial = dial
        self._engagements = {each.meeting: each for each in request.engagements}
        self._visits = {
            (stage, each.meeting): Visit(each, stage)
            for stage in range(1, passes + 1)
            for each in request.engagements
            if not each.calls
        }
        self._passes: dict[int, asyncio.Task[pb.DeliberateResponse]] = {}

    def visit(self, appointment: pb.Appointment, caller: Identity | None) -> Visit:
        """The meeting that a call belongs to, if the caller is the partner whom the round names."""
        if (visit := self._visits.get((appointment.stage, appointment.meeting))) is None:
            raise NotFoundError(f"{self.name} expects no such call in this round.")
        if caller and caller.host != visit.engagement.identity:
            raise DeniedError(f"That meeting is with {visit.engagement.partner}, and not with {caller.host}.")
        return visit

    async def should_interact(self, visit: Visit, caller_declines: bool) -> bool:
        await visit.due.wait()
        if visit.accepted is None:
            with self._attending(visit, invited=False):
                visit.accepted = not caller_declines and self._standing.accepts(
                    self._conduct, visit.engagement.partner
                )
            if not visit.accepted:
                visit.over.set()
        return visit.accepted

    async def truth(self, visit: Visit, request: pb.TruthRequest) -> pb.TruthResponse:
        if visit.stage > 1:  # the invitation of the first stage holds for the whole round
            await visit.due.wait()
            visit.accepted = self._visits[1, visit.engagement.meeting].accepted
        if visit.shown is None:
            with self._attending(visit):
                visit.shown = self._show(visit, request)
        return visit.shown

    def update_prediction(self, visit: Visit, request: pb.UpdatePredictionRequest) -> None:
        if not visit.heard:
            if visit.shown is None:
                raise StateError(
                    "Call Truth first, so that both sides use the state from before the meeting."
                )
            with self._attending(visit):
                self._hear(visit, request)
            visit.heard = True

    def update_trust(self, visit: Visit, request: pb.UpdateTrustRequest) -> pb.UpdateTrustResponse:
        raise StateError("Meetings change no trust under these rules.")

    def close(self) -> None:
        for task in self._passes.values():
            task.cancel()
        self._abandon(self._visits.values())

    @abstractmethod
    async def deliberate(self, request: pb.DeliberateRequest) -> pb.DeliberateResponse: ...

    @abstractmethod
    def _show(self, visit: Visit, request: pb.TruthRequest) -> pb.TruthResponse: ...

    @abstractmethod
    def _hear(self, visit: Visit, request: pb.UpdatePredictionRequest) -> None: ...

    @abstractmethod
    async def _converse(
        self, guest: Guest, partner: str, appointment: pb.Appointment, seconds: float
    ) -> None:
        """The caller's side of a meeting that both have accepted."""

    async def _meetings(self, request: pb.DeliberateRequest) -> pb.DeliberateResponse:
        """Hold a stage's meetings, once however often it is asked. Gives those declined and those that failed."""
        stage, patience = request.stage, request.patience
        if not 0 < patience < 3600:
            raise InputError("The patience must be a number of seconds, above 0 and below 3,600.")
        if stage not in self._passes:
            due = {
                number: each for number, each in self._engagements.items() if number not in request.skipped
            }
            self._passes[stage] = asyncio.create_task(self._hold_in_turn(due, stage, patience))
        held = await self._passes[stage]
        return pb.DeliberateResponse(declined=held.declined, failed=held.failed)

    async def _hold_in_turn(
        self, due: Mapping[int, pb.Engagement], stage: int, patience: float
    ) -> pb.DeliberateResponse:
        held: dict[int, bool] = {}
        with suppress(TimeoutError):
            async with asyncio.timeout(patience):
                for number, engagement in due.items():
                    try:
                        meeting = (
                            self._call(engagement, stage, patience)
                            if engagement.calls
                            else self._receive(stage, number)
                        )
                        held[number] = await meeting
                    except (grpc.aio.AioRpcError, InputError):
                        log.warning(
                            "meeting failed", extra={"agent": self.name, "partner": engagement.partner}
                        )
        self._abandon(visit for visit in self._visits.values() if visit.stage == stage)
        declined = [number for number, accepted in held.items() if not accepted]
        return pb.DeliberateResponse(
            declined=declined, failed=[number for number in due if number not in held]
        )

    async def _call(self, engagement: pb.Engagement, stage: int, seconds: float) -> bool:
        guest, partner = self._dial(engagement), engagement.partner
        appointment = pb.Appointment(
            round=self._round, guest=partner, stage=stage, meeting=engagement.meeting
        )
        if stage == 1:
            willing = self._standing.accepts(self._conduct, partner)
            invitation = pb.ShouldInteractRequest(appointment=appointment, caller_declines=not willing)
            answer = await guest.ShouldInteract(invitation, timeout=seconds, wait_for_ready=True)
            if not (willing and answer.accepted):
                return False
        await self._converse(guest, partner, appointment, seconds)
        return True

    async def _receive(self, stage: int, number: int) -> bool:
        visit = self._visits[stage, number]
        visit.due.set()
        await visit.over.wait()
        if visit.failure:
            raise visit.failure
        return bool(visit.accepted)

    @contextmanager
    def _attending(self, visit: Visit, invited: bool = True) -> Iterator[None]:
        """Around a guest's step in a meeting. If its own policy fails, its round fails too."""
        if visit.over.is_set() or (invited and not visit.accepted):
            raise StateError("That meeting is not under way.")
        try:
            yield
        except AgentError as failure:
            visit.failure = failure
            visit.over.set()
            raise

    @staticmethod
    def _abandon(visits: Iterable[Visit]) -> None:
        for visit in visits:
            visit.due.set()
            visit.over.set()


async def compute(rows: int, work: Callable[[], T], always: bool = False) -> T:
    """Big batches go to a thread, so that the node keeps its heartbeat and its other meetings."""
    return await asyncio.to_thread(work) if always or rows >= ROWS_WORTH_A_THREAD else work()
