"""A node's side of direct meetings, which only the paper's rules hold. An agent holds its own in the walk's order."""

import asyncio
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from wocbots.calls.meetings import Appointment, Deliberation, Engagement, GuestCalls
from wocbots.calls.rounds import Answer, Rows, reshaped
from wocbots.crowd.rules.paper.debate import Debater, TrustSnapshot
from wocbots.data.arrays import Floats
from wocbots.errors import AgentError, DeniedError, InputError, NotFoundError, StateError, WocbotsError

if TYPE_CHECKING:
    from wocbots.party.hosted_agents import HostedAgents

log = logging.getLogger(__name__)

Dial = Callable[[str, str], GuestCalls]  # from an address, and the name that its certificate must bear


@dataclass
class Visit:
    """A meeting as one of its agents sees it. Answers are kept, so that a retry counts once."""

    engagement: Engagement
    debater: Debater
    due: asyncio.Event = field(default_factory=asyncio.Event)
    over: asyncio.Event = field(default_factory=asyncio.Event)
    accepted: bool | None = None
    shown: tuple[Floats, Floats] | None = None
    beliefs: Floats | None = None  # that it heard, and its own afterwards
    change: Floats = field(default_factory=lambda: np.empty(0))  # that it makes to its partner's trust
    failure: AgentError | None = None

    def stance(self) -> tuple[Floats, Floats]:
        return self.debater.truth(), self.debater.trust

    def take_stance(self, belief: Floats, trust: Floats) -> None:
        rows = len(self.debater.belief)
        belief, trust = reshaped(belief, "A belief", rows), reshaped(trust, "A trust score", rows)
        if (np.abs(belief) > 1).any() or not (np.abs(trust - 0.5) <= 0.5).all():
            raise InputError("A belief is from -1 to 1, and a trust score from 0 to 1.")
        self.change = self.debater.update_prediction(self.engagement.partner, belief, trust)
        self.beliefs = np.array([belief, self.debater.belief], np.float32)

    def take_change(self, change: Floats) -> None:
        if self.beliefs is None:
            raise StateError("Call HearStance first.")
        if not self.over.is_set():
            if np.isnan(change).any():
                raise InputError("A change of trust holds NaN.")
            self.debater.update_trust(reshaped(change, "A change of trust", len(self.debater.belief)))
            self.over.set()

    @contextmanager
    def attending(self, invited: bool = True) -> Iterator[None]:
        """Guard a guest's step in the meeting. If its own policy fails, its round fails too."""
        if self.over.is_set() or (invited and not self.accepted):
            raise StateError("That meeting is not under way.")
        try:
            yield
        except AgentError as failure:
            self.failure = failure
            self.over.set()
            raise


class Schedule:
    """One agent's meetings in an open round."""

    def __init__(
        self, round_id: str, engagements: Sequence[Engagement], debater: Debater, dial: Dial
    ) -> None:
        self.visits = {each.meeting: Visit(each, debater) for each in engagements}
        self._round = round_id
        self._debater = debater
        self._dial = dial
        self._holding: asyncio.Task[Deliberation] | None = None

    async def hold(self, seconds: float) -> Deliberation:
        """Hold the meetings once, however often it is asked."""
        if not 0 < seconds < 3600:
            raise InputError("The timeout must be a number of seconds, above 0 and below 3,600.")
        self._holding = self._holding or asyncio.create_task(self._hold_in_turn(seconds))
        return await self._holding

    def close(self) -> None:
        if self._holding:
            self._holding.cancel()
        self._end_visits()

    async def _hold_in_turn(self, seconds: float) -> Deliberation:
        held: dict[int, bool] = {}
        name = self._debater.name
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                for number, visit in self.visits.items():
                    try:
                        held[number] = await (
                            self._call(visit) if visit.engagement.calls else _receive(visit)
                        )
                    except (ConnectionError, WocbotsError) as error:
                        if isinstance(error, AgentError) and error.agent == name:
                            raise
                        log.warning(
                            "meeting failed", extra={"agent": name, "partner": visit.engagement.partner}
                        )
        self._end_visits()
        nothing = np.full((2, len(self._debater.belief)), np.nan, np.float32)
        return Deliberation(
            np.array([nothing if each.beliefs is None else each.beliefs for each in self.visits.values()]),
            declined=[number for number, accepted in held.items() if not accepted],
            failed=[number for number in self.visits if number not in held],
        )

    async def _call(self, visit: Visit) -> bool:
        engagement = visit.engagement
        guest = self._dial(engagement.address, engagement.identity)
        appointment = Appointment(self._round, engagement.partner, engagement.meeting)
        willing = self._debater.should_interact(engagement.partner)
        if not (await guest.invite(appointment, caller_declines=not willing) and willing):
            return False
        shown = await guest.show_stance(appointment)
        await guest.hear_stance(appointment, *visit.stance())
        visit.take_stance(*shown)
        visit.take_change(await guest.trade_trust(appointment, visit.change))
        return True

    def _end_visits(self) -> None:
        for visit in self.visits.values():
            visit.due.set()
            visit.over.set()


