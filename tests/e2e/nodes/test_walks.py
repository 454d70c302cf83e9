"""Walks over gRPC, on random floor plans, validated by the arena service and by peers."""

import asyncio
import logging
from logging.handlers import BufferingHandler

import grpc
import pytest
from hypothesis import given, settings

from tests.cluster import Cluster
from tests.made_up.plans import assert_legal, venues
from tests.samples import features, loans
from wocbots import CrowdClassifier
from wocbots.aggregator.nodes.node import Node
from wocbots.aggregator.nodes.walks import Walks
from wocbots.casting import Role
from wocbots.crowd.arena.floor_plan import open_floor
from wocbots.crowd.local_walk import take_walk
from wocbots.rpc.messages.fields import to_message
from wocbots.rpc.nodes.node import NodeAtPort
from wocbots.rpc.nodes.walks import GrpcArena
from wocbots.v1 import arena_pb2, arena_pb2_grpc

TRAITS = [
    {},
    {"movement": "leap"},
    {"placement": "similar-together"},
    {"movement": "follow:agent-01"},
    {},
    {"movement": "hug-the-wall"},
]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Six agents in three processes. The second agent cheats."""
    frame = loans(100)
    crowd = CrowdClassifier([Role(["age"], traits=each) for each in TRAITS], epochs=1).fit(
        features(frame), frame["default"]
    )
    with Cluster(tmp_path_factory.mktemp("walks"), tls=False) as cluster:
        crowd.save(cluster.crowd)
        cluster.agents = crowd.crowd_.agents
        cluster.serve_arena()
        for first in range(3):
            names = (f"--name={agent.name}" for agent in cluster.agents[first::3])
            cluster.serve(
                first,
                "agent",
                f"--crowd={cluster.crowd}",
                f"--join={cluster.address}",
                "--listen=127.0.0.1:0",
                *names,
            )
        yield cluster


async def walk_over_grpc(cluster, venue, arena):
    nodes = {
        agent.name: Node(
            "",
            "",
            None,
            NodeAtPort(grpc.aio.insecure_channel(cluster.running[place % 3].address), ""),
            {agent.name: agent},
        )
        for place, agent in enumerate(cluster.agents)
    }
    return await Walks(arena and GrpcArena(grpc.aio.insecure_channel(arena)), peers=3).walk(
        venue, nodes, timeout=30
    )


@settings(max_examples=15)
@given(venue=venues(most_agents=6))
def test_the_arena_and_the_peers_allow_the_same_legal_walk(cluster, venue, walk_log):
    expected = take_walk(venue, cluster.agents)
    for arena, validator in ((cluster.running["arena"].address, "arena"), (None, "peers")):
        walk = asyncio.run(walk_over_grpc(cluster, venue, arena))
        assert_legal(walk)
        assert (walk, walk_log[-1].validated_by) == (expected, validator)
    start = expected.paths["agent-02"][0]
    if max(venue.plan.distances(start).values()) > 1:
        assert set(expected.paths["agent-02"]) == {start}
        assert ("agent-02", "more than one step away") in {
            (each.agent, each.reason) for each in expected.refusals
        }


@pytest.fixture(scope="module")
def walk_log():
    log, handler = logging.getLogger("wocbots.aggregator.nodes.walks"), BufferingHandler(10_000)
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    yield handler.buffer
    log.removeHandler(handler)


def test_the_arena_refuses_strangers_and_turns_out_of_order_and_counts_a_retry_once(cluster):
    stub = arena_pb2_grpc.ArenaServiceStub(grpc.insecure_channel(cluster.running["arena"].address))

    def move(turn, agent="a", x=0):
        try:
            return stub.Move(
                arena_pb2.MoveRequest(walk="w", turn=turn, proposals=[{"agent": agent, "cells": [{"x": x}]}])
            ).ruling
        except grpc.RpcError as failure:
            return failure.code().name

    assert move(0) == "NOT_FOUND"
    stub.Register(
        arena_pb2.RegisterRequest(
            walk="w", plan=to_message(open_floor(8), arena_pb2.FloorPlan), agents=["a", "b"]
        )
    )
    assert (move(0, "stranger"), move(3)) == ("INVALID_ARGUMENT", "FAILED_PRECONDITION")
    assert move(0) == move(0, x=1) and move(0).positions["a"].x == 0
    assert [move(1, "b").refusals[0].reason, move(2, x=-1).refusals[0].reason] == [
        "not empty",
        "out of bounds",
    ]
