"""The walk that is taken at training. It settles who hears whom, so that a round needs no meetings."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

from wocbots.crowd.arena.walk import Walk
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.link import Link, ReplacedError, run_now
from wocbots.crowd.local_runner import LocalLink
from wocbots.errors import AgentError


@dataclass(frozen=True)
class TrainingWalk:
    walk: Walk  # with just the meetings that both sides accepted
    heard: dict[str, set[str]]  # whom each newcomer may hear one by one
    declined_peers: dict[str, tuple[str, ...]]  # who is left out even of the pooled opinion that it hears
    refused_by: dict[str, tuple[str, ...]] = field(default_factory=dict)  # whose parties refuse its own


# From a crowd, its newcomers, and whether its records come from no true label, so that anyone may be shown them.
Walker = Callable[[Crowd, Collection[str], bool], TrainingWalk]


def walk_here(crowd: Crowd, newcomers: Collection[str], shows_records: bool) -> TrainingWalk:
    return run_now(take_training_walk(crowd, newcomers, LocalLink(crowd)))


async def take_training_walk(crowd: Crowd, newcomers: Collection[str], link: Link) -> TrainingWalk:
    """Walk the crowd. An earlier agent that is away or fails is met by no one. If a newcomer fails, so does this."""
    away = set(link.absent()) - set(newcomers)
    while True:
        walkers = [agent for agent in crowd.agents if agent.walks and agent.name not in away]
        try:
            declined = await link.should_interact([agent.name for agent in walkers])
            walk = await link.walk(crowd.settings.venue(walkers))
            break
        except ReplacedError:
            continue
        except AgentError as failure:
            if failure.agent in newcomers:
                raise
            away.add(failure.agent)
    refused = {(one, other) for one, others in declined.items() for other in others}
    refused |= {(other, one) for one, other in refused}
    accepted = tuple(each for each in walk.meetings if (each.caller, each.guest) not in refused)
    walk = replace(walk, meetings=accepted)
    declined_peers = {
        name: tuple(sorted(other for one, other in refused if one == name)) for name in newcomers
    }
    everyone = {agent.name for agent in crowd.agents}
    heard, still = {}, {agent.name for agent in crowd.agents if not agent.walks}
    for name in newcomers:  # only two walkers need to meet before one may hear the other
        unmet = everyone if name in still else still
        heard[name] = {name, *walk.partners[name], *unmet.difference(declined_peers[name])}
    return TrainingWalk(walk, heard, declined_peers)
