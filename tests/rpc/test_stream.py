"""Messages in parts, and both ends of a node's stream over real gRPC."""

import asyncio
from contextlib import asynccontextmanager
from functools import partial
from zlib import crc32

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_node.connection import Connection
from agent_node.servicer import AgentServicer
from aggregator_service.grpc.node_stream import NodeStream
from wocbots.errors import StateError
from wocbots.party.hosted_agents import HostedAgents
from wocbots.rpc.address import Address
from wocbots.rpc.channels import MESSAGE_BYTES, open_aio_channel
from wocbots.rpc.server import Service, serving
from wocbots.rpc.stream import PART_BYTES, Inbox, Outbox
from wocbots.v1 import agent_pb2, agent_pb2_grpc, aggregator_pb2, aggregator_pb2_grpc

SIZES = st.sampled_from([0, 1, PART_BYTES - 1, PART_BYTES, PART_BYTES + 1, 3 * PART_BYTES])


@given(st.lists(st.tuples(st.integers(0, 3), SIZES), min_size=1, max_size=8))
def test_each_calls_messages_arrive_whole_and_in_order(sizes):
    """Heartbeats share a number, and so do a request and its cancellation."""
    sent = [(call, bytes([place]) * size) for place, (call, size) in enumerate(sizes)]

    async def carry():
        outbox, inbox, received = Outbox(), Inbox(), []
        for call, data in sent:
            outbox.put(call, data)
        frames = outbox.frames(aggregator_pb2.AttachRequest)
        while len(received) < len(sent):
            parts = (await anext(frames)).parts
            received += [(part.call, data) for part in parts if (data := inbox.add(part)) is not None]
        return received

    def by_call(messages):
        return [(call, crc32(data)) for call, data in sorted(messages, key=lambda each: each[0])]

    assert by_call(asyncio.run(carry())) == by_call(sent)


def test_a_frame_stays_small_however_many_empty_messages_are_waiting():
    outbox = Outbox()
    for call in range(2**40, 2**40 + 20_000):
        outbox.put(call, method="UpdatePrediction")

    async def first_frame():
        return await anext(outbox.frames(aggregator_pb2.AttachResponse))

    frame = asyncio.run(first_frame())
    assert len(frame.parts) > 1
    assert frame.ByteSize() <= PART_BYTES


class Echo(AgentServicer):
    async def Learn(self, request, context):
        return agent_pb2.LearnResponse(opinions=[{"values": request.heard}])


class Aggregator(aggregator_pb2_grpc.AggregatorServiceServicer):
    def __init__(self):
        self.streams = asyncio.Queue()

    async def Attach(self, request_iterator, context):
        async def join(heartbeat):
            return aggregator_pb2.JoinResponse()

        self.streams.put_nowait(stream := NodeStream())
        await stream.run(context, join)

    async def Leave(self, request, context):
        return aggregator_pb2.LeaveResponse()


@asynccontextmanager
async def node_of(servicer, add=aggregator_pb2_grpc.add_AggregatorServiceServicer_to_server):
    service = Service("wocbots.v1.AggregatorService", servicer, add, {"Attach": (), "Leave": ()})
    async with serving(service, Address("127.0.0.1", 0), None) as address:
        hosted, dial = HostedAgents([], {}), partial(open_aio_channel, address, None, "")
        node = asyncio.create_task(Connection(hosted, Echo(hosted, None), address, dial).stay_joined())
        yield node
        node.cancel()
        await asyncio.wait([node])


def test_a_message_past_the_limit_goes_both_ways_and_holds_up_no_small_call():
    heard = bytes(range(251)) * (MESSAGE_BYTES // 251 + 10_000)

    async def ask():
        async with node_of(aggregator := Aggregator()):
            stub = agent_pb2_grpc.AgentServiceStub(await aggregator.streams.get())
            big, small = stub.Learn(agent_pb2.LearnRequest(heard=heard)), 0
            while not big.done():
                await stub.CloseRound(agent_pb2.CloseRoundRequest())
                small += 1
            return big.result().opinions[0].values == heard, small

    whole, small_calls_meanwhile = asyncio.run(ask())
    assert whole and small_calls_meanwhile > 5


def test_a_node_at_an_aggregator_with_no_attach_says_to_upgrade_the_aggregator():
    async def join():
        async with node_of(None, add=lambda servicer, server: None) as node:
            await node

    with pytest.raises(StateError, match="Upgrade wocbots on the aggregator"):
        asyncio.run(join())
