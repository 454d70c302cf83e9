"""Real processes with no single one that is needed: several aggregators on PostgreSQL, and several nodes a party."""

from contextlib import suppress
from functools import partial

import grpc

from tests.cluster import NO_CEILING, Cluster, eventually, free_address
from wocbots import Client
from wocbots.access import AGGREGATOR
from wocbots.errors import WocbotsError
from wocbots.rpc.address import Address
from wocbots.rpc.channels import open_channel
from wocbots.rpc.health import trouble_of
from wocbots.rpc.security.tls import load_bundle


class ReplicatedCluster(Cluster):
    """Its processes are called aggregator-1, bank-2 and so on. `client` has the address of every aggregator.

    `database` is a URL with no schema. The crowd and each party get a schema of their own there.
    """

    def __init__(self, folder, database, aggregators=2):
        super().__init__(folder)
        self.database = database
        self.addresses = {f"aggregator-{number}": free_address() for number in range(1, aggregators + 1)}
        self.address = ",".join(self.addresses.values())

    def place_of(self, owner, database=None):
        return (
            f"{database or self.database}?schema={owner}_{self.addresses['aggregator-1'].partition(':')[2]}"
        )

    def serve_replica(self, name, *flags, database=None):
        places = f"--crowd={self.place_of('crowd', database)}", f"--listen={self.addresses[name]}"
        return self.serve(
            name, "aggregator", *places, NO_CEILING, *self.certs("aggregator", "service"), *flags
        )

    def serve_node(self, name, *flags, join=None, state=None):
        party = name.rpartition("-")[0]
        own = f"--data={self.file_of(party)}", "--id=id", f"--state={state or self.place_of(party)}"
        joins = (f"--join={each}" for each in join or self.addresses.values())
        return self.serve(name, "agent", *own, *joins, *self.certs(party, "party"), *flags)

    def client_of(self, name, timeout=60):
        return Client(self.addresses[name], certs=self.bundle("operator", "operator"), timeout=timeout)

    def trouble_of(self, name):
        """Why an aggregator fails its health check, or "" if it passes."""
        bundle = load_bundle(self.bundle("operator", "operator"))
        address = Address.parse(self.addresses[name])
        with open_channel(address, bundle, AGGREGATOR.host) as channel, suppress(grpc.RpcError):
            return trouble_of(channel, 2)
        return "It gives no answer."

    def wait_for_nodes(self, **counts):
        """Until every aggregator can reach so many nodes of each party."""

        def is_reached(client):
            assert not (ended := [each.last_error for each in self.running.values() if each.has_ended]), ended
            return nodes_seen_by(client) == counts

        for name in self.addresses:
            with self.client_of(name) as client:
                eventually(partial(is_reached, client))


def nodes_seen_by(client):
    with suppress(WocbotsError):
        return {
            member.name: sum(node.state != "away" for node in member.nodes)
            for member in client.status().members
        }
    return {}
