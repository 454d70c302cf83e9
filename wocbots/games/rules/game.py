"""One team's game: where it stands, what has been answered, and what may be answered or shown now."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from wocbots.data.arrays import Floats
from wocbots.errors import InputError, StateError
from wocbots.games.rules.plan import GamePlan, Seat
from wocbots.games.rules.settings import StudySettings
from wocbots.games.rules.stages import Step, schedule

Status = Literal["running", "paused", "finished", "stopped"]
Outcomes = Mapping[int, bool]  # by round, those that are known


class Slot(NamedTuple):
    """Where one answer goes. A missed answer has no entry."""

    seat: int
    round: int
    stage: str


@dataclass(frozen=True)
class Withdrawal:
    """A bot gave up its seat, and is not shown from this round on."""

    round: int
    reason: str


@dataclass
class Game:
    number: int
    settings: StudySettings
    plan: GamePlan
    began: float
    report_key: str
    position: int = 0  # an index into `steps`
    status: Status = "running"
    answers: dict[Slot, float] = field(default_factory=dict)
    withdrawals: dict[int, Withdrawal] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"team-{self.number:02}"

    @cached_property
    def steps(self) -> list[Step]:
        return schedule(self.settings)

    @property
    def step(self) -> Step:
        return self.steps[self.position]

    @property
    def is_over(self) -> bool:
        return self.status in ("finished", "stopped")

    @cached_property
    def players(self) -> list[Seat]:
        return [seat for seat in self.plan.seats if seat.kind != "bot"]

    @property
    def rounds_played(self) -> int:
        """Return how many rounds have closed all their answers."""
        return self.step.round - (self.step.stage != "feedback")

    def status_in_words(self) -> str:
        return f"The game of {self.name} is {self.status}."

    def bots(self, round_number: int) -> list[Seat]:
        """Return the bots that had not withdrawn by this round."""
        gone = {seat for seat, withdrawal in self.withdrawals.items() if withdrawal.round <= round_number}
        return [seat for seat in self.plan.seats if seat.kind == "bot" and seat.number not in gone]

    def shown(self, round_number: int) -> list[Seat]:
        """Return the seats whose first forecasts the team sees in an interaction round, in order of place."""
        by_place = {seat.place: seat for seat in (*self.players, *self.bots(round_number))}
        return [by_place[place] for place in sorted(by_place)]

    def seen_by(self, viewer: Seat, round_number: int) -> list[Seat]:
        """Return the other seats that a viewer sees."""
        # A blind study hides a bot in the viewer's own place, because the viewer would count one player too many.
        others = [seat for seat in self.shown(round_number) if seat != viewer]
        return [seat for seat in others if seat.place != viewer.place] if self.settings.bots.blind else others

    def asked(self) -> list[Seat]:
        """Return the seats that answer in this stage."""
        if self.step.stage == "collecting":
            return self.bots(self.step.round)
        return self.players if self.step.stage in ("first", "revise") else []

    def awaited(self) -> list[Seat]:
        return [seat for seat in self.asked() if self.slot(seat) not in self.answers]

    def slot(self, seat: Seat) -> Slot:
        return Slot(seat.number, self.step.round, self.step.stage)

    def require_open(self, seat: Seat, slot: Slot) -> None:
        if self.status == "paused" and slot == self.slot(seat):
            raise StateError("The game is paused, so it takes no answers.")
        self.require_current(seat, slot)

    def require_current(self, seat: Seat, slot: Slot) -> None:
        """Refuse an answer that is not for the open stage."""
        # The messages name no round, since players count each phase's rounds from 1.
        if self.is_over:
            raise StateError("It came too late: the game is over.")
        if slot == self.slot(seat) and seat in self.asked():
            return
        if any((step.round, step.stage) == (slot.round, slot.stage) for step in self.steps[: self.position]):
            raise StateError("It came too late: the time was up.")
        raise StateError("That answer is not asked for yet.")

    def require_change_to(self, status: Status) -> None:
        if self.is_over or status == self.status:
            raise StateError(f"The game of {self.name} is {'over' if self.is_over else status} already.")

    def first(self, seat: Seat, round_number: int) -> float | None:
        stage = "collecting" if seat.kind == "bot" else "first"
        return self.answers.get(Slot(seat.number, round_number, stage))

    def final(self, seat: Seat, round_number: int) -> float | None:
        stage = "collecting" if seat.kind == "bot" else "revise"
        return self.answers.get(Slot(seat.number, round_number, stage))

    def firsts(self, seats: Iterable[Seat], round_number: int) -> Floats:
        """Return these seats' first forecasts, with NaN for one that was missed."""
        return np.array([self.first(seat, round_number) for seat in seats], float)

    def reading(self, seat: Seat, round_number: int) -> float | None:
        return self.plan.weather[round_number - 1].readings[seat.indicator] if seat.indicator else None

    def outcomes_due(self, entered: Outcomes) -> Outcomes:
        """Return the outcomes of the rounds played. `entered` holds the outcomes of a study's own questions."""
        if self.plan.weather:
            played = self.plan.weather[: self.rounds_played]
            return {number: weather.rained for number, weather in enumerate(played, start=1)}
        return {number: outcome for number, outcome in entered.items() if number <= self.rounds_played}


def require_probability(forecast: float) -> None:
    if not 0 <= forecast <= 1:
        raise InputError(f"A forecast is a probability from 0 to 1, not {forecast}.")
