"""A chaos run with replicas: two aggregators and two nodes a party, under mutual TLS, with all state in PostgreSQL.

A node's links are those to both aggregators. An aggregator's are the one from its clients and the one to the database.
"""

import os
import time
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from math import inf
from unittest.mock import patch

from tests.chaos.checks import GRACE_SECONDS
from tests.chaos.faults import REPLICATED_PARTIES
from tests.chaos.run import EVERYONE, NEW, TRAINING_ROWS, carry_out, logged_errors, record_of
from tests.chaos.traffic import Traffic
from tests.cluster import NO_NOISE, eventually
from tests.postgres import PASSWORD, running_postgres
from tests.processes.forwarders import Forwarder
from tests.processes.replicated import ReplicatedCluster, nodes_seen_by
from tests.samples import COLUMN_SETS
from wocbots import Client

GRACE = 2 * GRACE_SECONDS  # since a node can't rejoin an aggregator that is itself restarting
ALL_NODES = dict.fromkeys(REPLICATED_PARTIES, 2)
LOGGED_IN_AN_OUTAGE = (
    "decisions can't be stored",
    "state can't be used",
    "Error: Can't connect to postgresql://",
    "Error: Lost the connection to postgresql://",
)


def replicated_run(folder, faults, seed, on_recovery=lambda fault: None):
    with _trained_cluster(folder) as cluster, ExitStack() as stack:
        fronts = [cluster.links[name][0].address for name in cluster.addresses]
        client = stack.enter_context(Client(fronts, certs=cluster.bundle("operator", "operator")))
        client.describe()  # only aggregators that have answered once are waited for
        observers = [stack.enter_context(cluster.client_of(name, timeout=1)) for name in cluster.addresses]
        traffic = Traffic(client, NEW, seed)
        with traffic.flowing():
            carry_out(faults, cluster, partial(_recovery, cluster, observers), on_recovery)
        for name in cluster.addresses:
            cluster.kill(name)
        cluster.postgres.stop("immediate")
        cluster.postgres.start()
        cluster.restart("aggregator-1")
        errors = logged_errors(cluster, LOGGED_IN_AN_OUTAGE)
        eventually(lambda: nodes_seen_by(observers[0]) == ALL_NODES)
        return replace(record_of(faults, traffic, client, REPLICATED_PARTIES, errors), grace=GRACE)


@contextmanager
def _trained_cluster(folder):
    with ExitStack() as stack:

        def link(address):
            return stack.enter_context(closing(Forwarder(address)))

        stack.enter_context(patch.dict(os.environ, PGPASSWORD=PASSWORD))
        postgres = stack.enter_context(running_postgres())
        cluster = ReplicatedCluster(folder, postgres.url())
        cluster.postgres = postgres
        cluster.links = {name: [link(own), link(postgres.address)] for name, own in cluster.addresses.items()}
        nodes = [f"{party}-{number}" for party in REPLICATED_PARTIES for number in (1, 2)]
        cluster.links |= {name: list(map(link, cluster.addresses.values())) for name in nodes}
        stack.enter_context(cluster)  # last, so that its processes stop while their links still work
        for name in cluster.addresses:
            database = postgres.url().replace(postgres.address, cluster.links[name][1].address)
            cluster.serve_replica(name, database=database)
        for party, columns in zip(REPLICATED_PARTIES, COLUMN_SETS, strict=False):
            EVERYONE[["id", *columns]].to_csv(cluster.file_of(party), index=False)
        for name in nodes:
            cluster.serve_node(name, join=[each.address for each in cluster.links[name]])
        cluster.wait_for_nodes(**ALL_NODES)
        with cluster.client() as client:
            client.train(TRAINING_ROWS, target="default", id_column="id", epsilon=NO_NOISE)
        yield cluster


def _recovery(cluster, observers, fault):
    """An aggregator is back once it is healthy, as a scheduler would judge. A node is back once both can reach it."""
    if fault.group in REPLICATED_PARTIES:
        checks = [lambda each=each: nodes_seen_by(each).get(fault.group) == 2 for each in observers]
    else:
        names = [fault.service] if fault.group == "aggregator" else cluster.addresses
        checks = [lambda name=name: not cluster.trouble_of(name) for name in names]
    while time.monotonic() < fault.lifted + GRACE:
        if not (checks := [check for check in checks if not check()]):
            return time.monotonic()
        if fault.kind in ("kill", "stop") and _found_no_database(cluster.running[fault.service]):
            cluster.forget(cluster.running[fault.service])
            cluster.restart(fault.service)  # as a scheduler would
            fault.lifted = time.monotonic()
        time.sleep(0.25)
    return inf


def _found_no_database(process):
    """A service that starts while its database is down says so, and ends."""
    return process.has_ended and f"Error: {process.last_error}".startswith(LOGGED_IN_AN_OUTAGE)
