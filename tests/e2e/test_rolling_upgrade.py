"""Two aggregator processes on PostgreSQL: one drains on SIGTERM, and starts again without taking a call too soon."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest

from tests.cluster import eventually, free_address
from tests.processes.forwarders import Forwarder
from tests.processes.replicated import ReplicatedCluster
from tests.samples import loans
from wocbots.access import AGGREGATOR
from wocbots.errors import UnavailableError
from wocbots.rpc.address import Address
from wocbots.rpc.channels import open_channel
from wocbots.rpc.security.tls import load_bundle
from wocbots.rpc.server import GRACE_SECONDS
from wocbots.v1.aggregator_pb2 import PredictRequest, StatusRequest
from wocbots.v1.aggregator_pb2_grpc import AggregatorServiceStub

EVERYONE = loans(700)
PAST, NEW = EVERYONE[:600], EVERYONE[600:].dropna()
FIRST, SECOND = "aggregator-1", "aggregator-2"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, postgres):
    """The node reaches the first aggregator through `link`."""
    cluster = ReplicatedCluster(tmp_path_factory.mktemp("rolling"), postgres.url())
    with closing(Forwarder(cluster.addresses[FIRST])) as cluster.link, cluster:
        cluster.health = f"http://{(http := free_address())}/v1/health"
        cluster.serve_replica(FIRST, "--patience=30", f"--http={http}")
        cluster.serve_replica(SECOND)
        EVERYONE[["id", "score"]].to_csv(cluster.file_of("bank"), index=False)
        cluster.serve_node(
            "bank-1", join=[cluster.link.address, cluster.addresses[SECOND]], state=cluster.folder / "bank"
        )
        cluster.wait_for_nodes(bank=1)
        with cluster.client() as client:  # which starts it at one, and watches it at both in turn
            client.train(PAST, target="default", id_column="id")
        yield cluster


def test_a_call_under_way_outlives_sigterm_and_a_new_start_waits_for_the_nodes(cluster):
    bundle = load_bundle(cluster.bundle("operator", "operator"))
    channel = open_channel(Address.parse(cluster.addresses[FIRST]), bundle, AGGREGATOR.host)
    with channel, cluster.client_of(FIRST) as first, cluster.client() as either:
        stub, request = AggregatorServiceStub(channel), PredictRequest(rows=[{"id": NEW["id"].iloc[1]}])
        first.predict(NEW[:1])
        stub.Status(StatusRequest())  # which connects, so that the next two calls arrive in order
        cluster.link.flowing.clear()
        under_way = stub.Predict.future(request, timeout=120)
        assert stub.Status(StatusRequest()).verdicts == 1  # so the first has arrived, and waits for the node
        cluster.running[FIRST].process.terminate()
        eventually(lambda: cluster.trouble_of(FIRST) == "It gives no answer.")
        assert [either.predict(NEW[:1])["absent"].item() for _ in range(2)] == ["", ""]
        time.sleep(GRACE_SECONDS)
        cluster.link.flowing.set()
        (verdict,) = under_way.result().verdicts
        assert verdict.prediction and not verdict.absent and cluster.running[FIRST].process.wait(60) == 0

        cluster.link.refusing = True
        cluster.restart(FIRST).wait_for("serving HTTP API")
        assert 'waits for the nodes of "bank"' in cluster.trouble_of(FIRST)
        assert httpx.get(cluster.health).status_code == 503
        with (
            cluster.client_of(FIRST, timeout=1) as hasty,
            pytest.raises(UnavailableError, match="is starting"),
        ):
            hasty.predict(NEW[:1])
        cluster.link.refusing = False
        assert first.predict(NEW[:1])["absent"].item() == ""
        assert (cluster.trouble_of(FIRST), httpx.get(cluster.health).status_code) == ("", 200)
        assert either.status().verdicts == 5


def test_while_the_database_is_down_status_names_the_cause_and_a_call_waits(cluster, postgres):
    with cluster.client() as client, ThreadPoolExecutor(1) as pool:
        before = client.status().verdicts
        postgres.stop()
        try:
            eventually(lambda: all(postgres.address in cluster.trouble_of(each) for each in (FIRST, SECOND)))
            waiting = pool.submit(client.predict, NEW[:1])
            assert postgres.address in client.status().notes[0]
        finally:
            postgres.start()
        assert waiting.result()["decision"].item() == before + 1
