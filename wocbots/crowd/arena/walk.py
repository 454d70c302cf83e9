"""The walk: who meets whom, and when, for one roster and seed. It never sees a row."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from wocbots.crowd.arena.floor_plan import Cell, FloorPlan, open_floor
from wocbots.crowd.arena.ruling import Positions, Refusal, Ruling

AGENTS_HEARD = 8  # the most that an agent hears one by one


@dataclass(frozen=True)
class Walker:
    name: str
    columns: tuple[str, ...]


@dataclass(frozen=True)
class Venue:
    """The settings of a whole walk."""

    plan: FloorPlan
    walkers: tuple[Walker, ...]  # in the roster's order
    seed: int
    steps: int  # at most
    until_all_heard: bool  # end once each agent has met as many as it can hear, and let agents pause
    most_meetings: int = 0  # 0 for no limit

    @cached_property
    def columns(self) -> dict[str, tuple[str, ...]]:
        return {walker.name: walker.columns for walker in self.walkers}


@dataclass(frozen=True)
class Meeting:
    step: int
    caller: str
    guest: str

    def partner_of(self, agent: str) -> str:
        return self.guest if agent == self.caller else self.caller


@dataclass(frozen=True)
class Walk:
    plan: FloorPlan
    paths: Mapping[str, tuple[Cell, ...]]  # each agent's cell at each step; step 0 is its placement
    meetings: tuple[Meeting, ...]
    refusals: tuple[Refusal, ...] = ()

    @cached_property
    def partners(self) -> Mapping[str, set[str]]:
        """Return the agents whom each agent meets."""
        partners = defaultdict(set)
        for each in self.meetings:
            partners[each.caller].add(each.guest)
            partners[each.guest].add(each.caller)
        return partners


NO_WALK = Walk(open_floor(0), {}, ())


class Walking:
    """A walk under way. Ask `movers()` for proposals, have them ruled on, and `record` the ruling."""

    def __init__(self, venue: Venue) -> None:
        venue.plan.require_room_for(len(venue.columns))
        self.venue = venue
        self.turn = 0
        self.positions: Positions = {}
        self._agents = list(venue.columns)
        self._trail: list[Positions] = []
        self._meetings: list[Meeting] = []
        self._refusals: list[Refusal] = []
        self._met: dict[str, set[str]] = {name: set() for name in self._agents}

    @property
    def step(self) -> int:
        """Return the step. It is 0 while agents are placed, which takes a turn each; then all move on each turn."""
        return max(0, self.turn - len(self._agents) + 1)

    def movers(self) -> list[str]:
        """Return who proposes now, in the order that settles a contested cell. The list is empty after the walk."""
        if self.turn < len(self._agents):
            return [self._agents[self.turn]]
        if len(self.positions) < 2 or self.step > self.venue.steps or self._has_enough_meetings():
            return []
        first = self.step % len(self._agents)
        return [name for name in self._agents[first:] + self._agents[:first] if name in self.positions]

    def record(self, ruling: Ruling) -> None:
        self.positions = ruling.positions
        self._refusals += ruling.refusals
        if self.turn >= len(self._agents) - 1:
            self._trail.append(ruling.positions)
            self._hold_meetings()
        self.turn += 1

    def walk(self) -> Walk:
        paths = {
            name: tuple(step[name] for step in self._trail) for name in self._agents if name in self.positions
        }
        cheats = tuple(refusal for refusal in self._refusals if refusal.reason != "full")
        return Walk(self.venue.plan, paths, tuple(self._meetings), cheats)

    def _hold_meetings(self) -> None:
        sharing = defaultdict(list)
        for name in self._agents:
            if name in self.positions:
                sharing[self.positions[name]].append(name)
        for caller, guest in (pair for pair in sharing.values() if len(pair) == 2):
            if not (self._at_limit() or (self.venue.until_all_heard and guest in self._met[caller])):
                self._meetings.append(Meeting(self.step, caller, guest))
                self._met[caller].add(guest)
                self._met[guest].add(caller)

    def _at_limit(self) -> bool:
        return 0 < self.venue.most_meetings <= len(self._meetings)

    def _has_enough_meetings(self) -> bool:
        wanted = min(AGENTS_HEARD, len(self.positions) - 1)
        all_heard = all(len(self._met[name]) >= wanted for name in self.positions)
        return self._at_limit() or (self.venue.until_all_heard and all_heard)


def meetings_of(agent: str, meetings: Iterable[Meeting]) -> dict[int, Meeting]:
    """Return one agent's meetings in order, keyed by their numbers in the walk."""
    return {number: each for number, each in enumerate(meetings) if agent in (each.caller, each.guest)}
