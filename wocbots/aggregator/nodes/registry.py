"""Which nodes are there now, and which agents they offer."""

import asyncio
import logging
from collections import Counter
from collections.abc import Collection, Iterable
from time import monotonic

from cachetools import LRUCache

from aggregator_service.grpc.node_stream import NodeStream
from wocbots.access import SHUT_OUT, Identity, require_good_standing, why_refused
from wocbots.aggregator.nodes.failed_pairs import FailedPairs
from wocbots.aggregator.nodes.format_1 import unknown_listeners
from wocbots.aggregator.nodes.node import LAPSE_SECONDS, LONGEST_NOTE, Node
from wocbots.crowd import limits
from wocbots.crowd.agent import Agent
from wocbots.crowd.answers import Certificate
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.rules.paper.trust_snapshot import trust_snapshot
from wocbots.crowd.rules.registry import rules_of
from wocbots.data.printable import printable
from wocbots.errors import DeniedError, InputError, StateError
from wocbots.rpc.address import Address
from wocbots.rpc.channels import open_aio_channel
from wocbots.rpc.limits import PROTOCOL
from wocbots.rpc.messages.fields import from_message, to_message
from wocbots.rpc.messages.texts import require_short_texts
from wocbots.rpc.security.tls import Bundle
from wocbots.v1 import aggregator_pb2 as pb
from wocbots.v1.agent_pb2 import ListTagsRequest, Standing, UpdateTrustRequest
from wocbots.v1.crowd_pb2 import Record

log = logging.getLogger(__name__)

STALL_SECONDS = 1.5
SILENCE_SECONDS = 30  # after which a node's calls are given up, however long they were allowed


