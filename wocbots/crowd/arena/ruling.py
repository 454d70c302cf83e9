"""The rules of placing and moving. The arena service, the peers and an in-process crowd all apply these."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from wocbots.crowd.arena.floor_plan import Cell, FloorPlan

CAPACITY = 2

Positions = Mapping[str, Cell]


@dataclass(frozen=True)
class Proposal:
    """Where an agent would like to be, its first choice first."""

    agent: str
    cells: tuple[Cell, ...]


@dataclass(frozen=True)
class Refusal:
    agent: str
    cell: Cell
    reason: str


@dataclass(frozen=True)
class Ruling:
    positions: Positions
    refusals: tuple[Refusal, ...] = ()


def rule_on(plan: FloorPlan, positions: Positions, proposals: Sequence[Proposal]) -> Ruling:
    """Give each agent in turn its first legal choice. One with none stays where it is."""
    placed, taken = dict(positions), Counter(positions.values())
    refusals = []
    for proposal in proposals:
        here = placed.get(proposal.agent)
        for cell in proposal.cells:
            if reason := objection(plan, here, cell, taken[cell]):
                refusals.append(Refusal(proposal.agent, cell, reason))
                continue
            if here is not None:
                taken[here] -= 1
            taken[cell] += 1
            placed[proposal.agent] = cell
            break
    return Ruling(placed, tuple(refusals))


def objection(plan: FloorPlan, here: Cell | None, there: Cell, occupants: int) -> str:
    """Return why an agent may not go `there`, or "" if it may. `here` is None before the agent is placed."""
    if there not in plan.room_of:
        return "out of bounds"
    if here is None:
        return "not empty" if occupants else ""
    if there == here:
        return ""
    if not plan.teleport and there not in plan.neighbours[here]:
        return "more than one step away"
    return "full" if occupants >= CAPACITY else ""


def majority(positions: Positions, rulings: Sequence[Ruling]) -> Ruling:
    """Return the ruling that more than half of the peers agree on. If there is none, nobody moves."""
    return next((each for each in rulings if 2 * rulings.count(each) > len(rulings)), Ruling(positions))


def confirmers(agents: Sequence[str], turn: int, count: int) -> list[str]:
    """Return the peers who confirm a turn. The duty rotates among the agents."""
    return [agents[(turn + offset) % len(agents)] for offset in range(min(count, len(agents)))]
