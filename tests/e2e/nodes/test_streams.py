"""Nodes that only dial out: what stands between them and the aggregator, and nodes that misuse their streams."""

import json
import shutil
import subprocess
from base64 import b64encode
from contextlib import closing
from urllib.parse import quote

import grpc
import numpy as np
import pandas as pd
import pytest

from tests.cluster import Cluster, eventually
from tests.processes.forwarders import ConnectProxy, Forwarder
from tests.processes.scripted_node import ScriptedNode, frame
from tests.samples import loans
from wocbots.calls.node import PROTOCOL
from wocbots.rpc.messages.fields import pack
from wocbots.v1 import agent_pb2, aggregator_pb2, aggregator_pb2_grpc

EVERYONE = loans(900)
TRAINING_ROWS, NEW = EVERYONE[:600], EVERYONE[600:].dropna()
PASSWORD = "zq7-p/ss:w@rd"
LOGIN = f"bank:{PASSWORD}"
DEBUG = "--log-level=debug"


def proxy_flag(proxy, password=PASSWORD, host="127.0.0.1"):
    return f"--proxy=http://bank:{quote(password, safe='')}@{host}:{proxy.port}"


@pytest.fixture(scope="module", autouse=True)
def cut_off(tmp_path_factory):
    """A party under TLS, whose proxy goes silent. It takes 15 s to notice, for which the other tests run."""
    with (
        Cluster(tmp_path_factory.mktemp("cut")) as cluster,
        closing(ConnectProxy(cluster.address, LOGIN)) as proxy,
    ):
        EVERYONE[["id", "age"]].to_csv(cluster.file_of("bank"), index=False)
        cluster.serve_aggregator()
        cluster.serve_party("bank", proxy_flag(proxy), DEBUG).wait_for("joined")
        proxy.forget()
        yield cluster


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """agent-01 dials through a proxy, and agent-02, which also listens, through a load balancer."""
    with (
        Cluster(tmp_path_factory.mktemp("streams"), tls=False) as cluster,
        closing(ConnectProxy(cluster.address, LOGIN)) as cluster.proxy,
        closing(Forwarder(cluster.address, idle_seconds=4)) as cluster.balancer,
        closing(ScriptedNode(cluster.address, "odd", EVERYONE.set_index("id")["score"])) as cluster.odd,
        pytest.MonkeyPatch.context() as patch,
    ):
        cluster.fit(TRAINING_ROWS, "--agent=age,job", "--agent=income,spend", "--epochs=3")
        cluster.serve_aggregator("--patience=1.5", "--in-house=odd", DEBUG)
        patch.setenv("no_proxy", "127.0.0.1")  # which is meant for the web, and must not overrule --proxy
        cluster.serve_agent("agent-01", proxy_flag(cluster.proxy), DEBUG)
        cluster.serve_agent("agent-02", f"--join={cluster.balancer.address}", "--listen=127.0.0.1:0", DEBUG)
        cluster.wait_for("agent-01", "agent-02", "odd")
        with cluster.client() as cluster.asker:
            cluster.asker.train(TRAINING_ROWS, target="default", id_column="id")
            cluster.whole = cluster.asker.predict(NEW)
            yield cluster


@pytest.fixture
def cluster(served):
    """Afterwards everyone must be back, with the verdicts that they gave before."""
    yield served
    served.odd.behave()
    served.wait_for("agent-01", "agent-02", "odd")
    assert served.asker.predict(NEW)["probability"].equals(served.whole["probability"])


def test_a_node_has_a_listening_socket_only_with_listen(cluster):
    assert set(cluster.whole["absent"]) == {""}
    assert cluster.ports_of("agent-01") == []
    assert [f"127.0.0.1:{port}" for port in cluster.ports_of("agent-02")] == [
        cluster.running["agent-02"].address
    ]


@pytest.mark.skipif(not shutil.which("grpcurl"), reason="grpcurl is not on PATH")
def test_the_four_calls_answer_grpcurl_at_a_nodes_port(cluster):
    def call(method, **request):
        data = json.dumps({"agent": "agent-02", **request})
        place = cluster.running["agent-02"].address, f"wocbots.v1.AgentService/{method}"
        return json.loads(subprocess.check_output(["grpcurl", "-plaintext", "-d", data, *place]))

    def text(values, dtype="<f4"):
        return b64encode(pack(values, dtype)).decode()

    row, version = NEW.iloc[0], cluster.states()["agent-02"].version
    columns = [{"name": name, "numbers": text([row[name]], "<f8")} for name in ("income", "spend")]
    assert call("ShouldInteract", records={"agent-01": {}, "agent-02": {}}) == {}
    assert call("Truth", round="mine", version=version, rows=1, table={"columns": columns})["opinion"]
    assert call("UpdatePrediction", round="mine", stage=1, heard=text(np.zeros(3)))["opinion"]
    assert call("UpdateTrust", standing={"records": {"agent-02": {"trust": 0.125}}}) == {}
    eventually(lambda: 0.125 in [each["trust"] for each in cluster.entries("agent-02", "trust changed")])


def test_outcomes_reach_a_node_as_update_trust(cluster):
    cluster.asker.report_outcomes(NEW)
    cluster.whole = cluster.asker.predict(NEW)
    (told,) = eventually(lambda: cluster.entries("agent-01", "trust changed"))
    assert told["trust"] == cluster.states()["agent-01"].record.trust


def test_a_stream_through_a_proxy_comes_back_after_a_reset(cluster):
    (before,) = cluster.proxy.pipes
    cluster.proxy.reset()
    eventually(lambda: [pipe for pipe in cluster.proxy.pipes if pipe is not before])


