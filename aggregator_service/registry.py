"""Which nodes are there now, and which agents they offer."""

import asyncio
import logging
from collections import Counter
from collections.abc import Collection, Iterable
from time import monotonic

from cachetools import LRUCache

from aggregator_service.failed_pairs import FailedPairs
from aggregator_service.format_1 import unknown_listeners
from aggregator_service.node import LAPSE_SECONDS, Node
from wocbots.crowd import limits
from wocbots.crowd.agent import Agent
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.paper.trust_snapshot import trust_snapshot
from wocbots.errors import DeniedError, InputError, StateError
from wocbots.rpc.address import Address
from wocbots.rpc.channels import answers, open_aio_channel
from wocbots.rpc.identity import Identity
from wocbots.rpc.limits import PROTOCOL
from wocbots.rpc.messages import from_message, to_message
from wocbots.rpc.tls import Bundle
from wocbots.v1 import aggregator_pb2 as pb
from wocbots.v1.agent_pb2 import Standing, UpdateTrustRequest

log = logging.getLogger(__name__)

STALL_SECONDS = 1.5
PROBE_SECONDS = 3


class NodeRegistry:
    def __init__(self, bundle: Bundle | None, shut_out: Collection[str]) -> None:
        self.nodes: dict[str, Node] = {}  # by the name of each agent on offer
        self._bundle = bundle
        self._shut_out = shut_out
        self._last_arrival = monotonic()
        self._settled = False
        self._awake = monotonic()
        self._stalls = 0
        self._replaced: LRUCache[str, None] = LRUCache(
            limits.AGENTS
        )  # ids of nodes whose name another has taken
        self._removed: LRUCache[str, None] = LRUCache(limits.AGENTS)
        self.failed_pairs = FailedPairs()

    async def keep_watch(self) -> None:
        while True:
            self.stalls()
            await asyncio.sleep(STALL_SECONDS / 5)

    def stalls(self) -> int:
        """How often this process has stood still. The silence of nodes in that time is not held against them."""
        if monotonic() - self._awake > STALL_SECONDS:
            self._stalls += 1
            for node in self.nodes.values():
                node.last_beat += monotonic() - self._awake
        self._awake = monotonic()
        return self._stalls

    async def join(self, request: pb.JoinRequest, caller: Identity | None, crowd: Crowd | None) -> Node:
        node = self._known(request.node, caller) or await self._admit(request, caller, crowd)
        node.versions |= {
            (offer.agent.name, version) for offer in request.offers for version in offer.versions
        }
        node.trouble = request.trouble[:200]
        if node.lost and monotonic() >= node.rest_until:
            node.lost = (
                "" if await answers(node.channel, PROBE_SECONDS) else f"can't be reached at {node.address}"
            )
            log.info("node unreachable" if node.lost else "node present", extra={"agents": list(node.agents)})
        node.last_beat = monotonic()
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

    def why_absent(self, agent: Agent) -> str:
        """Nothing, if the agent can take part in a round now."""
        node = self.nodes.get(agent.name)
        if node is None:
            return "shut out" if agent.party in self._shut_out else "not connected"
        if node.identity and node.identity.name in self._shut_out:
            return "shut out"
        if agent.version and (agent.name, agent.version) not in node.versions:
            return node.away or "its node lacks the model that the crowd uses"
        return node.away

    def absent(self, crowd: Crowd) -> dict[str, str]:
        absent = {agent.name: reason for agent in crowd.agents if (reason := self.why_absent(agent))}
        absent = dict.fromkeys(unknown_listeners(crowd), "it has yet to say what its model hears") | absent
        return absent | self.failed_pairs.to_drop({agent.name for agent in crowd.agents} - absent.keys())

    def tell_trust(self, crowd: Crowd, earlier: Crowd) -> None:
        for agent in crowd.agents:
            changed = crowd.trust.records[agent.name] != earlier.trust.records.get(agent.name)
            if changed and not (agent.solitary or self.why_absent(agent)):
                node, snapshot = (
                    self.nodes[agent.name],
                    to_message(trust_snapshot(crowd, agent.name, ()), Standing),
                )
                node.tell(node.stub.UpdateTrust(UpdateTrustRequest(agent=agent.name, standing=snapshot)))

    def newcomers(self, crowd: Crowd | None) -> list[Agent]:
        """The agents on offer that are not in the crowd, by name."""
        members = {agent.name for agent in crowd.agents} if crowd else set()
        return [self.nodes[name].agents[name] for name in sorted(self.nodes) if name not in members]

    async def settle(self, crowd: Crowd, seconds: float) -> None:
        """Just after start-up, give the nodes a moment to find the aggregator, so that they aren't called absent."""
        deadline = monotonic() + seconds
        while not self._settled and monotonic() < deadline:
            self._settled = not self.absent(crowd) or monotonic() - self._last_arrival > LAPSE_SECONDS
            await asyncio.sleep(0 if self._settled else 0.05)

    def _known(self, node_id: str, caller: Identity | None) -> Node | None:
        return next(
            (node for node in self.nodes.values() if node.id == node_id and node.identity == caller), None
        )

    async def _admit(self, request: pb.JoinRequest, caller: Identity | None, crowd: Crowd | None) -> Node:
        agents = {offer.agent.name: from_message(offer.agent, Agent) for offer in request.offers}
        if not (request.node and agents) or "" in agents:
            raise InputError("A node needs an id, and at least one agent with a name.")
        if request.protocol != PROTOCOL and not all(agent.solitary for agent in agents.values()):
            older = "this node" if request.protocol < PROTOCOL else "the aggregator"
            raise StateError(
                f"This node and the aggregator are of different releases. Upgrade wocbots on {older}."
            )
        if request.node in self._removed:
            raise StateError(
                "This node's agents were removed from the crowd. Started again, it joins as a newcomer."
            )
        self._require_places(agents.values())
        for agent in agents.values():
            _require_entitled(agent, caller, crowd)
        address = Address.parse(request.address)
        while rival := next((self.nodes[name] for name in agents if name in self.nodes), None):
            restarted = rival.address == str(address) and request.node not in self._replaced
            if not restarted and await answers(rival.channel, PROBE_SECONDS):
                name = next(name for name in agents if name in rival.agents)
                raise StateError(
                    f'Another node already serves "{name}". Stop that one, or give this one another name.'
                )
            self._replaced[rival.id] = None
            self._drop(rival)
        channel = open_aio_channel(address, self._bundle, caller.host if caller else "")
        node = Node(request.node, str(address), caller, channel, agents)
        self.nodes |= dict.fromkeys(agents, node)
        self.failed_pairs.forget(agents)
        self._last_arrival = monotonic()
        return node

    def _require_places(self, agents: Iterable[Agent]) -> None:
        staying = [
            node.agents[name]
            for name, node in self.nodes.items()
            if node.agents[name].party not in self._shut_out
        ]
        parties = {agent.name: agent.party for agent in (*staying, *agents)}
        limits.require_within(len(parties), limits.AGENTS, "agents", "Serve fewer.")
        for _, count in Counter(filter(None, parties.values())).most_common(1):
            limits.require_within(count, limits.AGENTS_A_PARTY, "agents of one party", "Serve fewer.")

    def _drop(self, node: Node) -> None:
        self.nodes = {name: each for name, each in self.nodes.items() if each is not node}


def _require_entitled(agent: Agent, caller: Identity | None, crowd: Crowd | None) -> None:
    """A party speaks only under its own name, and only a service for the agents of a crowd file."""
    if agent.party and agent.name.partition("/")[0] != agent.party:
        raise InputError(
            f'An agent of the party "{agent.party}" is called "{agent.party}" or "{agent.party}/...".'
        )
    if caller and agent.party != (caller.name if caller.role == "party" else ""):
        raise DeniedError(f'{caller.host} may not serve "{agent.name}".')
    member = next((each for each in crowd.agents if each.name == agent.name), None) if crowd else None
    if member and member.party != agent.party:
        raise StateError(f'The crowd has another agent called "{agent.name}". Give this one another name.')
    if not member and not agent.party:
        raise StateError(
            f'The aggregator\'s crowd has no agent "{agent.name}". Serve it from the same crowd file.'
        )
