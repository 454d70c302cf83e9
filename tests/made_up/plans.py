"""Random floor plans for property tests."""

from itertools import pairwise

from hypothesis import strategies as st

from wocbots.crowd.arena.floor_plan import FloorPlan, Passage, Room
from wocbots.crowd.arena.walk import Venue, Walker


@st.composite
def floor_plans(draw):
    """Each room is beside the one before, through a door, or above it, up some stairs."""
    sides = st.integers(1, 4)
    rooms, passages = [Room("first", draw(sides) + 1, draw(sides))], []
    for number in range(draw(st.integers(0, 3))):
        last = rooms[-1]
        upstairs = draw(st.booleans())
        x = last.x if upstairs else last.x + last.width
        room = Room(f"room {number}", draw(sides), draw(sides), x, 0, last.floor + upstairs)
        passages.append(Passage((x - (not upstairs), 0, last.floor), room.cells[0]))
        rooms.append(room)
    return FloorPlan(tuple(rooms), tuple(passages))


@st.composite
def venues(draw, most_agents=12):
    plan = draw(floor_plans())
    count = draw(st.integers(2, min(most_agents, len(plan.room_of))))
    walkers = tuple(Walker(f"agent-{number + 1:02}", (f"c{number % 3}",)) for number in range(count))
    return Venue(plan, walkers, draw(st.integers(0, 99)), steps=12, until_all_heard=draw(st.booleans()))


def assert_legal(walk):
    """In bounds, placed apart, never three in a cell, one step at a time, and meetings only within a cell."""
    for step, cells in enumerate(zip(*walk.paths.values(), strict=True)):
        assert set(cells) <= walk.plan.room_of.keys()
        assert max(map(cells.count, cells)) <= (2 if step else 1)
    for path in walk.paths.values():
        assert all(
            after == before or after in walk.plan.neighbours[before] for before, after in pairwise(path)
        )
    for meeting in walk.meetings:
        assert walk.paths[meeting.caller][meeting.step] == walk.paths[meeting.guest][meeting.step]
