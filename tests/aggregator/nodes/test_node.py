"""Waiting for nodes' answers."""

import asyncio
import time

import grpc
import pytest

from aggregator_service.grpc.node_stream import MOST_UNANSWERED, NodeStream
from tests.cluster import free_address
from wocbots.aggregator.nodes.node import Node
from wocbots.errors import AgentError
from wocbots.party.hosted_agents import HostedAgents
from wocbots.rpc.nodes.node import NodeAtPort

TIMEOUT = 0.5


async def ask(answer):
    return await Node("id", "", None, HostedAgents([], {}), {}, lost="").ask("bank", answer, TIMEOUT)


def test_a_pause_of_the_aggregator_is_not_held_against_a_node():
    async def answer():
        time.sleep(1.2 * TIMEOUT)  # the whole loop stands still, though for less than a stall
        await asyncio.sleep(0.01)
        return "opinion"

    assert asyncio.run(ask(answer())) == "opinion"


def test_a_node_that_never_answers_is_named():
    with pytest.raises(AgentError) as failure:
        asyncio.run(ask(asyncio.Event().wait()))
    assert (failure.value.agent, failure.value.reason) == ("bank", "no answer in time")


def test_a_silence_keeps_a_node_only_from_rounds_that_would_wait_no_longer():
    async def reasons():
        node = Node("id", "", None, HostedAgents([], {}), {}, lost="")
        for seconds in (2, 1):
            node.note_silence(seconds)
        return [node.why_away(wait) for wait in (1, 2.01, 5)]

    assert asyncio.run(reasons()) == ["no answer in time", "no answer in time", ""]


def test_a_call_to_the_port_of_a_node_that_was_dropped_names_its_agent():
    async def call():
        channel = grpc.aio.insecure_channel(address := free_address())
        node = Node("id", address, None, NodeAtPort(channel, address), {})
        node.disconnect("no heartbeat")
        await channel.close()
        await node.ask("bank", node.calls.rounds.close_round("round", "bank"), TIMEOUT)

    with pytest.raises(AgentError) as failure:
        asyncio.run(call())
    assert (failure.value.agent, failure.value.reason) == ("bank", "no heartbeat")


def test_calls_do_not_pile_up_for_ever_for_a_node_that_answers_none():
    async def pile_up():
        call = (stream := NodeStream()).unary_unary("/Check")
        for _ in range(MOST_UNANSWERED):
            call(b"").cancel()
        assert not stream.ended.done()
        await asyncio.wait_for(call(b""), TIMEOUT)

    with pytest.raises(ConnectionError, match="too many calls unanswered"):
        asyncio.run(pile_up())
