"""Completing the migration of a crowd of format 1, in which only a party's own file said what its agents hear."""

from contextlib import suppress

from wocbots.aggregator.nodes.node import Node
from wocbots.crowd.rules.registry import rules_of
from wocbots.errors import AgentError, StateError
from wocbots.store.migrations.listenings import hearing_from
from wocbots.store.store import Store

SHARE_SECONDS = 3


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
            await store.add_hearing(hearing_from(agent, await node.ask(agent.name, shared, SHARE_SECONDS)))
    return "it has yet to say what its model hears" if unknown else ""
