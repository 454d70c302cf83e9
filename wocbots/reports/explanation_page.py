"""The story of one verdict as a page, with a replay of the arena to step through."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from wocbots.crowd.explanation import Account, Explanation
from wocbots.crowd.rules import Change
from wocbots.reports.floors import floors_of, frame_of
from wocbots.reports.page import render_page
from wocbots.reports.terminal import percent

MOST_SHARES = 8  # in the chart; the smaller ones are summed, and listed on request


@dataclass(frozen=True)
class Moment:
    """One position of the replay's slider."""

    title: str
    step: int  # of the walk, which says where everyone stands
    changes: list[Change]


@dataclass(frozen=True)
class Diary:
    """An agent with the number that it bears in the arena, and each of its changes with the place of its moment."""

    number: int
    account: Account
    entries: list[tuple[int, Change]]

    @property
    def partners(self) -> list[str]:
        return list(dict.fromkeys(change.partner for _, change in self.entries if change.partner))

    @property
    def turns(self) -> int:
        return sum(change.changed_sides for _, change in self.entries)


def explanation_page(story: Explanation) -> str:
    moments = moments_of(story)
    diaries = _diaries(story, moments)
    by_share = sorted(story.agents, key=lambda agent: (bool(agent.absent), -abs(agent.share)))
    shown = MOST_SHARES if len(by_share) > MOST_SHARES + 2 else len(by_share)
    return render_page(
        "explanation.html",
        _title(story),
        story=story,
        paper=story.unit == "votes",
        headlines=_headlines(story, diaries),
        diaries=diaries,
        biggest=by_share[:shown],
        others=by_share[shown:],
        sums=_sums(story, by_share[shown:]),
        moments=moments,
        floors=floors_of(story.plan),
        frame=frame_of(story.plan),
        replay=_replay(story, moments),
        percent=percent,
    )


def moments_of(story: Explanation) -> list[Moment]:
    """The placement, then each pass through the walk, with the second thoughts that end it."""
    happened = defaultdict(list)
    for change in story.changes:
        happened[change.stage, change.step if change.partner else None].append(change)
    steps = max((len(agent.path) - 1 for agent in story.agents if agent.path), default=0)
    passes = max((change.stage for change in story.changes), default=1)
    moments = [Moment("First opinions", 0, [])]
    for stage in range(1, passes + 1):
        label = f"Pass {stage}, step" if passes > 1 else "Step"
        moments += [Moment(f"{label} {step}", step, happened[stage, step]) for step in range(1, steps + 1)]
        if thoughts := happened[stage, None]:
            moments.append(Moment(f"Pass {stage}, second thoughts", steps, thoughts))
    return moments


def _diaries(story: Explanation, moments: list[Moment]) -> list[Diary]:
    entries = defaultdict(list)
    for place, moment in enumerate(moments):
        for change in moment.changes:
            entries[change.agent].append((place, change))
    return [Diary(number, agent, entries[agent.name]) for number, agent in enumerate(story.agents, start=1)]


def _sums(story: Explanation, others: list[Account]) -> dict[str, float]:
    """The rows that close the chart of shares."""
    sums = {f"{len(others)} others": sum(agent.share for agent in others)} if others else {}
    if story.probability is None:
        return sums
    return sums | ({} if story.unit == "votes" else {"Base rate": story.base}) | {"Verdict": story.total}


def _title(story: Explanation) -> str:
    row = f"Row {story.id}" if story.id else "This row"
    if story.probability is None:
        return f"{row} has no verdict"
    return f"{row}: {story.labels.target} is “{story.prediction}”"


def _headlines(story: Explanation, diaries: list[Diary]) -> dict[str, str]:
    figures = {}
    if story.probability is not None:
        measure = "Votes for" if story.unit == "votes" else "Probability of"
        figures = {
            f"{measure} “{story.labels.positive}”": percent(story.probability),
            "Confidence": story.confidence,
        }
    return figures | {
        "Agents who spoke": f"{sum(not agent.absent for agent in story.agents)} of {len(story.agents)}",
        "Agents who changed sides": str(sum(diary.turns > 0 for diary in diaries)),
    }


def _replay(story: Explanation, moments: list[Moment]) -> dict[str, Any]:
    """What replay.js reads. Agents are known by their places in the list."""
    places = {agent.name: place for place, agent in enumerate(story.agents)}

    def event(change: Change) -> dict[str, Any]:
        return {
            "agent": places[change.agent],
            "partner": places.get(change.partner),
            "opinion": _opinion(change.after),
            "reason": change.reason,
            "turned": change.changed_sides,
        }

    return {
        "agents": [
            {"name": agent.name, "path": agent.path, "opinion": _opinion(agent.first_opinion)}
            for agent in story.agents
        ],
        "moments": [
            {"title": moment.title, "step": moment.step, "events": list(map(event, moment.changes))}
            for moment in moments
        ],
    }


def _opinion(probability: float | None) -> dict[str, Any] | None:
    return None if probability is None else {"probability": probability, "text": percent(probability)}
