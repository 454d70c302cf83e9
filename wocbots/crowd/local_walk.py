"""A walk whose agents and arena are all in this process."""

from collections.abc import Iterable
from functools import lru_cache

from wocbots.crowd.agent import Agent
from wocbots.crowd.arena.moving import View
from wocbots.crowd.arena.ruling import rule_on
from wocbots.crowd.arena.walk import Venue, Walk, Walking


def take_walk(venue: Venue, agents: Iterable[Agent]) -> Walk:
    return _walk(venue, tuple(agents))


@lru_cache(64)
def _walk(venue: Venue, agents: tuple[Agent, ...]) -> Walk:
    walking, policies = Walking(venue), {agent.name: agent.behaviour for agent in agents}
    while movers := walking.movers():
        views = (View(name, venue, walking.step, walking.positions) for name in movers)
        proposals = [policies[view.me].propose(view) for view in views]
        walking.record(rule_on(venue.plan, walking.positions, proposals))
    return walking.walk()
