"""Which nodes count as there."""

import asyncio
import time

from aggregator_service.grpc.node_stream import NodeStream
from wocbots.aggregator.nodes import registry
from wocbots.aggregator.nodes.node import Node


def test_a_stall_is_made_up_to_a_node_once_however_many_agents_it_serves(monkeypatch):
    async def last_beat_after_a_stall():
        node = Node("id", "", None, NodeStream(), {})
        nodes = registry.NodeRegistry(None, ())
        nodes.nodes = dict.fromkeys("abc", node)
        time.sleep(0.05)
        assert nodes.stalls() == 1
        return node.last_beat

    monkeypatch.setattr(registry, "STALL_SECONDS", 0.01)
    assert asyncio.run(last_beat_after_a_stall()) <= time.monotonic()
