"""Keeping a party's opinions from the parties that it refuses."""

from collections.abc import Collection, Iterator, Mapping

from wocbots.crowd.agent import Agent
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.hearing import Heard, Listening, hear
from wocbots.data.arrays import Floats

Names = Mapping[str, Collection[str]]


def refusers(crowd: Crowd, refusals: Names) -> dict[str, tuple[str, ...]]:
    """Return, for each refused agent, the agents that refuse it. `refusals` gives the parties that each refuses."""
    if not any(refusals.values()):
        return {}
    refusing = [name for name in _authors(crowd) if refusals.get(name)]
    found = {
        listener.name: tuple(each for each in refusing if _refuses(each, listener, refusals))
        for listener in crowd.agents
    }
    return {listener: authors for listener, authors in found.items() if authors}


def _authors(crowd: Crowd) -> list[str]:
    """Return all agents' names, with removed ones, whom their listeners' stored second thoughts still echo."""
    heard = (name for hearing in crowd.hearings for stage in hearing.stages for name in stage.pool.agents)
    return list(dict.fromkeys([*(agent.name for agent in crowd.agents), *heard]))


def _refuses(author: str, listener: Agent, refusals: Names) -> bool:
    """Return whether the author refuses the listener's party. A party's agents are called PARTY or PARTY/NAME."""
    return listener.party != author.partition("/")[0] and listener.party in refusals[author]


def hear_if_allowed(
    listening: Listening, said: Mapping[str, Floats], excluded: Names, refused_by: Names, rows: int
) -> Iterator[Heard]:
    """Yield what `hear` does, but give a refused listener only first opinions: a second thought may echo anyone."""
    yield from hear(
        listening, said, {name: excluded[name] for name in excluded if not refused_by.get(name)}, rows
    )
    for listener in filter(refused_by.get, excluded):
        allowed = {
            name: each if name == listener else _first_only(each, listening.pool.target.outputs)
            for name, each in said.items()
        }
        yield from hear(listening, allowed, {listener: {*excluded[listener], *refused_by[listener]}}, rows)


def _first_only(opinions: Floats, outputs: int) -> Floats:
    """Return the opinions as a solitary agent gives them: with no corrections, and NaN where it has no opinion."""
    kept = opinions.copy()
    kept[outputs:] = 0 * kept[0]
    return kept
