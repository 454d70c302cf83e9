"""Which nodes are there now, and which agents they offer."""

import asyncio
import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from time import monotonic

from cachetools import LRUCache

from wocbots.access import SHUT_OUT, Identity, require_good_standing, why_refused
from wocbots.aggregator.nodes.admission import access_of, require_admissible, shares_state
from wocbots.aggregator.nodes.node import LAPSE_SECONDS, LONGEST_NOTE, Access, Node
from wocbots.aggregator.nodes.paper.failed_pairs import FailedPairs, why_no_meetings
from wocbots.aggregator.nodes.replicas import in_service, node_to_train
from wocbots.calls.node import Heartbeat, NodeCalls
from wocbots.crowd import limits
from wocbots.crowd.agent import Agent
from wocbots.crowd.answers import Certificate
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.rules.registry import rules_of
from wocbots.crowd.transcript import round_context
from wocbots.data.escaping import printable
from wocbots.errors import RemovedError, StateError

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
        # The nodes of each agent on offer. It is replaced and never changed, so any thread may read it.
        self._serving: dict[str, Sequence[Node]] = {}
        self.turns = count()  # of rounds
        # Those inside the aggregator, by agent and version. They offer nothing to a training, and take no name.
        self.own_nodes: dict[tuple[str, str], Node] = {}
        self.required = required  # the parties without which no verdict is given
        self._own_identity = own_identity
        self._clock = clock
        self._shut_out = shut_out
        self._in_house = in_house
        self.arrival_seconds: float = (
            LAPSE_SECONDS  # after a node has joined, for which `settle` awaits the next
        )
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
            for node in self.every_node():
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
            for node in self.every_node():
                node.last_beat = min(node.last_beat + monotonic() - self._awake, self._clock())
        self._awake = monotonic()
        return self._stalls

    async def join(
        self, heartbeat: Heartbeat, caller: Identity | None, members: Collection[Agent], calls: NodeCalls
    ) -> Node:
        """Take a heartbeat, and admit its node if that is not yet joined.

        `members` are the agents of every question's live release.
        """
        node = self._known(heartbeat.node, caller)
        require_good_standing(node.identity if node and node.calls is calls else caller, self._shut_out)
        if node and node.calls is not calls and await _keeps_its_calls(node, calls):
            return node
        if node is None or node.disconnected or node.calls is not calls:
            node = await self._admit(heartbeat, caller, members, calls)
        for gone in {each for name in node.agents for each in self.nodes_of(name) if each.disconnected}:
            self._drop(gone)  # an agent's last node stays, to say why the agent is absent
        node.note_models(heartbeat.versions)
        node.trouble, node.last_beat = printable(heartbeat.trouble[:LONGEST_NOTE]), self._clock()
        if data := heartbeat.data:
            node.data = replace(data, note=printable(data.note[:LONGEST_NOTE]))
        node.tags_edition = max(node.tags_edition, heartbeat.tags_edition)
        node.is_stopping = heartbeat.stopping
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
            log.info("node left", extra={"agents": list(node.agents), "node": node.name})

    def dismiss(self, names: Collection[str]) -> None:
        """Stop offering these agents. A node that is left with none is refused at its next heartbeat."""
        before = self.every_node()
        self._serving = {name: nodes for name, nodes in self._serving.items() if name not in names}
        self._removed.update({node.id: None for node in set(before).difference(self.every_node())})

    def every_node(self) -> list[Node]:
        """Return each node that has joined, once. Any thread may ask."""
        return list(dict.fromkeys(node for nodes in self._serving.values() for node in nodes))

    def nodes_of(self, agent: str) -> Sequence[Node]:
        return self._serving.get(agent, ())

    @property
    def nodes(self) -> dict[str, Node]:
        """Return, for each agent on offer, the node that a training would use."""
        return {name: node_to_train(nodes, name) for name, nodes in self._serving.items()}

    def absences(self, agent: Agent, wait: float = 0, meets: bool = False) -> dict[Node, str]:
        """Return why each node of an agent of any release can't serve it, or "" if the node can.

        The round would `wait` so many seconds for the agent, and in it the agent `meets` others directly, or not.
        """
        if agent.in_aggregator:
            return {node: "" for node in [self.own_nodes.get((agent.name, agent.version))] if node}
        return {
            node: why_refused(node.identity, self._shut_out)
            or node.why_away(wait)
            or _why_mismatched(node, agent)
            or (why_no_meetings(node, agent) if meets else "")
            for node in self.nodes_of(agent.name)
        }

    def why_absent(self, agent: Agent, wait: float = 0, meets: bool = False) -> str:
        """Return why none of the agent's nodes can serve it, if none can."""
        if agent.in_aggregator:
            return ""
        if not (reasons := list(self.absences(agent, wait, meets).values())):
            return SHUT_OUT if agent.party in self._shut_out else "not connected"
        return reasons[-1] if all(reasons) else ""

    def absent(self, crowd: Crowd, wait: float = 0, present: Collection[str] = ()) -> dict[str, str]:
        """Return who can't join a round, and why. The agents that are known to be `present` are not checked again."""
        meets, others = (
            rules_of(crowd).meets_directly,
            (each for each in crowd.agents if each.name not in present),
        )
        absent = {each.name: reason for each in others if (reason := self.why_absent(each, wait, meets))}
        return absent | self.failed_pairs.excluded(crowd, absent)

    def choose(
        self, crowd: Crowd, wait: float = 0, failed: Collection[Node] = (), turn: int = 0
    ) -> dict[str, Node]:
        """Return a node for each agent that has one able to serve. Rounds take `turn`s among a party's nodes."""
        meets, chosen = rules_of(crowd).meets_directly, {}
        for agent in crowd.agents:
            able = [node for node, reason in self.absences(agent, wait, meets).items() if not reason]
            if nodes := in_service([node for node in able if node not in failed] or able):
                chosen[agent.name] = nodes[turn % len(nodes)]
        return chosen

    def notes_on_required(self, crowd: Crowd, absent: Mapping[str, str]) -> list[str]:
        """Return a note on each required party that the crowd lacks, or whose agents are `absent`."""
        lacking = round_context(crowd, absent, required=self.required).lacking
        return [f"No verdict is given without {party}, which --require names." for party in lacking]

    def identities(self) -> list[Identity]:
        """Return the identities of the nodes, once for each certificate. Any thread may ask."""
        found = (node.identity for node in self.every_node() if node.identity)
        return sorted({each.serial: each for each in found}.values(), key=lambda each: each.name)

    def certificates_for(self, caller: Identity | None) -> tuple[Certificate, ...]:
        """Return the aggregator's and the caller's own certificates, and for an operator every node's too."""
        if self._own_identity is None:
            return ()
        nodes = self.identities() if caller is None or caller.role == "operator" else []
        return tuple(each.certificate for each in (self._own_identity(), caller, *nodes) if each)

    def refusals(self) -> dict[str, tuple[str, ...]]:
        """Return, for each agent on offer, the parties that may not hear it. Any of its nodes may refuse one."""
        return {
            name: tuple(dict.fromkeys(party for node in nodes for party in node.refuses))
            for name, nodes in self._serving.items()
        }

    def unknown_refused(self, node: Node, members: Collection[Agent]) -> list[str]:
        agents = (*self.newcomers(None), *members) if node.refuses else ()
        return [party for party in node.refuses if all(agent.party != party for agent in agents)]

    def newcomers(self, crowd: Crowd | None) -> list[Agent]:
        """Return the agents on offer that are not in the crowd, by name."""
        members = {agent.name for agent in crowd.agents} if crowd else set()
        return [node.agents[name] for name, node in sorted(self.nodes.items()) if name not in members]

    async def settle(self, crowd: Crowd, seconds: float) -> bool:
        """Give the nodes a moment to find the aggregator, after start-up or a stall. Return whether it had to wait."""
        deadline, waited = monotonic() + seconds, False
        while not self._settled and monotonic() < deadline:
            if self.absent(crowd) and monotonic() - self._last_arrival < self.arrival_seconds:
                await asyncio.sleep(0.05)
                waited = True
            else:
                self._settled = True
        return waited

    def _known(self, node_id: str, caller: Identity | None) -> Node | None:
        return next(
            (node for node in self.every_node() if node.id == node_id and node.identity == caller), None
        )

    async def _admit(
        self, heartbeat: Heartbeat, caller: Identity | None, members: Collection[Agent], calls: NodeCalls
    ) -> Node:
        if heartbeat.node in self._removed:
            raise RemovedError(
                "This node's agents were removed from the crowd. Started again, it joins as a newcomer."
            )
        staying = [each for each in self.newcomers(None) if each.party not in self._shut_out]
        require_admissible(heartbeat, caller, members, staying)
        agents, address, access = heartbeat.agents, heartbeat.address, access_of(heartbeat, self._in_house)
        while rival := next(filter(partial(self._is_rival, heartbeat), self.every_node()), None):
            if not (self._is_superseded(rival, heartbeat) or await rival.calls.why_unreachable()):
                raise StateError(
                    f'Another node already serves "{min(agents.keys() & rival.agents)}", and this one does not '
                    "share its state. Give all nodes of a party the same --state, such as a postgresql:// "
                    "database. Or stop that node, or give this one another name."
                )
            if rival.id != heartbeat.node:
                self._replaced[rival.id] = None
            self._drop(rival)
        siblings = max(len(self.nodes_of(name)) for name in agents)
        limits.require_within(siblings + 1, limits.NODES_AN_AGENT, "nodes of one agent", "Run fewer.")
        node = Node(heartbeat.node, address, caller, calls, agents, access, heartbeat.refuses, self._clock)
        node.state, node.started_at = heartbeat.state, heartbeat.started_at
        if access is not Access.IN_HOUSE and not heartbeat.tags_edition:
            node.tell(calls.matching.list_tags())  # which sets it tagging its ids
        self._serving = self._serving | {name: (*self.nodes_of(name), node) for name in agents}
        self.failed_pairs.forget(agents)
        self._last_arrival = monotonic()
        return node

    def _is_rival(self, heartbeat: Heartbeat, node: Node) -> bool:
        """Return whether a joined node can't serve beside the one that wants to join."""
        if not any(node in self.nodes_of(name) for name in heartbeat.agents):
            return False
        return self._is_superseded(node, heartbeat) or not shares_state(heartbeat, node)

    def _is_superseded(self, node: Node, heartbeat: Heartbeat) -> bool:
        restarted = (
            node.address and node.address == heartbeat.address and heartbeat.node not in self._replaced
        )
        return bool(restarted or node.id == heartbeat.node or node.disconnected)

    def _drop(self, node: Node) -> None:
        node.disconnect("connection lost")
        left = {name: [each for each in nodes if each is not node] for name, nodes in self._serving.items()}
        self._serving = {name: nodes for name, nodes in left.items() if nodes}


async def _keeps_its_calls(node: Node, other: NodeCalls) -> bool:
    """Return whether a node's connection still works, though it has opened an `other`.

    It has then reached this aggregator at two addresses, and the other connection waits as a spare.
    """
    if other not in node.spare_calls and (node.why_away() or await node.calls.why_unreachable()):
        return False
    node.spare_calls.add(other)
    return not node.disconnected


def _why_mismatched(node: Node, agent: Agent) -> str:
    if not node.has_model(agent):
        return "its node lacks the model of that release"
    if not (agent.party or agent.solitary) and node.agents[agent.name].policies != agent.policies:
        return "its node has the policies of another release"
    return ""
