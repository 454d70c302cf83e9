"""A client with several addresses. Each aggregator here is a stand-in that answers with its own number."""

import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import grpc
import pytest

from tests.cluster import Cluster, free_address
from tests.processes.forwarders import Forwarder
from wocbots import AsyncClient, Client
from wocbots.errors import InputError, UnavailableError, UnreachableError
from wocbots.rpc.address import Address, parse_addresses
from wocbots.rpc.security.tls import Bundle
from wocbots.rpc.statuses import status_of
from wocbots.v1 import aggregator_pb2_grpc, records_pb2


class StandIn(aggregator_pb2_grpc.AggregatorServiceServicer):
    """Raises each of its `errors` once before it answers."""

    def __init__(self, number, address, certs):
        self.number, self.address, self.errors, self.calls = number, address, [], 0
        self._server = grpc.server(ThreadPoolExecutor(2))
        aggregator_pb2_grpc.add_AggregatorServiceServicer_to_server(self, self._server)
        self._server.add_secure_port(address, Bundle(certs).for_server())
        self._server.start()

    def CountDecisions(self, request, context):
        self.calls += 1
        if self.errors:
            context.abort(*status_of(self.errors.pop()))
        return records_pb2.CountDecisionsResponse(decisions=self.number)

    def close(self):
        self._server.stop(None).wait()


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("failover")) as cluster:
        yield cluster


@pytest.fixture
def serve(authority):
    with ExitStack() as stack:
        certs = authority.bundle("aggregator", "service")
        yield lambda number, address=None: stack.enter_context(
            closing(StandIn(number, address or free_address(), certs))
        )


@pytest.fixture
def certs(authority):
    return authority.bundle("operator", "operator")


def answers(client, calls=4):
    return sorted(client.count_decisions() for _ in range(calls))


def test_calls_are_spread_and_go_on_when_an_aggregator_stops(serve, certs):
    one, two = serve(1), serve(2)
    with Client([one.address, two.address], certs=certs) as client:
        assert answers(client) == [1, 1, 2, 2]
        one.close()
        assert answers(client) == [2] * 4


def test_the_asyncio_client_passes_over_an_address_that_is_down(serve, certs):
    async def ask(addresses):
        async with AsyncClient(addresses, certs=certs) as client:
            request = records_pb2.CountDecisionsRequest()
            return [(await client._call(client._stub.CountDecisions, request)).decisions for _ in range(2)]

    assert asyncio.run(ask(f"grpc://{free_address()},{serve(2).address}")) == [2, 2]


def test_one_name_with_two_aggregators_is_enough(serve, certs, monkeypatch):
    one, two, dial = serve(1), serve(2), grpc.secure_channel
    resolved = {"dns:///aggregators:50051": f"ipv4:{one.address},{two.address}"}  # in place of a DNS server
    monkeypatch.setattr(
        grpc, "secure_channel", lambda name, *rest, **more: dial(resolved[name], *rest, **more)
    )
    with Client("aggregators:50051", certs=certs) as client:
        assert set(answers(client, 50)) == {1, 2}
        one.close()
        assert answers(client) == [2] * 4


@pytest.mark.slow
def test_an_aggregator_that_falls_silent_is_given_up_within_the_call(serve, certs):
    with (
        closing(Forwarder(serve(1).address)) as link,
        Client([link.address, serve(2).address], certs=certs, timeout=30) as client,
    ):
        assert answers(client, 2) == [1, 2]
        link.flowing.clear()
        assert answers(client) == [2] * 4


def test_an_aggregator_that_is_starting_is_waited_for_and_its_cause_is_named(serve, certs):
    starting = serve(1)
    starting.errors = [UnavailableError("It is starting.")] * 2
    with Client(starting.address, certs=certs) as client:
        assert client.count_decisions() == 1
    starting.errors = [UnavailableError("The database is down.")] * 100
    with (
        Client(starting.address, certs=certs, timeout=1) as client,
        pytest.raises(UnavailableError, match="The database is down"),
    ):
        client.count_decisions()


def test_a_refusal_is_not_sent_to_another_aggregator(serve, certs):
    both = serve(1), serve(2)
    for each in both:
        each.errors = [InputError("That is wrong.")]
    with (
        Client([each.address for each in both], certs=certs) as client,
        pytest.raises(InputError, match="That is wrong"),
    ):
        client.count_decisions()
    assert sum(each.calls for each in both) == 1


def test_addresses_that_never_answered_are_each_named_at_once(wocbots):
    addresses = free_address(), free_address()
    error = wocbots("status", f"grpc://{','.join(addresses)}", "--timeout=3600").error
    assert all(f"No aggregator answers at {each}" in error for each in addresses)


def test_addresses_come_as_a_list_or_with_commas():
    both = Address("a", 1), Address("::1", 2)
    assert parse_addresses("grpc://a:1, [::1]:2") == parse_addresses(["a:1", "grpc://[::1]:2,a:1"]) == both
    for wrong in ("a:1,", "a,b:2", []):
        with pytest.raises(InputError, match="such as 127"):
            parse_addresses(wrong)


@pytest.mark.parametrize(
    ("found", "hosts"),
    [
        (["10.0.0.2", "fd00::1", "10.0.0.1", "10.0.0.2"], ["10.0.0.1", "10.0.0.2"]),
        (["fd00::2", "fd00::1"], ["fd00::1", "fd00::2"]),
    ],
)
def test_a_name_resolves_to_one_address_for_each_machine(monkeypatch, found, hosts):
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: [(0, 0, 0, "", (each, 7)) for each in found])
    assert asyncio.run(Address("aggregators", 7).resolve()) == [Address(each, 7) for each in hosts]
    assert asyncio.run(Address("10.9.9.9", 7).resolve()) == [Address("10.9.9.9", 7)]


def test_an_unknown_name_is_unreachable(monkeypatch):
    def fail(*_):
        raise socket.gaierror("Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", fail)
    with pytest.raises(UnreachableError, match='"aggregators" could not be resolved'):
        asyncio.run(Address("aggregators", 7).resolve())
