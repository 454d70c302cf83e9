"""Renewing and revoking certificates in a running crowd, whose first bundles are as 0.1.0 made them."""

import asyncio
import json
import shutil
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from queue import SimpleQueue
from threading import Event

import grpc
import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.cluster import Cluster, eventually
from tests.processes.old_bundles import old_authority, old_bundle
from tests.samples import loans
from wocbots import AsyncClient
from wocbots.access import AGGREGATOR, Identity
from wocbots.errors import DeniedError, InputError
from wocbots.launch.certificate_requests import make_request
from wocbots.launch.certificates import sign
from wocbots.rpc.address import Address
from wocbots.rpc.channels import open_channel
from wocbots.rpc.security.tls import load_bundle
from wocbots.v1 import aggregator_pb2, aggregator_pb2_grpc

FRAME = loans(300)
ASKED = FRAME.dropna(subset="noise")[["id"]][:3]
ROLES = {"aggregator": "service", "bank": "party", "operator": "operator"}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("renewal")
    old_authority(folder / "certs")
    for name, role in ROLES.items():
        old_bundle(folder / "certs", name, role).rename(folder / "certs" / f"{name}-{role}")
    with Cluster(folder) as cluster, cluster.client() as client:
        FRAME[["id", "noise"]].dropna().to_csv(cluster.file_of("bank"), index=False)
        cluster.serve_party("bank", "--probability=noise", "--metrics=127.0.0.1:0")
        cluster.serve_aggregator("--metrics=127.0.0.1:0")
        cluster.wait_for("bank")
        client.train(FRAME, target="default", id_column="id")
        yield cluster


def renew(cluster, name, role, days=100, new_key=False):
    """Gives the serial number of the certificate that was there."""
    folder, made = cluster.bundle(name, role), cluster.folder / "new" / name
    old, expires = load_bundle(folder).identity.serial, datetime.now(UTC) + timedelta(days)
    request = make_request(name, made if new_key else folder)
    sign(cluster.folder / "certs", request, Identity(name, role), made, expires, replace=new_key)
    shutil.copytree(made, folder, dirs_exist_ok=True)
    shutil.rmtree(made)
    return old


def days_in_status(client):
    return {each.name: round(each.days_left) for each in client.status().certificates}


def days_in_metrics(cluster, service):
    address = cluster.running[service].wait_for("serving metrics")["address"]
    families = text_string_to_metric_families(httpx.get(f"http://{address}/metrics", trust_env=False).text)
    (gauge,) = (each for each in families if each.name == "wocbots_certificate_days_left")
    return {each.labels["name"]: round(each.value) for each in gauge.samples}


def test_everyone_is_renewed_and_the_old_certificates_revoked_with_no_verdict_disturbed(cluster):
    def keep_asking():
        answers = []
        while not done.is_set():
            answers.append(client.predict(ASKED))
        return answers

    done = Event()
    with cluster.client() as client, ThreadPoolExecutor() as pool:
        before = client.predict(ASKED)["probability"]
        assert days_in_status(client) == dict.fromkeys(ROLES, 10)
        assert days_in_metrics(cluster, "aggregator") == {"aggregator": 10, "bank": 10}
        asking = pool.submit(keep_asking)
        try:
            old = [renew(cluster, name, role, new_key=name == "bank") for name, role in ROLES.items()]
            eventually(lambda: days_in_status(client) == dict.fromkeys(ROLES, 100))
            for serial in old:
                client.revoke(serial)
            count = client.count_decisions()
            eventually(lambda: asking.done() or client.count_decisions() > count + 300)
        finally:
            done.set()
        assert all(each["probability"].equals(before) for each in asking.result())
    assert before.notna().all()
    assert days_in_metrics(cluster, "aggregator") == {"aggregator": 100, "bank": 100}
    assert days_in_metrics(cluster, "bank") == {"bank": 100}
    assert len(cluster.entries("bank", "joined")) == 1


def test_a_server_shows_its_renewed_certificate_to_the_next_caller(cluster):
    renew(cluster, "aggregator", "service", days=200)
    served = certificate_served(cluster)
    assert (
        served["serialNumber"].zfill(40)
        == load_bundle(cluster.bundle("aggregator", "service")).identity.serial
    )


