"""Which nodes are there now, and which agents they offer."""

import asyncio
import logging
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from time import monotonic

from cachetools import LRUCache

from wocbots.access import SHUT_OUT, Identity, require_good_standing, why_refused
from wocbots.aggregator.nodes.admission import access_of, require_admissible
from wocbots.aggregator.nodes.node import LAPSE_SECONDS, LONGEST_NOTE, Access, Node
from wocbots.aggregator.nodes.paper.failed_pairs import FailedPairs
from wocbots.calls.node import Heartbeat, NodeCalls
from wocbots.crowd import limits
from wocbots.crowd.agent import Agent
from wocbots.crowd.answers import Certificate
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.transcript import round_context
from wocbots.data.escaping import printable
from wocbots.errors import StateError

log = logging.getLogger(__name__)

STALL_SECONDS = 1.5
SILENCE_SECONDS = 30  # after which a node's calls are given up, however long they were allowed


class NodeRegistry:
    """Tracks who is present. The `clock` measures lapses and rests; this process's stalls are in real time."""

    def __init__(
        self,
        own_identity: Callable[[], Identity] | None,
        shut_out: Collection[str],
        in_house: Collection[str] = (),
        required: Collection[str] = (),
        clock: Callable[[], float] = monotonic,
    ) -> None:
        self.nodes: dict[str, Node] = {}  # by the name of each agent on offer
        # Those inside the aggregator, by agent and version. They offer nothing to a training, and take no name.
        self.own_nodes: dict[tuple[str, str], Node] = {}
        self.required = required  # the parties without which no verdict is given
        self._own_identity = own_identity
        self._clock = clock
        self._shut_out = shut_out
        self._in_house = in_house
        self._last_arrival = monotonic()
        self._settled = False
        self._awake = monotonic()
        self._stalls = 0
        # The ids of nodes whose name another has taken.
        self._replaced: LRUCache[str, None] = LRUCache(limits.AGENTS)
        self._removed: LRUCache[str, None] = LRUCache(limits.AGENTS)
        self.failed_pairs = FailedPairs(clock)

    async def keep_watch(self) -> None:
        while True:
            self.stalls()
            for node in self.nodes.values():
                if self._clock() - node.last_beat > SILENCE_SECONDS:
                    node.disconnect("no heartbeat")
                elif reason := why_refused(node.identity, self._shut_out):
                    node.disconnect(reason)
            await asyncio.sleep(STALL_SECONDS / 5)

    def stalls(self) -> int:
        """Return how often this process has stood still. The silence of nodes in that time is not held against them."""
        if monotonic() - self._awake > STALL_SECONDS:
            self._stalls += 1
            self._settled, self._last_arrival = False, monotonic()  # nodes may have to dial again
            for node in set(self.nodes.values()):
                node.last_beat = min(node.last_beat + monotonic() - self._awake, self._clock())
        self._awake = monotonic()
        return self._stalls

    async def join(
        self, heartbeat: Heartbeat, caller: Identity | None, members: Collection[Agent], calls: NodeCalls
    ) -> Node:
        """Take a heartbeat, and admit its node if that is not yet joined through these calls.

        `members` are the agents of every question's live release.
        """
        node = self._known(heartbeat.node, caller)
        require_good_standing(node.identity if node and node.calls is calls else caller, self._shut_out)
        if node is None or node.disconnected or node.calls is not calls:
            node = await self._admit(heartbeat, caller, members, calls)
        node.versions |= {(name, each) for name, versions in heartbeat.versions.items() for each in versions}
        node.trouble, node.last_beat = printable(heartbeat.trouble[:LONGEST_NOTE]), self._clock()
        if data := heartbeat.data:
            node.data = replace(data, note=printable(data.note[:LONGEST_NOTE]))
        node.tags_edition = max(node.tags_edition, heartbeat.tags_edition)
        return node

    def renew(self, node_id: str, caller: Identity | None) -> Node | None:
        """Return the caller's node, if it is connected. The caller's certificate vouches for it from now on."""
        if (node := self._known(node_id, caller)) is None or node.disconnected:
            return None
        node.identity = caller
        return node

    def leave(self, node_id: str, caller: Identity | None) -> None:
        if node := self._known(node_id, caller):
            self._drop(node)
            log.info("node left", extra={"agents": list(node.agents)})

    def dismiss(self, names: Collection[str]) -> None:
        """Stop offering these agents. A node that is left with none is refused at its next heartbeat."""
        for name in self.nodes.keys() & names:
            node = self.nodes.pop(name)
            if node not in self.nodes.values():
                self._removed[node.id] = None

    def node_of(self, agent: Agent) -> Node | None:
        """Return the node that serves an agent of any release."""
        return (
            self.own_nodes.get((agent.name, agent.version))
            if agent.in_aggregator
            else self.nodes.get(agent.name)
        )

    def why_absent(self, agent: Agent, wait: float = 0) -> str:
        """Return why the agent can't take part in a round that would `wait` so many seconds for it, if it can't."""
        if agent.in_aggregator:
            return ""
        if (node := self.nodes.get(agent.name)) is None:
            return SHUT_OUT if agent.party in self._shut_out else "not connected"
        if reason := why_refused(node.identity, self._shut_out):
            return reason
        if agent.version and (agent.name, agent.version) not in node.versions:
            return node.why_away(wait) or "its node lacks the model of that release"
        if not (agent.party or agent.solitary) and node.agents[agent.name].policies != agent.policies:
            return node.why_away(wait) or "its node has the policies of another release"
        return node.why_away(wait)

    def absent(self, crowd: Crowd, wait: float = 0) -> dict[str, str]:
        absent = {agent.name: reason for agent in crowd.agents if (reason := self.why_absent(agent, wait))}
        return absent | self.failed_pairs.excluded(crowd, self.nodes, absent)

    def notes_on_required(self, crowd: Crowd, absent: Mapping[str, str]) -> list[str]:
        """Return a note on each required party that the crowd lacks, or whose agents are `absent`."""
        lacking = round_context(crowd, absent, required=self.required).lacking
        return [f"No verdict is given without {party}, which --require names." for party in lacking]

    def identities(self) -> list[Identity]:
        """Return the identities of the nodes, once for each certificate. Any thread may ask."""
        found = (node.identity for node in list(self.nodes.values()) if node.identity)
        return sorted({each.serial: each for each in found}.values(), key=lambda each: each.name)

    def certificates_for(self, caller: Identity | None) -> tuple[Certificate, ...]:
        """Return the aggregator's and the caller's own certificates, and for an operator every node's too."""
        if self._own_identity is None:
            return ()
        nodes = self.identities() if caller is None or caller.role == "operator" else []
        return tuple(each.certificate for each in (self._own_identity(), caller, *nodes) if each)

    def refusals(self) -> dict[str, tuple[str, ...]]:
        """Return, for each agent on offer, the parties that may not hear it."""
        return {name: node.refuses for name, node in self.nodes.items()}

    def unknown_refused(self, node: Node, members: Collection[Agent]) -> list[str]:
        agents = (*self.newcomers(None), *members) if node.refuses else ()
        return [party for party in node.refuses if all(agent.party != party for agent in agents)]

    def newcomers(self, crowd: Crowd | None) -> list[Agent]:
        """Return the agents on offer that are not in the crowd, by name."""
        members = {agent.name for agent in crowd.agents} if crowd else set()
        return [self.nodes[name].agents[name] for name in sorted(self.nodes) if name not in members]

    async def settle(self, crowd: Crowd, seconds: float) -> bool:
        """After start-up or a stall, give the nodes a moment to find the aggregator. Return whether it had to wait."""
        deadline, waited = monotonic() + seconds, False
        while not self._settled and monotonic() < deadline:
            if self.absent(crowd) and monotonic() - self._last_arrival <= LAPSE_SECONDS:
                await asyncio.sleep(0.05)
                waited = True
            else:
                self._settled = True
        return waited

    def _known(self, node_id: str, caller: Identity | None) -> Node | None:
        return next(
            (node for node in self.nodes.values() if node.id == node_id and node.identity == caller), None
        )

    async def _admit(
        self, heartbeat: Heartbeat, caller: Identity | None, members: Collection[Agent], calls: NodeCalls
    ) -> Node:
        if heartbeat.node in self._removed:
            raise StateError(
                "This node's agents were removed from the crowd. Started again, it joins as a newcomer."
            )
        staying = [each for each in self.newcomers(None) if each.party not in self._shut_out]
        require_admissible(heartbeat, caller, members, staying)
        agents, address, access = heartbeat.agents, heartbeat.address, access_of(heartbeat, self._in_house)
        while rival := next((self.nodes[name] for name in agents if name in self.nodes), None):
            restarted = address and rival.address == address and heartbeat.node not in self._replaced
            is_gone = restarted or rival.id == heartbeat.node or rival.disconnected
            if not (is_gone or await rival.calls.why_unreachable()):
                name = next(name for name in agents if name in rival.agents)
                raise StateError(
                    f'Another node already serves "{name}". Stop that one, or give this one another name.'
                )
            if rival.id != heartbeat.node:
                self._replaced[rival.id] = None
            self._drop(rival)
        node = Node(heartbeat.node, address, caller, calls, agents, access, heartbeat.refuses, self._clock)
        if access is not Access.IN_HOUSE and not heartbeat.tags_edition:
            node.tell(calls.matching.list_tags())  # which sets it tagging its ids
        self.nodes |= dict.fromkeys(agents, node)
        self.failed_pairs.forget(agents)
        self._last_arrival = monotonic()
        return node

    def _drop(self, node: Node) -> None:
        node.disconnect("connection lost")
        self.nodes = {name: each for name, each in self.nodes.items() if each is not node}
