"""The walk: who meets whom, and when, for one roster and seed. It never sees a row."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from wocbots.crowd.arena import Positions, Refusal, Ruling
from wocbots.crowd.floor_plan import Cell, FloorPlan

MOST_THINNED = 1000  # meetings; thinning costs the square of their number


@dataclass(frozen=True)
class Walker:
    name: str
    columns: tuple[str, ...]


@dataclass(frozen=True)
class Venue:
    """What holds for a whole walk."""

    plan: FloorPlan
    walkers: tuple[Walker, ...]  # in the roster's order
    seed: int
    steps: int  # at most
    until_all_heard: bool  # agents may then pause, and meetings that nobody needs are left out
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
        self._grapevine = Grapevine(self._agents)

    @property
    def step(self) -> int:
        """0 while agents are being placed, which takes a turn each. After that, all move each turn."""
        return max(0, self.turn - len(self._agents) + 1)

    def movers(self) -> list[str]:
        """Who proposes now, in the order that settles a contested cell. Nobody, once the walk is over."""
        if self.turn < len(self._agents):
            return [self._agents[self.turn]]
        if len(self.positions) < 2 or self.step > self.venue.steps or self._enough():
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
        thin = self.venue.until_all_heard and len(self._meetings) <= MOST_THINNED
        meetings = thinned(self._agents, self._meetings) if thin else self._meetings
        return Walk(self.venue.plan, paths, tuple(meetings), cheats)

    def _hold_meetings(self) -> None:
        sharing = defaultdict(list)
        for name in self._agents:
            if name in self.positions:
                sharing[self.positions[name]].append(name)
        for pair in sharing.values():
            if len(pair) == 2 and not self._enough():
                news = self._grapevine.exchange(*pair)
                if news or not self.venue.until_all_heard:
                    self._meetings.append(Meeting(self.step, *pair))

    def _enough(self) -> bool:
        at_limit = 0 < self.venue.most_meetings <= len(self._meetings)
        return at_limit or (self.venue.until_all_heard and not self._grapevine.unheard)


class Grapevine:
    """Whose opinion each agent has heard, when everyone passes on all they know."""

    def __init__(self, agents: Sequence[str]) -> None:
        self._heard = {name: 1 << place for place, name in enumerate(agents)}  # a bit for each author
        self.unheard = len(agents) * (len(agents) - 1)

    def exchange(self, one: str, other: str) -> bool:
        """Let two agents meet, and say whether either learned anything."""
        learned = (self._heard[one] ^ self._heard[other]).bit_count()
        self._heard[one] = self._heard[other] = self._heard[one] | self._heard[other]
        self.unheard -= learned
        return learned > 0


def thinned(agents: Sequence[str], meetings: Sequence[Meeting]) -> list[Meeting]:
    """The meetings less each one, from the first on, without which everyone still comes to hear as much."""

    def unheard_after(held: Iterable[Meeting]) -> int:
        grapevine = Grapevine(agents)
        for meeting in held:
            grapevine.exchange(meeting.caller, meeting.guest)
        return grapevine.unheard

    least = unheard_after(meetings)
    kept: list[Meeting] = []
    for number, meeting in enumerate(meetings):
        if unheard_after([*kept, *meetings[number + 1 :]]) > least:
            kept.append(meeting)
    return kept


def meetings_of(agent: str, meetings: Iterable[Meeting]) -> dict[int, Meeting]:
    """One agent's meetings in order, by their numbers in the walk."""
    return {number: each for number, each in enumerate(meetings) if agent in (each.caller, each.guest)}