def certificate_served(cluster):
    """As a strict verifier sees it."""
    own, address = cluster.bundle("web", "client"), Address.parse(cluster.address)
    context = ssl.create_default_context(cafile=own / "ca.pem")
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    context.load_cert_chain(own / "cert.pem", own / "key.pem")
    context.set_alpn_protocols(["h2"])
    with (
        socket.create_connection((address.host, address.port)) as plain,
        context.wrap_socket(plain, server_hostname=AGGREGATOR.host) as secured,
    ):
        return secured.getpeercert()


def test_an_async_client_takes_its_renewed_certificate(cluster):
    async def ask_twice():
        async with AsyncClient(cluster.address, certs=cluster.bundle("app", "client")) as client:
            first = await client.predict(ASKED)
            operator.revoke(renew(cluster, "app", "client"))
            return first, await client.predict(ASKED)

    with cluster.client() as operator:
        first, second = asyncio.run(ask_twice())
    assert first["probability"].equals(second["probability"])


def test_status_gives_a_client_only_its_own_days_and_the_aggregators(cluster, wocbots):
    asked = "status", f"grpc://{cluster.address}", *cluster.certs("web", "client")
    assert [each["name"] for each in json.loads(wocbots(*asked, "--json").out)["certificates"]] == [
        "aggregator",
        "web",
    ]
    printed, serial = wocbots(*asked).out, load_bundle(cluster.bundle("web", "client")).identity.serial
    assert serial in printed and "web. `wocbots certs request`" in printed
    assert serial in wocbots("certs", "list", f"--dir={cluster.folder / 'certs'}").out


def test_an_open_stream_ends_once_its_certificate_is_revoked(cluster):
    bundle, requests = load_bundle(cluster.bundle("streamer", "client")), SimpleQueue()
    request = aggregator_pb2.PredictStreamRequest(batch={"rows": len(ASKED), "ids": ASKED["id"]})
    with (
        open_channel(Address.parse(cluster.address), bundle, AGGREGATOR.host) as channel,
        cluster.client() as operator,
    ):
        answers = aggregator_pb2_grpc.AggregatorServiceStub(channel).PredictStream(iter(requests.get, None))
        requests.put(request)
        next(answers)
        operator.revoke(bundle.identity.serial)
        requests.put(request)
        with pytest.raises(grpc.RpcError, match="is revoked"):
            next(answers)
        requests.put(None)


def test_a_certificate_that_expires_is_refused_on_its_open_connection(cluster):
    def is_refused():
        try:
            client.status()
        except DeniedError as error:
            return "expired on" in str(error)

    with cluster.client("brief", "client") as client:
        renew(cluster, "brief", "client", days=5 / 86_400)
        eventually(is_refused)
        sign_again = (
            Identity("brief", "client"),
            cluster.bundle("brief", "client"),
            datetime.max.replace(tzinfo=UTC),
        )
        sign(cluster.folder / "certs", make_request("brief", sign_again[1]), *sign_again)
        assert client.status().members


def test_an_operator_cannot_revoke_the_certificate_that_it_calls_with(cluster):
    with cluster.client() as client, pytest.raises(InputError, match="you are calling with"):
        client.revoke(load_bundle(cluster.bundle("operator", "operator")).identity.serial)


def test_a_revoked_party_is_absent_at_once_and_returns_under_its_name_with_a_new_key(cluster, wocbots):
    stolen = shutil.copytree(cluster.bundle("bank", "party"), cluster.folder / "stolen")
    serial = load_bundle(stolen).identity.serial
    revoke = (
        "certs",
        "revoke",
        f"grpc://{cluster.address}",
        serial.lower(),
        *cluster.certs("operator", "operator"),
    )
    with cluster.client() as client:
        before = client.predict(ASKED)["probability"]
        assert serial in wocbots(*revoke).out
        assert client.predict(ASKED)["absent"].str.contains("its certificate is revoked").all()
        assert cluster.running["bank"].process.wait(60) != 0
        renew(cluster, "bank", "party", new_key=True)
        cluster.restart("aggregator")
        cluster.restart("bank")
        cluster.wait_for("bank")
        assert (
            client.predict(ASKED)["probability"].equals(before) and client.shut_out("nobody", lift=True) == []
        )
    with open_channel(Address.parse(cluster.address), load_bundle(stolen), AGGREGATOR.host) as channel:
        leave = aggregator_pb2_grpc.AggregatorServiceStub(channel).Leave
        with pytest.raises(grpc.RpcError, match="is revoked"):
            leave(aggregator_pb2.LeaveRequest())
        assert serial not in wocbots(*revoke, "--lift").out
        leave(aggregator_pb2.LeaveRequest())
