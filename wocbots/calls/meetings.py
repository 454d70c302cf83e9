"""The calls of direct meetings, which only the paper's rules hold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from wocbots.access import Identity
from wocbots.calls.rounds import Answer, Rows
from wocbots.crowd.rules.paper.debate import TrustSnapshot
from wocbots.data.arrays import Floats


@dataclass(frozen=True)
class Engagement:
    """One of an agent's meetings."""

    meeting: int  # its number in the walk
    calls: bool  # whether this agent calls, or waits to be called
    partner: str
    address: str
    identity: str  # the name that the partner's certificate must bear


@dataclass(frozen=True)
class Deliberation:
    """What came of an agent's meetings, which are named by their numbers."""

    beliefs: Floats  # (engagements, 2, rows): the belief that it heard, and then its own
    declined: Sequence[int]
    failed: Sequence[int]


@dataclass(frozen=True)
class Appointment:
    """The meeting that a call between two agents belongs to."""

    round: str
    guest: str
    meeting: int
    caller: Identity | None = None  # as the guest's transport found it


class MeetingCalls(Protocol):
    """The aggregator's calls, which have an agent hold its meetings."""

    async def open_round(
        self, rows: Rows, engagements: Sequence[Engagement], standing: TrustSnapshot
    ) -> Answer:
        """Give the agent its rows and its meetings, and return its first opinion."""

    async def deliberate(self, round_id: str, agent: str, seconds: float) -> Deliberation:
        """Have the agent hold its meetings within so many seconds, and close the round."""


class GuestCalls(Protocol):
    """One agent's calls to another, in the order of a meeting. A stance is a belief and a trust score for each row."""

    async def invite(self, appointment: Appointment, caller_declines: bool) -> bool:
        """Return whether the guest will meet, once its earlier meetings are over."""

    async def show_stance(self, appointment: Appointment) -> tuple[Floats, Floats]:
        """Return the guest's stance from before the meeting."""

    async def hear_stance(self, appointment: Appointment, belief: Floats, trust: Floats) -> None:
        """Bring the guest the caller's stance from before the meeting."""

    async def trade_trust(self, appointment: Appointment, change: Floats) -> Floats:
        """Bring the change to the guest's trust, return the change to the caller's, and end the meeting."""