class NodeRegistry:
    def __init__(
        self,
        bundle: Bundle | None,
        shut_out: Collection[str],
        in_house: Collection[str] = (),
        required: Collection[str] = (),
    ) -> None:
        self.nodes: dict[str, Node] = {}  # by the name of each agent on offer
        self.required = required  # the parties without which no verdict is given
        self._bundle = bundle
        self._shut_out = shut_out
        self._in_house = in_house
        self._last_arrival = monotonic()
        self._settled = False
        self._awake = monotonic()
        self._stalls = 0
        # The ids of nodes whose name another has taken.
        self._replaced: LRUCache[str, None] = LRUCache(limits.AGENTS)
        self._removed: LRUCache[str, None] = LRUCache(limits.AGENTS)
        self.failed_pairs = FailedPairs()

    async def keep_watch(self) -> None:
        while True:
            self.stalls()
            for node in self.nodes.values():
                if monotonic() - node.last_beat > SILENCE_SECONDS:
                    node.disconnect("no heartbeat")
                elif reason := why_refused(node.identity, self._shut_out):
                    node.disconnect(reason)
            await asyncio.sleep(STALL_SECONDS / 5)

    def stalls(self) -> int:
        """How often this process has stood still. The silence of nodes in that time is not held against them."""
        if monotonic() - self._awake > STALL_SECONDS:
            self._stalls += 1
            self._settled, self._last_arrival = False, monotonic()  # nodes may have to dial again
            for node in set(self.nodes.values()):
                node.last_beat += monotonic() - self._awake
        self._awake = monotonic()
        return self._stalls

    async def join(
        self, request: pb.JoinRequest, caller: Identity | None, crowd: Crowd | None, stream: NodeStream | None
    ) -> Node:
        """Take a heartbeat, from a stream or else from a node that is called at its port.

        A node also calls Join with a renewed certificate, which from then on vouches for its open stream.
        """
        node = self._known(request.node, caller)
        if node and not stream:
            node.identity = caller
        require_good_standing(node.identity if node and node.channel is stream else caller, self._shut_out)
        if node is None or node.disconnected or (stream and node.channel is not stream):
            node = await self._admit(request, caller, crowd, stream)
        node.versions |= {
            (offer.agent.name, version) for offer in request.offers for version in offer.versions
        }
        node.trouble, node.last_beat = printable(request.trouble[:LONGEST_NOTE]), monotonic()
        if request.data.note:
            request.data.note = printable(request.data.note[:LONGEST_NOTE])
        node.data = request.data if request.HasField("data") else node.data
        node.tags_edition = max(node.tags_edition, request.tags_edition)
        if node.lost and monotonic() >= node.rest_until:
            unreachable = (
                "its node doesn't read its stream" if stream else f"can't be reached at {node.address}"
            )
            node.lost = "" if await node.answers() else unreachable
            log.info("node unreachable" if node.lost else "node present", extra={"agents": list(node.agents)})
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

    def why_absent(self, agent: Agent, wait: float = 0) -> str:
        """Nothing, if the agent can take part now in a round that would `wait` so many seconds for it."""
        node = self.nodes.get(agent.name)
        if node is None:
            return SHUT_OUT if agent.party in self._shut_out else "not connected"
        if reason := why_refused(node.identity, self._shut_out):
            return reason
        if agent.version and (agent.name, agent.version) not in node.versions:
            return node.why_away(wait) or "its node lacks the model of that release"
        if not (agent.party or agent.solitary) and node.agents[agent.name].policies != agent.policies:
            return node.why_away(wait) or "its node has the policies of another release"
        return node.why_away(wait)

    def absent(self, crowd: Crowd, wait: float = 0) -> dict[str, str]:
        absent = {agent.name: reason for agent in crowd.on_nodes if (reason := self.why_absent(agent, wait))}
        absent = dict.fromkeys(unknown_listeners(crowd), "it has yet to say what its model hears") | absent
        if rules_of(crowd).meets_directly:
            present = [agent for agent in crowd.on_nodes if agent.name not in absent]
            absent |= {agent.name: reason for agent in present if (reason := self.why_no_meetings(agent))}
            absent |= self.failed_pairs.to_drop({agent.name for agent in present} - absent.keys())
        return absent

    def identities(self) -> list[Identity]:
        """Of the nodes that have joined, once for each certificate. Any thread may ask."""
        found = (node.identity for node in list(self.nodes.values()) if node.identity)
        return sorted({each.serial: each for each in found}.values(), key=lambda each: each.name)

    def certificates_for(self, caller: Identity | None) -> tuple[Certificate, ...]:
        """The aggregator's and the caller's own, and for an operator every node's too."""
        if self._bundle is None:
            return ()
        nodes = self.identities() if caller is None or caller.role == "operator" else []
        return tuple(each.certificate for each in (self._bundle.identity, caller, *nodes) if each)

    def is_in_house(self, party: str) -> bool:
        """Whether it is of the aggregator's own organisation, as an agent of no party is."""
        return not party or party in self._in_house

    def why_no_meetings(self, agent: Agent) -> str:
        """Nothing, if it can take part under rules whose agents meet directly, and pass on what they hear."""
        node = self.nodes[agent.name]
        if not self.is_in_house(agent.party):
            return f"these rules show it every id, so they need --in-house {agent.party} on the aggregator"
        if node.refuses:
            return "these rules can't keep its opinions from anyone, and its node was started with --refuse"
        return "these rules need its node to be started with --listen" * (
            not (agent.solitary or node.address)
        )

    def refusals(self) -> dict[str, tuple[str, ...]]:
        """For each agent on offer, the parties that may not hear it."""
        return {name: node.refuses for name, node in self.nodes.items()}

    def unknown_refused(self, node: Node, crowd: Crowd | None) -> list[str]:
        agents = (*self.newcomers(None), *(crowd.agents if crowd else ())) if node.refuses else ()
        return [party for party in node.refuses if all(agent.party != party for agent in agents)]

    def tell_trust(self, crowd: Crowd, earlier: Crowd) -> None:
        for agent in crowd.on_nodes:
            if agent.solitary or self.why_absent(agent):
                continue
            node, now, then = self.nodes[agent.name], crowd.trust, earlier.trust
            if not node.is_blind:
                changed = now.records[agent.name] != then.records.get(agent.name)
                standing = to_message(trust_snapshot(crowd, agent.name, ()), Standing)
            else:  # any figure that moved with one outcome would give that outcome away
                changed = now.suspended.get(agent.name) != then.suspended.get(agent.name)
                standing = Standing(records={agent.name: Record(suspended=now.records[agent.name].suspended)})
            if changed:
                node.tell(node.stub.UpdateTrust(UpdateTrustRequest(agent=agent.name, standing=standing)))

    def newcomers(self, crowd: Crowd | None) -> list[Agent]:
        """The agents on offer that are not in the crowd, by name."""
        members = {agent.name for agent in crowd.agents} if crowd else set()
        return [self.nodes[name].agents[name] for name in sorted(self.nodes) if name not in members]

    async def settle(self, crowd: Crowd, seconds: float) -> None:
        """After start-up or a stall, give the nodes a moment to find the aggregator before they are called absent."""
        deadline = monotonic() + seconds
        while not self._settled and monotonic() < deadline:
            self._settled = not self.absent(crowd) or monotonic() - self._last_arrival > LAPSE_SECONDS
            await asyncio.sleep(0 if self._settled else 0.05)

    def _known(self, node_id: str, caller: Identity | None) -> Node | None:
        return next(
            (node for node in self.nodes.values() if node.id == node_id and node.identity == caller), None
        )

    async def _admit(
        self, request: pb.JoinRequest, caller: Identity | None, crowd: Crowd | None, stream: NodeStream | None
    ) -> Node:
        _require_plain_names(request)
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
        _require_same_crowd(agents.values(), crowd)
        outside = [agent.party for agent in agents.values() if not self.is_in_house(agent.party)]
        if outside and not request.matches_blind:
            raise StateError(
                "This node can't match ids blind, so it would be sent ids that it doesn't hold. If it is of the "
                f"aggregator's own organisation, start the aggregator with --in-house {outside[0]}."
            )
        address = str(Address.parse(request.address)) if request.address or not stream else ""
        while rival := next((self.nodes[name] for name in agents if name in self.nodes), None):
            restarted = address and rival.address == address and request.node not in self._replaced
            if not (restarted or rival.id == request.node) and await rival.answers():
                name = next(name for name in agents if name in rival.agents)
                raise StateError(
                    f'Another node already serves "{name}". Stop that one, or give this one another name.'
                )
            if rival.id != request.node:
                self._replaced[rival.id] = None
            self._drop(rival)
        channel = stream or open_aio_channel(
            Address.parse(address), self._bundle, caller.host if caller else ""
        )
        node = Node(request.node, address, caller, channel, agents, bool(outside), tuple(request.refuses))
        node.learns_from_sums = request.learns_from_sums
        if node.is_blind and not request.tags_edition:
            node.tell(node.stub.ListTags(ListTagsRequest()))  # which sets it tagging its ids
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
        node.disconnect("connection lost")
        self.nodes = {name: each for name, each in self.nodes.items() if each is not node}


