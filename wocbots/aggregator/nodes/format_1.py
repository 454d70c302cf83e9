"""Completing the migration of a crowd of format 1, in which only a party's own file said what its agents hear."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from wocbots.aggregator.nodes.node import Node
from wocbots.crowd.agent import Agent
from wocbots.crowd.hearing import Hearing, Listening, hear
from wocbots.crowd.pooling.pool import Pool
from wocbots.crowd.rules.registry import rules_of
from wocbots.data.arrays import Ints
from wocbots.errors import AgentError, InputError, StateError
from wocbots.store.codec import json_converter
from wocbots.store.migrations.crowd_4 import with_pool
from wocbots.store.migrations.crowd_6 import with_target
from wocbots.store.store import Store

SHARE_SECONDS = 3


@dataclass(frozen=True)
class SharedListening:
    pool: Pool
    voices: Ints


async def complete_migration(node: Node, store: Store) -> str:
    """Store what a joining node's agents hear, if the crowd lacks it. Return why the node must wait, if it must.

    It waits for its next heartbeat even if all goes well, since requests under way hold the crowd as it was.
    """
    if not (crowd := store.live) or rules_of(crowd).recipe.stages == 1:
        return ""
    thinkers = [agent for agent in crowd.agents if agent.name in node.agents and not agent.solitary]
    unknown = [agent for agent in thinkers if agent.name not in crowd.hearing_of]
    for agent in unknown:
        with suppress(AgentError, StateError):  # to refuse this heartbeat would stop the node for good
            shared = node.calls.share_listening(agent.name, agent.version)
            await store.add_hearing(_hearing(agent, await node.ask(agent.name, shared, SHARE_SECONDS)))
    return "it has yet to say what its model hears" if unknown else ""


def _hearing(agent: Agent, stages: Sequence[Any]) -> Hearing:
    try:
        shared = json_converter().structure(
            [with_target(with_pool(each)) for each in stages], list[SharedListening]
        )
        first, second = (Listening(each.pool, {agent.name: each.voices}) for each in shared)
        for listening in (first, second):  # what can't be used must fail here, and not in everyone's rounds
            list(hear(listening, {}, {agent.name: ()}, rows=1))
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"The model file of {agent.name} doesn't say what it hears. Restore it from a copy."
        ) from error
    return Hearing(agent.version, (first, second), {})
