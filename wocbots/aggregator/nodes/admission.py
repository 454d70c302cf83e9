"""Which nodes may join, and what each may be sent."""

from collections import Counter
from collections.abc import Collection, Iterable

from wocbots.access import Identity
from wocbots.aggregator.nodes.node import Access, Node
from wocbots.calls.node import PROTOCOL, Heartbeat
from wocbots.crowd import limits
from wocbots.crowd.agent import Agent
from wocbots.errors import DeniedError, InputError, StateError


def require_admissible(
    heartbeat: Heartbeat, caller: Identity | None, members: Collection[Agent], offered: Iterable[Agent]
) -> None:
    """Raise unless the caller may serve the heartbeat's agents, beside those that are `offered` already."""
    agents = heartbeat.agents
    if not (heartbeat.node and agents) or "" in agents:
        raise InputError("A node needs an id, and at least one agent with a name.")
    if heartbeat.protocol != PROTOCOL:
        older = "this node" if heartbeat.protocol < PROTOCOL else "the aggregator"
        raise StateError(
            f"This node and the aggregator are of different releases. Upgrade wocbots on {older}."
        )
    parties = {agent.name: agent.party for agent in (*offered, *agents.values())}
    limits.require_within(len(parties), limits.AGENTS, "agents", "Serve fewer.")
    for _, count in Counter(filter(None, parties.values())).most_common(1):
        limits.require_within(count, limits.AGENTS_A_PARTY, "agents of one party", "Serve fewer.")
    namesakes = [member for member in members if member.name in agents]
    for agent in agents.values():
        _require_entitled(agent, caller, [member for member in namesakes if member.name == agent.name])
    # After a rollback, a node of the same crowd file may have a few more agents than the crowd.
    stored = [agent.name for agent in agents.values() if not agent.party]
    if stored and not any(member.name in stored for member in namesakes):
        raise StateError(
            f'The aggregator\'s crowd has no agent "{stored[0]}". Serve it from the same crowd file.'
        )


def shares_state(heartbeat: Heartbeat, node: Node) -> bool:
    """Return whether two nodes may serve the same agents. Those of a crowd file have no state of their own."""
    has_state = any(agent.party for agent in heartbeat.agents.values())
    return heartbeat.state == node.state and bool(node.state) == has_state


def access_of(heartbeat: Heartbeat, in_house: Collection[str]) -> Access:
    """Return what the node may be sent. An agent of no party is of the aggregator's own organisation."""
    outside = [each.party for each in heartbeat.agents.values() if each.party and each.party not in in_house]
    if not outside:
        return Access.IN_HOUSE
    if not heartbeat.matches_blind:
        raise StateError(
            "This node can't match ids blind, so it would be sent ids that it doesn't hold. If it is of the "
            f"aggregator's own organisation, start the aggregator with --in-house {outside[0]}."
        )
    return Access.LABEL_SUMS if heartbeat.learns_from_sums else Access.OWN_IDS


def _require_entitled(agent: Agent, caller: Identity | None, namesakes: Iterable[Agent]) -> None:
    """Refuse a party that speaks under another's name, and any but a service for the agents of a crowd file."""
    if agent.party and agent.name.partition("/")[0] != agent.party:
        raise InputError(
            f'An agent of the party "{agent.party}" is called "{agent.party}" or "{agent.party}/...".'
        )
    if caller and agent.party != (caller.name if caller.role == "party" else ""):
        raise DeniedError(f'{caller.host} may not serve "{agent.name}".')
    if any(member.party != agent.party or member.in_aggregator for member in namesakes):
        raise StateError(f'The crowd has another agent called "{agent.name}". Give this one another name.')
