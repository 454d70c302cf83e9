"""Choosing among the nodes that serve one agent. A party with one node is the case in which there is no choice."""

from collections.abc import Sequence

from wocbots.aggregator.nodes.node import Node
from wocbots.crowd.answers import NodeStatus

STILL_TAGGING = "it has yet to tag its ids"


def in_service(nodes: Sequence[Node]) -> Sequence[Node]:
    """Return the nodes that take turns at rounds: of those that are fittest, the ones with the newest data.

    The others stand by, so that a verdict doesn't depend on whose turn it was.
    """
    if len(nodes) < 2:
        return nodes
    fittest = _fittest(nodes)
    newest = max(fittest, key=lambda node: (bool(node.data_digest), node.data_time))
    return [node for node in fittest if node.data_digest in ("", newest.data_digest)]


def node_to_train(nodes: Sequence[Node], agent: str) -> Node:
    """Return the node that trains the agent. In a rolling restart, the node that started last sets the columns."""
    latest = max(nodes, key=lambda node: (not node.why_away(), node.started_at))
    return in_service([node for node in nodes if node.agents[agent] == latest.agents[agent]])[0]


def differences(nodes: Sequence[Node], agent: str) -> list[str]:
    """Return notes on how the nodes that are present differ."""
    present = [node for node in nodes if not node.why_away()]
    if len({node.agents[agent] for node in present}) > 1:
        trainer = node_to_train(nodes, agent).name
        return [f"its nodes have different columns or settings, and a training would use those of {trainer}"]
    if len({node.data_digest for node in present} - {""}) > 1:
        serving = ", ".join(node.name for node in in_service(present))
        return [f"its nodes have different data, so only the newest answers, from {serving}"]
    return []


def statuses(absences: dict[Node, str]) -> tuple[NodeStatus, ...]:
    """Return how each node stands, given why it can't serve the agent, if it can't."""
    serving = in_service([node for node, reason in absences.items() if not reason])
    return tuple(
        NodeStatus(
            node.name,
            "away" if reason else "serving" if node in serving else "standby",
            reason or node.trouble,
            node.data_age,
        )
        for node, reason in absences.items()
    )


def _fittest(nodes: Sequence[Node]) -> list[Node]:
    faults = [(bool(node.why_away()), node.is_tagging, bool(node.data and node.data.stale)) for node in nodes]
    return [node for node, own in zip(nodes, faults, strict=True) if own == min(faults)]
