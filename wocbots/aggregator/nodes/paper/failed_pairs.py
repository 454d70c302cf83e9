"""What keeps agents from meeting: their nodes' terms, or a failure such as a firewall between them."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from time import monotonic

from wocbots.aggregator.nodes.node import Access, Node
from wocbots.crowd.agent import Agent
from wocbots.crowd.arena.walk import Meeting
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.rules.registry import rules_of

log = logging.getLogger(__name__)

RETRY_SECONDS = 60


def unable_to_meet(crowd: Crowd, agents: Iterable[Agent], nodes: Mapping[str, Node]) -> dict[str, str]:
    """Return those of the agents whose nodes can't hold the meetings that the crowd's rules need, and why."""
    if not rules_of(crowd).meets_directly:
        return {}
    return {agent.name: reason for agent in agents if (reason := why_no_meetings(nodes[agent.name], agent))}


def why_no_meetings(node: Node, agent: Agent) -> str:
    """Return why an agent can't take part where agents meet directly and pass on what they hear, if it can't."""
    if node.access is not Access.IN_HOUSE:
        return f"these rules show it every id, so they need --in-house {agent.party} on the aggregator"
    if node.refuses:
        return "these rules can't keep its opinions from anyone, and its node was started with --refuse"
    return "" if agent.solitary or node.address else "these rules need its node to be started with --listen"


class FailedPairs:
    """The pairs of agents that lately failed to meet."""

    def __init__(self, clock: Callable[[], float] = monotonic) -> None:
        self._clock = clock
        self._failed: dict[tuple[str, str], float] = {}  # by caller and guest, when

    def note(self, failed: Iterable[Meeting]) -> None:
        """Note failed meetings, given in the walk's order. An agent's later ones failed only from its delay."""
        delayed: set[str] = set()
        for meeting in failed:
            if delayed.isdisjoint(pair := (meeting.caller, meeting.guest)):
                self._failed[pair] = self._clock()
                log.warning("agents could not meet", extra={"caller": meeting.caller, "guest": meeting.guest})
            delayed.update(pair)

    def broken(self) -> list[tuple[str, str]]:
        return [pair for pair, when in list(self._failed.items()) if self._clock() - when < RETRY_SECONDS]

    def excluded(self, crowd: Crowd, absent: Collection[str]) -> dict[str, str]:
        """Return who must be excluded from a round, besides the `absent`, so that the rest can meet, and why."""
        if not rules_of(crowd).meets_directly:
            return {}
        return self.to_drop({agent.name for agent in crowd.agents}.difference(absent))

    def to_drop(self, roster: Collection[str]) -> dict[str, str]:
        """Return who must be excluded so that no broken pair remains, and why.

        The agent in most pairs goes first, and on a tie the guest.
        """
        dropped = {}
        pairs = [pair for pair in self.broken() if all(name in roster for name in pair)]
        while pairs:
            ((name, _),) = Counter(name for pair in pairs for name in reversed(pair)).most_common(1)
            dropped[name] = self.trouble_of(name)
            pairs = [pair for pair in pairs if name not in pair]
        return dropped

    def trouble_of(self, name: str) -> str:
        partners = [
            caller if guest == name else guest for caller, guest in self.broken() if name in (caller, guest)
        ]
        return f"could not meet {', '.join(partners)}" if partners else ""

    def forget(self, names: Collection[str]) -> None:
        self._failed = {pair: when for pair, when in self._failed.items() if not set(pair) & set(names)}
