"""Fetching what a party's agents hear, for a crowd of format 1."""

import asyncio
import shutil
from contextlib import closing
from pathlib import Path
from unittest.mock import AsyncMock

import pytest

from wocbots.aggregator.nodes.nodes import Nodes
from wocbots.party.hosted_agents import HostedAgents
from wocbots.store.party.store import PartyStore
from wocbots.store.store import Store

SERVED = Path(__file__).parents[2] / "released/a6fb605/served"
WAITING = "it has yet to say what its model hears"


@pytest.fixture
def store(tmp_path):
    with Store.open(Path(shutil.copy(SERVED / "served.crowd", tmp_path))) as store:
        yield store


@pytest.fixture
def bank(store, tmp_path):
    agent = store.crowd.agent("bank")
    node = HostedAgents([agent], {("bank", agent.version): None})
    with closing(PartyStore(Path(shutil.copy(SERVED / "bank/bank.models", tmp_path)))) as models:
        node.share_listening = AsyncMock(return_value=models.listening(agent.version))
    return node


def absences_after_two_heartbeats(store, bank):
    async def beat():
        await nodes.join(bank.heartbeat(), None, bank)
        return nodes.registry.absent(store.crowd).get("bank")

    nodes = Nodes(store, ["bank"])
    return [asyncio.run(beat()) for _ in range(2)]


def test_a_node_is_asked_once_what_it_hears_and_is_absent_until_that_is_stored(store, bank):
    assert absences_after_two_heartbeats(store, bank) == [WAITING, None]
    assert "bank" in store.crowd.hearing_of
    bank.share_listening.assert_awaited_once()


def test_a_node_is_not_refused_because_the_aggregator_cannot_write(store, bank, tmp_path):
    store.location.rename(tmp_path / "moved.crowd")
    assert absences_after_two_heartbeats(store, bank) == [WAITING, WAITING]
    assert "bank" not in store.crowd.hearing_of
