"""A floor plan as drawings, one for each floor. All have one frame, so that a cell is at the same place in each."""

from dataclasses import dataclass
from string import ascii_uppercase

from wocbots.crowd.arena.floor_plan import Cell, FloorPlan, Passage, Room


@dataclass(frozen=True)
class Stairs:
    """One end of a flight. Both ends bear the same letter."""

    cell: Cell
    letter: str
    leads_to: int


@dataclass(frozen=True)
class Floor:
    number: int
    rooms: list[Room]
    doors: list[Passage]
    stairs: list[Stairs]


def frame_of(plan: FloorPlan) -> Room:
    """Return the smallest rectangle that holds every floor."""
    left, top = min(room.x for room in plan.rooms), min(room.y for room in plan.rooms)
    right = max(room.x + room.width for room in plan.rooms)
    bottom = max(room.y + room.depth for room in plan.rooms)
    return Room("", right - left, bottom - top, left, top)


def floors_of(plan: FloorPlan) -> list[Floor]:
    flights = [each for each in plan.passages if each.start[2] != each.end[2]]
    ends = [
        Stairs(here, ascii_uppercase[place % len(ascii_uppercase)], there[2])
        for place, flight in enumerate(flights)
        for here, there in ((flight.start, flight.end), (flight.end, flight.start))
    ]
    return [
        Floor(
            number,
            [room for room in plan.rooms if room.floor == number],
            [each for each in plan.passages if each.start[2] == each.end[2] == number],
            [end for end in ends if end.cell[2] == number],
        )
        for number in sorted({room.floor for room in plan.rooms})
    ]
