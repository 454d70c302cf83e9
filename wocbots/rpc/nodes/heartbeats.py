"""A node's heartbeat, to and from its message."""

from collections.abc import Mapping
from functools import lru_cache

from wocbots.calls.node import DataReport, Heartbeat
from wocbots.crowd import limits
from wocbots.crowd.agent import Agent
from wocbots.data.escaping import printable
from wocbots.errors import InputError
from wocbots.rpc.address import Address
from wocbots.rpc.messages.fields import from_message, to_message
from wocbots.rpc.messages.texts import require_short_texts
from wocbots.v1 import aggregator_pb2 as pb
from wocbots.v1 import crowd_pb2

_ALIKE = (  # in both forms
    *("node", "protocol", "trouble", "matches_blind", "tags_edition", "learns_from_sums"),
    *("state", "started_at", "stopping"),
)


def pack_heartbeat(heartbeat: Heartbeat) -> pb.JoinRequest:
    return pb.JoinRequest(
        offers=[
            pb.Offer(agent=_pack_agent(agent), versions=heartbeat.versions[name])
            for name, agent in heartbeat.agents.items()
        ],
        address=heartbeat.address,
        data=pb.DataReport(**vars(heartbeat.data)) if heartbeat.data else None,
        refuses=heartbeat.refuses,
        **{name: getattr(heartbeat, name) for name in _ALIKE},
    )


def unpack_heartbeat(request: pb.JoinRequest, known: Mapping[str, Agent] | None = None) -> Heartbeat:
    """Return the heartbeat. A node's agents are slow to read and never change, so those that are `known` are kept."""
    return Heartbeat(
        agents=known or _unpack_agents(request),
        versions={offer.agent.name: offer.versions for offer in request.offers},
        address=request.address and str(Address.parse(request.address)),
        data=from_message(request.data, DataReport) if request.HasField("data") else None,
        refuses=tuple(request.refuses),
        **{name: getattr(request, name) for name in _ALIKE},
    )


@lru_cache(limits.AGENTS)
def _pack_agent(agent: Agent) -> crowd_pb2.Agent:
    return to_message(agent, crowd_pb2.Agent)


def _unpack_agents(request: pb.JoinRequest) -> dict[str, Agent]:
    """Return the agents on offer. Names that can't be stored or shown as they are are refused."""
    require_short_texts(
        pb.JoinRequest(
            node=request.node, address=request.address, offers=request.offers, refuses=request.refuses
        )
    )
    for name in (request.address, *request.refuses, *(offer.agent.name for offer in request.offers)):
        if printable(name) != name:
            raise InputError(f"{name!r} holds a control character. Give a name in plain text.")
    return {offer.agent.name: from_message(offer.agent, Agent) for offer in request.offers}