class HostedMeetings:
    """Answers the `MeetingCalls` and the `GuestCalls`. Whoever serves the node sets `dial`."""

    def __init__(self, host: "HostedAgents") -> None:
        self.dial: Dial = _dial_nobody
        self._host = host
        self._open = host.rounds.open

    async def open_round(
        self, rows: Rows, engagements: Sequence[Engagement], standing: TrustSnapshot
    ) -> Answer:
        _, answer = await self._host.rounds.first_opinion(rows)
        debater = Debater(self._host.agent(rows.agent).behaviour, standing, answer.log_odds)
        schedule = Schedule(rows.round, engagements, debater, self.dial)
        self._open.open(rows, schedule, schedule.close)
        return answer

    async def deliberate(self, round_id: str, agent: str, seconds: float) -> Deliberation:
        held = await self._open.find(round_id, agent, Schedule).hold(seconds)
        self._open.close(round_id, agent)
        return held

    async def invite(self, appointment: Appointment, caller_declines: bool) -> bool:
        visit = self._visit(appointment)
        await visit.due.wait()
        if visit.accepted is None:
            with visit.attending(invited=False):
                visit.accepted = not caller_declines and visit.debater.should_interact(
                    visit.engagement.partner
                )
            if not visit.accepted:
                visit.over.set()
        return visit.accepted

    async def show_stance(self, appointment: Appointment) -> tuple[Floats, Floats]:
        visit = self._visit(appointment)
        if visit.shown is None:
            with visit.attending():
                visit.shown = visit.stance()
        return visit.shown

    async def hear_stance(self, appointment: Appointment, belief: Floats, trust: Floats) -> None:
        visit = self._visit(appointment)
        if visit.shown is None:
            raise StateError(
                "Call ShowStance first, so that both sides use the state from before the meeting."
            )
        if visit.beliefs is None:
            with visit.attending():
                visit.take_stance(belief, trust)

    async def trade_trust(self, appointment: Appointment, change: Floats) -> Floats:
        visit = self._visit(appointment)
        visit.take_change(change)
        return visit.change

    def _visit(self, appointment: Appointment) -> Visit:
        """Return the meeting that a call belongs to, if the caller is the partner whom the round names."""
        visit = self._open.find(appointment.round, appointment.guest, Schedule).visits.get(
            appointment.meeting
        )
        if visit is None or visit.engagement.calls:
            raise NotFoundError(f"{appointment.guest} expects no such call in this round.")
        if (caller := appointment.caller) and caller.host != visit.engagement.identity:
            raise DeniedError(f"That meeting is with {visit.engagement.partner}, and not with {caller.host}.")
        return visit


async def _receive(visit: Visit) -> bool:
    visit.due.set()
    await visit.over.wait()
    if visit.failure:
        raise visit.failure
    return bool(visit.accepted)


def _dial_nobody(address: str, identity: str) -> GuestCalls:
    raise ConnectionError(f"This node has no way to call {address}.")
