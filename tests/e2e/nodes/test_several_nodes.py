"""Nodes that join several aggregators over real streams, and stand in for each other."""

import asyncio
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from threading import Event

import pytest

from agent_node import aggregators as aggregators_module
from agent_node.aggregators import Aggregators
from agent_node.connection import Connection
from agent_node.servicer import AgentServicer
from aggregator_service.grpc.servicer import AggregatorServicer
from tests.cluster import Cluster, eventually, free_address
from tests.samples import loans, trained
from wocbots.access import AGGREGATOR
from wocbots.aggregator.aggregator import Aggregator
from wocbots.aggregator.nodes.nodes import Nodes
from wocbots.errors import StateError, UnreachableError
from wocbots.party.hosted_agents import agents_from
from wocbots.rpc.address import Address
from wocbots.rpc.channels import open_aio_channel
from wocbots.rpc.security.tls import load_bundle
from wocbots.rpc.server import serving
from wocbots.store.store import Store

ROWS = loans(400).dropna()
NAME = Address("aggregators.invalid", 50051)


class Network:
    """Aggregators in this process, each on a port with TLS, and a DNS name whose addresses the test lists."""

    def __init__(self, folder):
        self.cluster, self.listed = Cluster(folder), []
        trained().save(self.cluster.crowd)

    async def resolve(self):
        if not self.listed:
            raise UnreachableError("The name could not be resolved.")
        return list(self.listed)

    @asynccontextmanager
    async def aggregator(self, name, has_crowd=True):
        path = self.cluster.folder / f"{name}.crowd"
        if has_crowd:
            trained().save(path)
        bundle = load_bundle(self.cluster.bundle("aggregator", "service"))
        with Store.open(path) as store:
            service = AggregatorServicer(Aggregator(store, nodes := Nodes(store))).service()
            async with serving(service, Address("127.0.0.1", 0), bundle) as address:
                self.listed.append(address)
                yield nodes.registry

    @asynccontextmanager
    async def node(self):
        hosted, bundle = (
            agents_from(self.cluster.crowd, ()),
            load_bundle(self.cluster.bundle("node", "service")),
        )

        def connect(address):
            dial = partial(open_aio_channel, address, bundle, AGGREGATOR.host)
            return Connection(hosted, AgentServicer(hosted, bundle), address, dial, bundle)

        node = Aggregators(hosted, [NAME], connect)
        node.task = asyncio.create_task(node.stay_joined())
        yield node
        node.task.cancel()
        await asyncio.wait([node.task])


@pytest.fixture
def network(tmp_path, monkeypatch):
    network = Network(tmp_path)
    monkeypatch.setattr(Address, "resolve", lambda name: network.resolve())
    monkeypatch.setattr(aggregators_module, "RESOLVE_SECONDS", 0.02)
    return network


async def until(condition):
    await asyncio.to_thread(eventually, condition)


def test_a_node_follows_the_addresses_of_a_name(network):
    async def follow():
        async with AsyncExitStack() as stack, network.node() as node:
            await until(lambda: "could not be resolved" in node.trouble)
            first = await stack.enter_async_context(network.aggregator("first"))
            await until(lambda: not node.trouble)
            (joined,) = first.every_node()
            network.listed[:] = [Address.parse(free_address())]  # at which nobody answers
            second = await stack.enter_async_context(network.aggregator("second"))
            await until(second.every_node)
            assert first.every_node() == [joined] and not joined.disconnected and not node.trouble
        assert not (first.every_node() or second.every_node())

    asyncio.run(follow())


def test_a_refusal_stops_a_node_only_if_no_other_aggregator_has_it(network, caplog):
    async def refuse():
        async with network.aggregator("empty", has_crowd=False), AsyncExitStack() as stack:
            await stack.enter_async_context(network.aggregator("willing"))
            async with network.node() as node:
                await until(lambda: "not joined" in caplog.messages and not node.trouble)
                await stack.aclose()
                with pytest.raises(StateError, match="crowd has no agent"):
                    await node.task

    asyncio.run(refuse())


def test_no_verdict_lacks_a_party_while_its_nodes_stop_die_and_freeze(tmp_path):
    def serving_nodes():
        bank = cluster.states().get("bank")
        return [each.state for each in bank.nodes].count("serving") if bank else 0

    def keep_asking():
        with cluster.client() as client:
            while not done.is_set():
                answers.append(client.predict(ROWS[["id"]][:5]))

    with Cluster(tmp_path, tls=False) as cluster, ThreadPoolExecutor(1) as thread:
        ROWS[["id", "score"]].to_csv(cluster.file_of("bank"), index=False)
        cluster.serve_aggregator("--patience=2")
        first = cluster.serve_party("bank", f"--join={free_address()}", f"--join={cluster.address}")
        nodes = [first, *(cluster.start(f"bank#{n}", "serve", *cluster._commands["bank"]) for n in (2, 3, 4))]
        eventually(lambda: serving_nodes() == 4)
        with cluster.client() as client:
            assert not client.train(ROWS[["id", "default"]], target="default", id_column="id").notes
        answers, done = [], Event()
        asking = thread.submit(keep_asking)
        try:
            for node, fault in zip(nodes, (signal.SIGTERM, signal.SIGKILL, signal.SIGSTOP), strict=False):
                node.process.send_signal(fault)
                wanted = len(answers) + 10
                eventually(lambda wanted=wanted: len(answers) > wanted or asking.done())
        finally:
            done.set()
            nodes[2].process.kill()
        asking.result()
        assert first.process.wait() == 0
    assert not any(each["absent"].any() for each in answers)
    assert all(each["probability"].equals(answers[0]["probability"]) for each in answers)
    failed = {entry["node"] for entry in cluster.entries("aggregator", "agent failed")}
    assert failed and cluster.entries("bank", "joined")[0]["node"] not in failed