def test_a_proxys_password_is_in_no_log_even_when_it_is_wrong(cluster):
    turned_away = cluster.serve_agent("agent-01", proxy_flag(cluster.proxy, "zq7-wrong"), DEBUG)
    assert "407" in turned_away.wait_for("not joined")["reason"]
    cluster.kill("agent-01")
    logs = json.dumps(cluster.logs)
    assert "zq7" not in logs and b64encode(b"bank:zq7-").decode() not in logs


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("http://bank:zq7@0.0.0.0:{port}", "Plain text is allowed only on loopback, and 0.0.0.0"),
        ("https://bank:zq7@127.0.0.1:{port}", "Write a proxy as http://HOST:PORT"),
        ("http://bank:zq7@127.0.0.1", "Write a proxy as http://HOST:PORT"),
    ],
)
def test_a_wrong_proxy_is_refused_before_any_connection(served, wocbots, url, message):
    """0.0.0.0 doesn't count as loopback, yet a connection to it would reach this test's own proxy."""
    with closing(ConnectProxy(served.address, LOGIN)) as proxy:
        flags = (
            f"--crowd={served.crowd}",
            f"--join={served.address}",
            f"--proxy={url.format(port=proxy.port)}",
        )
        error = wocbots("serve", "agent", *flags).error
    assert message in error and "zq7" not in error and proxy.accepted == 0


def opinions(count):
    return agent_pb2.TruthResponse(opinion=pack(np.zeros(count))).SerializeToString()


def assert_only_odd_is_absent(cluster, rows, reason):
    verdicts = cluster.asker.predict(rows)
    (absent,) = set(verdicts["absent"])
    assert absent.startswith(f"odd ({reason}") and "agent-0" not in absent
    assert verdicts["probability"].equals(cluster.asker.predict(rows, without=["odd"])["probability"])


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (lambda call, answer: [frame(call, answer, times=2)], "it answered a call twice"),
        (
            lambda call, answer: [frame(call + 1000, answer)],
            "it answered a call twice, or one that was never",
        ),
        (lambda call, answer: [frame(call, b"\xff\xff")], "malformed answer"),
        (lambda call, answer: [b"\xff\xff"], "malformed answer"),
        (lambda call, answer: [frame(0, b"\xff\xff")], "connection lost"),
        (
            lambda call, answer: [frame(call, opinions(2))],
            "malformed answer: Its opinion has 8 bytes where 12",
        ),
        (lambda call, answer: [frame(call, b"out of \xff", status=99)], "out of"),
    ],
    ids=["twice", "unasked", "garbage", "garbled frame", "garbled heartbeat", "too few", "unknown status"],
)
def test_a_node_that_answers_badly_is_absent_by_name_and_rejoins(cluster, script, reason):
    cluster.odd.scripts["Truth"] = script
    assert_only_odd_is_absent(cluster, NEW[:3], reason)
    assert not cluster.entries("aggregator", "call failed")


def test_a_node_that_answers_late_is_absent_and_its_answer_is_not_taken_for_a_later_call(cluster):
    released = cluster.odd.hold("Truth")
    assert_only_odd_is_absent(cluster, NEW[:3], "no answer in time")
    released.set()


def test_a_node_that_stops_reading_is_absent_and_holds_up_no_one(cluster):
    """Its ids alone are megabytes, so the aggregator's writes to it block."""
    cluster.odd.reading.clear()
    long_ids = pd.concat([NEW] * (18_000 // len(NEW))).assign(id=lambda rows: rows["id"] + "x" * 240)
    assert_only_odd_is_absent(cluster, long_ids, "no answer in time")
    eventually(lambda: "its node doesn't read its stream" in cluster.states()["odd"].notes)
    assert_only_odd_is_absent(cluster, NEW[:3], "its node doesn't read its stream")


@pytest.mark.parametrize(("protocol", "older"), [(0, "this node"), (PROTOCOL + 1, "the aggregator")])
def test_a_node_of_another_release_is_told_which_side_to_upgrade(cluster, protocol, older):
    offers = [{"agent": {"name": "old", "party": "old", "columns": ["x"]}}]
    address = cluster.running["agent-02"].address
    with grpc.insecure_channel(cluster.address) as channel, pytest.raises(grpc.RpcError) as refusal:
        aggregator_pb2_grpc.AggregatorServiceStub(channel).Join(
            aggregator_pb2.JoinRequest(node="old", address=address, offers=offers, protocol=protocol)
        )
    assert refusal.value.code() == grpc.StatusCode.FAILED_PRECONDITION
    assert refusal.value.details().endswith(f"Upgrade wocbots on {older}.")


def test_a_load_balancer_that_drops_idle_connections_finds_the_stream_never_idle(cluster):
    """A channel that makes no calls shows that the balancer does drop what is idle."""
    (stream,) = cluster.balancer.pipes
    with grpc.insecure_channel(cluster.balancer.address) as idle:
        grpc.channel_ready_future(idle).result()
        (other,) = [pipe for pipe in cluster.balancer.pipes if pipe is not stream]
        eventually(lambda: other.closed)
    assert not stream.closed and len(cluster.entries("agent-02", "joined")) == 1


def test_a_node_whose_connection_goes_silent_without_closing_dials_again(cut_off):
    eventually(lambda: len(cut_off.entries("bank", "joined")) == 2)
    assert "has fallen silent" in cut_off.entries("bank", "not joined")[-1]["reason"]
    cut_off.wait_for("bank")
