"""The story of one verdict as a page, with a replay of what the agents said."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate
from string import ascii_uppercase
from typing import Any

from wocbots.crowd.arena.floor_plan import Cell, FloorPlan, Passage, Room
from wocbots.crowd.explain.explanation import Account, Explanation
from wocbots.crowd.rules import Change
from wocbots.reports.explanation.phrasing import Phrasing, phrasing_of
from wocbots.reports.explanation.text import agent_names, heard_by, provenance, when
from wocbots.reports.page import render_page
from wocbots.reports.short_names import shortened


@dataclass(frozen=True)
class Moment:
    """One position of the replay's slider."""

    title: str
    step: int  # of the walk, which says where everyone stands
    changes: list[Change]


def explanation_page(story: Explanation, links: Mapping[str, str] | None = None) -> str:
    """`links` has the text and address of each other page to offer, if the page is served."""
    moments, words = moments_of(story), phrasing_of(story, thousands=",")
    by_share = sorted(story.agents, key=lambda agent: (-abs(agent.share), bool(agent.absent)))
    totals = list(accumulate((agent.share for agent in by_share), initial=story.base))
    row = f"Row {shortened(story.id)}" if story.id else "This row"
    return render_page(
        "explanation.html",
        f"{row}: {words.title()}" if story.has_verdict else f"{row} has no verdict",
        story=story,
        links=links,
        words=words,
        short=agent_names(story),
        answer=_answer(story, words) if story.has_verdict else "",
        provenance=provenance(story),
        heard=heard_by(story),
        steps=list(zip(by_share, totals, totals[1:], strict=False)),
        totals=totals,
        moments=moments,
        floors=floors_of(story.plan),
        frame=frame_of(story.plan),
        replay=_replay(story, moments, words),
    )


def moments_of(story: Explanation) -> list[Moment]:
    """Return the replay's moments: first opinions, each step of a walk with meetings, then each second thought."""
    steps = max((len(agent.path) for agent in story.agents), default=0)
    walk = range(1, steps) if any(change.partner for change in story.changes) else ()
    moments = {f"Step {step}": Moment(f"Step {step}", step, []) for step in walk}
    for change in story.changes:
        title = when(change).capitalize()
        moments.setdefault(title, Moment(title, steps - 1, [])).changes.append(change)
    return [Moment("First opinions", 0 if walk else steps - 1, []), *moments.values()]


def _answer(story: Explanation, words: Phrasing) -> str:
    """Say why the row got its verdict: where it stands, and who put it there."""
    text, side = words.answer(), 1 if words.is_positive else -1
    strongest = max(story.agents, key=lambda agent: side * agent.share)
    if side * strongest.share <= 0:
        return f"{text} No agent's share pushed toward this verdict."
    return f"{text} The biggest share toward this verdict is that of {agent_names(story)[strongest.name]}."


def _replay(story: Explanation, moments: list[Moment], words: Phrasing) -> dict[str, Any]:
    """Return the data that replay.js reads. Agents are identified by their places in the list."""
    places, heard = {agent.name: place for place, agent in enumerate(story.agents)}, heard_by(story)
    short = agent_names(story)

    def shown(opinion: float | None) -> dict[str, Any] | None:
        return None if opinion is None else {"place": words.place(opinion), "text": words.opinion(opinion)}

    def speaker(agent: Account) -> dict[str, Any]:
        voices = {"opinion": shown(agent.first_opinion), "heard": [places[of] for of in heard[agent.name]]}
        return {"name": short[agent.name], "columns": agent.columns, "path": agent.path, **voices}

    def event(change: Change) -> dict[str, Any]:
        return {
            "agent": places[change.agent],
            "partner": places.get(change.partner),
            "opinion": shown(change.after),
            "reason": change.reason,
            "heardNews": change.heard_news,
            "turned": change.changed_sides,
        }

    return {
        "sidesAt": words.place(words.sides_at),
        "agents": list(map(speaker, story.agents)),
        "moments": [
            {"title": moment.title, "step": moment.step, "events": list(map(event, moment.changes))}
            for moment in moments
        ],
    }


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
    """Return the smallest rectangle that holds every floor, so that a cell is at the same place in each drawing."""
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
