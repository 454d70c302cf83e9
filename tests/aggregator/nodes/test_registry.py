"""Which nodes count as there."""

import asyncio
from dataclasses import replace
from types import SimpleNamespace

import pytest

from wocbots.aggregator.nodes import registry as registry_module
from wocbots.aggregator.nodes.node import LAPSE_SECONDS, Access
from wocbots.aggregator.nodes.registry import NodeRegistry
from wocbots.calls.node import PROTOCOL, Heartbeat
from wocbots.crowd.agent import Agent
from wocbots.crowd.crowd import Settings
from wocbots.errors import StateError
from wocbots.party.hosted_agents import HostedAgents

AGENTS = [Agent(f"bank/{name}", ("income",), "bank", solitary=True) for name in "abc"]
HEARTBEAT = Heartbeat("id", {each.name: each for each in AGENTS}, matches_blind=True, tags_edition=1)


def joined(registry, **fields):
    node = asyncio.run(registry.join(replace(HEARTBEAT, **fields), None, (), HostedAgents(AGENTS, {})))
    node.lost = ""
    return node


def test_a_node_lapses_by_the_registrys_clock():
    clock = SimpleNamespace(now=0)
    joined(registry := NodeRegistry(None, (), clock=lambda: clock.now))
    clock.now = LAPSE_SECONDS
    assert registry.why_absent(AGENTS[0]) == ""
    clock.now += 1
    assert registry.why_absent(AGENTS[0]) == "no heartbeat"


def test_a_stall_is_made_up_to_a_node_once_however_many_agents_it_serves(monkeypatch):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(registry_module, "monotonic", lambda: clock.now)
    node = joined(registry := NodeRegistry(None, (), clock=lambda: clock.now + 100))
    node.last_beat, clock.now = 70, 10
    assert (registry.stalls(), node.last_beat) == (1, 80)


def test_after_start_up_an_absent_node_is_awaited_until_arrivals_have_ceased_and_then_never_again(
    monkeypatch,
):
    clock, crowd = SimpleNamespace(now=0), SimpleNamespace(agents=AGENTS, settings=Settings())

    async def sleep(seconds):
        clock.now += 1

    monkeypatch.setattr(registry_module, "monotonic", lambda: clock.now)
    monkeypatch.setattr(registry_module, "asyncio", SimpleNamespace(sleep=sleep))
    registry = NodeRegistry(None, ())
    assert asyncio.run(registry.settle(crowd, 2)) and clock.now == 2
    assert asyncio.run(registry.settle(crowd, 60)) and clock.now == LAPSE_SECONDS
    assert not asyncio.run(registry.settle(crowd, 60))


@pytest.mark.parametrize(
    ("in_house", "learns_from_sums", "access"),
    [(["bank"], True, Access.IN_HOUSE), ([], True, Access.LABEL_SUMS), ([], False, Access.OWN_IDS)],
)
def test_what_a_node_may_see_is_decided_when_it_joins(in_house, learns_from_sums, access):
    assert joined(NodeRegistry(None, (), in_house), learns_from_sums=learns_from_sums).access is access


def test_a_node_of_solitary_agents_must_follow_the_protocol_too():
    with pytest.raises(StateError, match="Upgrade wocbots on this node"):
        joined(NodeRegistry(None, ()), protocol=PROTOCOL - 1)
