"""Keeping a party's opinions from the parties that it refuses."""

from collections.abc import Collection, Iterator, Mapping

from wocbots.crowd.agent import Agent
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.hearing import Heard, Listening, hear
from wocbots.data.arrays import Floats

Names = Mapping[str, Collection[str]]


def refusers(crowd: Crowd, refusals: Names) -> dict[str, tuple[str, ...]]:
    """For each agent that anyone refuses, who does. `refusals` gives the parties that each agent refuses."""
    if not any(refusals.values()):
        return {}
    refusing = [name for name in _authors(crowd) if refusals.get(name)]
    found = {
        listener.name: tuple(each for each in refusing if _refuses(each, listener, refusals))
        for listener in crowd.agents
    }
    return {listener: authors for listener, authors in found.items() if authors}


def _authors(crowd: Crowd) -> list[str]:
    """With any that were removed, since the stored second thoughts of those who heard them still echo them."""
    heard = (name for hearing in crowd.hearings for stage in hearing.stages for name in stage.pool.agents)
    return list(dict.fromkeys([*(agent.name for agent in crowd.agents), *heard]))


def _refuses(author: str, listener: Agent, refusals: Names) -> bool:
    """A party's agents are called PARTY or PARTY/NAME."""
    return listener.party != author.partition("/")[0] and listener.party in refusals[author]


def hear_if_allowed(
    listening: Listening, said: Mapping[str, Floats], muted: Names, refused_by: Names, rows: int
) -> Iterator[Heard]:
    """As `hear`. One who is refused gets just the others' first opinions, since a second thought may echo anyone."""
    yield from hear(listening, said, {name: muted[name] for name in muted if not refused_by.get(name)}, rows)
    for listener in filter(refused_by.get, muted):
        allowed = {name: each if name == listener else _first_only(each) for name, each in said.items()}
        yield from hear(listening, allowed, {listener: {*muted[listener], *refused_by[listener]}}, rows)


def _first_only(opinions: Floats) -> Floats:
    """As a solitary agent speaks: it corrects nothing, and has NaN where it sits out."""
    kept = opinions.copy()
    kept[1:] = 0 * kept[0]
    return kept
