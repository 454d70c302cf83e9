"""Placement and movement policies. Each takes a `View` and returns cells, its first choice first."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import dist
from random import Random

from wocbots.crowd.arena.floor_plan import Cell
from wocbots.crowd.arena.ruling import Positions
from wocbots.crowd.arena.walk import Venue


@dataclass(frozen=True)
class View:
    """What an agent knows when it proposes a move.

    `options` lists the cells that are one step away, and `empty_cells` those that nobody is in. `random` is the only
    randomness that a policy may use.
    """

    me: str  # The name of the agent that is to move.
    venue: Venue  # The floor plan, the walkers and the seed of the walk.
    step: int  # The step of the walk. It is 0 while agents are being placed.
    positions: Positions  # The cell of each agent that has been placed, by the agent's name.

    @cached_property
    def random(self) -> Random:
        """Return the only randomness that a policy may use, if its walk is to be the same everywhere."""
        return Random(f"{self.venue.seed}/{self.me}/{self.step}")

    def shuffled(self, cells: Sequence[Cell]) -> list[Cell]:
        return self.random.sample(cells, len(cells))

    @property
    def empty_cells(self) -> list[Cell]:
        taken = set(self.positions.values())
        return [cell for cell in self.venue.plan.room_of if cell not in taken]

    @property
    def options(self) -> list[Cell]:
        """Return the cells one step away, in random order. The current cell is among them if agents may pause."""
        here = self.positions[self.me]
        neighbours = self.venue.plan.neighbours[here]
        return self.shuffled([*neighbours, here] if self.venue.until_all_heard else neighbours)


def random_place(view: View) -> list[Cell]:
    return [view.random.choice(view.empty_cells)]


def similar_together(view: View) -> list[Cell]:
    similarity = _similarity_by_cell(view)
    return [max(similarity, key=similarity.__getitem__)]


def similar_apart(view: View) -> list[Cell]:
    similarity = _similarity_by_cell(view)
    return [min(similarity, key=similarity.__getitem__)]


def one_step(view: View) -> list[Cell]:
    return view.options


def teleport(view: View) -> list[Cell]:
    return view.random.choices(list(view.venue.plan.room_of), k=4)


def toward(view: View, argument: str) -> list[Cell]:
    """Head for the cell written as `x,y,floor`, or the nearest one: the default arena shrinks with the roster."""
    target, cells = read_cell(argument), view.venue.plan.room_of
    return _approach(view, target if target in cells else min(cells, key=lambda cell: dist(cell, target)))


def read_cell(text: str) -> Cell:
    x, y, floor = map(int, text.split(","))
    return x, y, floor


def follow(view: View, argument: str) -> list[Cell]:
    """Head for the agent named, or wander while it is away."""
    return _approach(view, view.positions[argument]) if argument in view.positions else view.options


def _approach(view: View, target: Cell) -> list[Cell]:
    steps = view.venue.plan.distances(target)
    choices = dict.fromkeys([*view.options, view.positions[view.me]])
    return sorted(choices, key=lambda cell: steps.get(cell, 0))


def _similarity_by_cell(view: View) -> dict[Cell, float]:
    """Score each empty cell, in random order: the share of columns in common with placed agents, over distance."""
    similarity = dict.fromkeys(view.shuffled(view.empty_cells), 0.0)
    mine = set(view.venue.columns[view.me])
    for name, position in view.positions.items():
        theirs = set(view.venue.columns[name])
        if common := len(mine & theirs):
            for cell, steps in view.venue.plan.distances(position).items():
                if cell in similarity:
                    similarity[cell] += common / len(mine | theirs) / steps
    return similarity
