"""The shape of an arena: rectangular rooms on floors, joined by doors and stairs."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil, isqrt

from wocbots.errors import InputError

Cell = tuple[int, int, int]  # x, y, floor
MOST_CELLS = 100_000


@dataclass(frozen=True)
class Room:
    name: str
    width: int
    depth: int
    x: int = 0
    y: int = 0
    floor: int = 0

    @property
    def cells(self) -> list[Cell]:
        xs, ys = range(self.x, self.x + self.width), range(self.y, self.y + self.depth)
        return [(x, y, self.floor) for y in ys for x in xs]


@dataclass(frozen=True)
class Passage:
    """A door between two cells side by side, or stairs between cells on neighbouring floors."""

    start: Cell
    end: Cell


@dataclass(frozen=True)
class FloorPlan:
    """An arena's rooms. Only a passage leads from one room to another, unless agents may `teleport`."""

    rooms: tuple[Room, ...]
    passages: tuple[Passage, ...] = ()
    teleport: bool = False

    def __post_init__(self) -> None:
        if not self.rooms or any(min(room.width, room.depth) < 1 for room in self.rooms):
            raise InputError("A floor plan needs a room, and every room a width and depth of at least 1.")
        if sum(room.width * room.depth for room in self.rooms) > MOST_CELLS:
            raise InputError(f"A floor plan may have at most {MOST_CELLS:,} cells.")
        for passage in self.passages:
            self._check(passage)
        first = self.rooms[0]
        reached = self.distances(first.cells[0])
        for room in self.rooms:
            if room.cells[0] not in reached and not self.teleport:
                fix = "Add a door or stairs."
                raise InputError(f'No one can reach the room "{room.name}" from "{first.name}". {fix}')

    @cached_property
    def room_of(self) -> dict[Cell, Room]:
        rooms: dict[Cell, Room] = {}
        for room in self.rooms:
            for cell in room.cells:
                if (other := rooms.setdefault(cell, room)) is not room:
                    raise InputError(f'The rooms "{other.name}" and "{room.name}" overlap at {list(cell)}.')
        return rooms

    @cached_property
    def neighbours(self) -> dict[Cell, list[Cell]]:
        """Return the cells that are one step from each cell."""
        neighbours = {
            cell: [beside for beside in _beside(cell) if self.room_of.get(beside) is room]
            for cell, room in self.room_of.items()
        }
        for passage in self.passages:
            neighbours[passage.start].append(passage.end)
            neighbours[passage.end].append(passage.start)
        return neighbours

    def distances(self, origin: Cell) -> dict[Cell, int]:
        """Return the number of steps from `origin` to each cell that can be reached on foot."""
        steps, queue = {origin: 0}, [origin]
        for cell in queue:
            for neighbour in self.neighbours[cell]:
                if neighbour not in steps:
                    steps[neighbour] = steps[cell] + 1
                    queue.append(neighbour)
        return steps

    def require_room_for(self, agents: int) -> None:
        if len(self.room_of) < agents:
            raise InputError(
                f"The floor plan has {len(self.room_of)} cells, too few for {agents} agents, "
                "who each start in an empty one. Make a room bigger."
            )

    def _check(self, passage: Passage) -> None:
        start, end = passage.start, passage.end
        if outside := [cell for cell in (start, end) if cell not in self.room_of]:
            raise InputError(f"A door or stairs leads to {list(outside[0])}, which is in no room.")
        if end not in _beside(start) and abs(start[2] - end[2]) != 1:
            raise InputError(
                f"{list(start)} and {list(end)} can't be joined: "
                "a door joins cells side by side, and stairs join neighbouring floors."
            )


def open_floor(agents: int, teleport: bool = False) -> FloorPlan:
    """Return the default arena: one room with about two cells for each agent."""
    depth = isqrt(2 * max(agents, 1))
    return FloorPlan((Room("arena", ceil(2 * max(agents, 1) / depth), depth),), teleport=teleport)


def _beside(cell: Cell) -> list[Cell]:
    x, y, floor = cell
    return [(x, y - 1, floor), (x, y + 1, floor), (x + 1, y, floor), (x - 1, y, floor)]