def _require_plain_names(request: pb.JoinRequest) -> None:
    """Refuse names that can't be stored or shown as they are. Notes are cut and cleaned instead."""
    names = pb.JoinRequest(
        node=request.node, address=request.address, offers=request.offers, refuses=request.refuses
    )
    require_short_texts(names)
    for name in (request.address, *request.refuses, *(offer.agent.name for offer in request.offers)):
        if printable(name) != name:
            raise InputError(f"{name!r} holds a control character. Give a name in plain text.")


def _require_entitled(agent: Agent, caller: Identity | None, crowd: Crowd | None) -> None:
    """A party speaks only under its own name, and only a service for the agents of a crowd file."""
    if agent.party and agent.name.partition("/")[0] != agent.party:
        raise InputError(
            f'An agent of the party "{agent.party}" is called "{agent.party}" or "{agent.party}/...".'
        )
    if caller and agent.party != (caller.name if caller.role == "party" else ""):
        raise DeniedError(f'{caller.host} may not serve "{agent.name}".')
    member = next((each for each in crowd.agents if each.name == agent.name), None) if crowd else None
    if member and (member.party != agent.party or (crowd and member.name in crowd.own)):
        raise StateError(f'The crowd has another agent called "{agent.name}". Give this one another name.')


def _require_same_crowd(agents: Collection[Agent], crowd: Crowd | None) -> None:
    """After a rollback or a removal, a node of the crowd file also has agents that the live release lacks."""
    members = {agent.name for agent in crowd.agents} if crowd else set()
    if (stored := [agent.name for agent in agents if not agent.party]) and members.isdisjoint(stored):
        raise StateError(
            f'The aggregator\'s crowd has no agent "{stored[0]}". Serve it from the same crowd file.'
        )
