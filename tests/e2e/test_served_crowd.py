"""A crowd file served by the arena, the aggregator and a process for each agent."""

import json
import re
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.request import urlopen

import grpc
import numpy as np
import pandas as pd
import psutil
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from pytest import approx

from tests.cluster import Cluster, eventually
from tests.processes.forking import forked_services
from tests.samples import COLUMN_SETS, features, loans
from wocbots import CrowdClassifier
from wocbots.casting import Role
from wocbots.client.local import LocalCrowd
from wocbots.rpc.messages.fields import pack
from wocbots.v1 import (
    agent_pb2,
    agent_pb2_grpc,
    aggregator_pb2,
    aggregator_pb2_grpc,
)

ROOT = Path(__file__).parents[2]
NEW = loans(300, 1)
AGENTS = [f"agent-0{number}" for number in range(1, 6)]
Code = grpc.StatusCode


@pytest.fixture(scope="module", params=["deliberate", "paper"])
def served(request, tmp_path_factory):
    """The fifth agent is choosy and, where that costs it nothing, deceives."""
    odd = {"interaction": "selective:0", "movement": "hug-the-wall"} | {"paper": {"truth": "deceiving"}}.get(
        request.param, {}
    )
    training = loans()
    with Cluster(tmp_path_factory.mktemp("served"), tls=False) as cluster:
        crowd = CrowdClassifier(
            [*COLUMN_SETS, Role(["score", "income"], traits=odd)], request.param, 0, epochs=15
        )
        crowd.fit(features(training), training["default"]).save(cluster.crowd)
        cluster.serve_arena()
        cluster.serve_aggregator(f"--arena={cluster.arena}", "--most-requests=8")
        for name in AGENTS:
            with forked_services(name != "agent-01"):  # of which a test asks what it has loaded
                cluster.serve_agent(name, "--metrics=127.0.0.1:0", "--listen=127.0.0.1:0")
        cluster.wait_for(*AGENTS)
        cluster.rules = request.param
        yield cluster


def assert_same(served, frame, **options):
    with served.client() as client:
        remote, local = client.predict(frame, **options), LocalCrowd(served.crowd).predict(frame, **options)
    pd.testing.assert_frame_equal(remote.drop(columns=["decision", "release"]), local, atol=1e-6, rtol=0)
    return remote


def test_grpc_and_in_process_agree(served):
    assert assert_same(served, NEW)["probability"].nunique() > 5
    assert (
        assert_same(served, NEW, without=["income"])["absent"]
        .str.contains("agent-05 \\(left out on request")
        .all()
    )
    walks = {entry["validated_by"] for entry in served.logs["aggregator"] if entry["event"] == "walked"}
    assert walks == ({"arena"} if served.rules == "paper" else set())


def test_they_still_agree_after_outcomes_have_changed_the_trust(served):
    before = assert_same(served, NEW, id_column="id")
    with served.client() as client:
        assert client.report_outcomes(NEW, id_column="id").new == 300
        assert (client.roster()["outcomes"] > 250).all()
        assert client.explain(NEW["id"][7]).probability == before["probability"][7]
        assert client.explain(NEW[:1]).changes == LocalCrowd(served.crowd).explain(NEW[:1]).changes
    assert not np.allclose(assert_same(served, NEW)["probability"], before["probability"])


def test_a_row_gets_the_same_verdict_alone_shuffled_or_in_any_batch(served):
    with served.client() as client, ThreadPoolExecutor(6) as pool:
        whole = client.predict(NEW)["probability"]
        parts = [NEW.sample(frac=1, random_state=0), NEW[100:137], *(NEW[row : row + 1] for row in range(10))]
        for part in pool.map(client.predict, parts):
            assert part["probability"].to_numpy() == approx(
                whole[part.index].to_numpy(), abs=1e-6, nan_ok=True
            )


def test_a_table_far_past_the_message_limit_goes_through(served):
    big = pd.concat([NEW] * 700, ignore_index=True)
    assert features(big).size * 8 > 3 * 4 * 2**20
    with served.client() as client:
        once = client.predict(NEW)["probability"]
        assert np.allclose(
            client.predict(big)["probability"], np.tile(once, 700), atol=1e-6, rtol=0, equal_nan=True
        )


def test_outcomes_past_the_limit_of_one_request_are_sent_in_parts(served):
    unknown = pd.DataFrame({"id": [f"x{number}" for number in range(100_001)], "default": "yes"})
    with served.client() as client:
        assert len(client.report_outcomes(unknown, id_column="id").unknown) == 100_001


def test_the_agents_served_the_four_calls(served):
    def calls():
        pages = (
            urlopen(f"http://{served.running[name].wait_for('serving metrics')['address']}").read()
            for name in AGENTS
        )
        found = re.findall(
            r'wocbots_calls_total\{method="(\w+)",status="OK"\} (\S+)', b"".join(pages).decode()
        )
        return pd.DataFrame(found).astype({1: float}).groupby(0)[1].sum()

    with served.client() as client:
        client.predict(NEW)
        before = calls()
        story = client.explain(NEW.dropna()[:1])
    made, meetings = calls() - before, sum(bool(change.partner) for change in story.changes) / 2
    assert not made.get("CloseRound") and before["UpdateTrust"] >= len(AGENTS)
    if served.rules == "paper":
        assert (
            made["Invite"] >= made["ShowStance"] == made["HearStance"] == made["TradeTrust"] == meetings > 0
        )
    else:
        assert made[made > 0].to_dict() == {"Truth": len(AGENTS), "UpdatePrediction": 2 * len(AGENTS)}


def test_an_agent_that_only_serves_loads_neither_torch_nor_scikit_learn_nor_pandas(served):
    assert_same(served, NEW)
    loaded = " ".join(
        each.path for each in psutil.Process(served.running["agent-01"].process.pid).memory_maps()
    )
    assert "/numpy/" in loaded and not re.search("/(torch|sklearn|pandas)/", loaded)


def test_every_service_answers_health_checks(served):
    for name, service in (("arena", "Arena"), ("aggregator", "Aggregator"), ("agent-01", "Agent")):
        with grpc.insecure_channel(served.running[name].address) as channel:
            answer = health_pb2_grpc.HealthStub(channel).Check(
                health_pb2.HealthCheckRequest(service=f"wocbots.v1.{service}Service")
            )
        assert answer.status == answer.SERVING


@pytest.mark.skipif(not shutil.which("grpcurl"), reason="grpcurl is not on PATH")
def test_grpcurl_gets_a_prediction_by_reflection(served):
    row = {"age": 31, "job": "clerk", "income": 0.4, "joined": "2022-03-01", "spend": 1.2, "visits": None}
    body = json.dumps({"rows": [row | {"score": -0.3, "noise": 0.5}]})
    command = "grpcurl", "-plaintext", "-d", body, served.address, "wocbots.v1.AggregatorService/Predict"
    (verdict,) = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["verdicts"]
    expected = LocalCrowd(served.crowd).predict(pd.DataFrame(json.loads(command[3])["rows"])).iloc[0]
    assert (verdict["prediction"], verdict["probability"]) == (
        expected["prediction"],
        approx(expected["probability"]),
    )
    for name, service in (("arena", "Arena"), ("agent-01", "Agent")):
        assert f"wocbots.v1.{service}Service" in subprocess.getoutput(
            f"grpcurl -plaintext {served.running[name].address} list"
        )


def status_of(call, request):
    with pytest.raises(grpc.RpcError) as failure:
        list(call(request))
    return failure.value.code(), failure.value.details()


def test_a_malformed_request_gets_the_fitting_status_and_the_aggregator_carries_on(served):
    stub = aggregator_pb2_grpc.AggregatorServiceStub(grpc.insecure_channel(served.address))
    row = NEW.dropna().iloc[0].to_dict() | {"age": 30}

    def stream(**batch):
        return status_of(stub.PredictStream, iter([aggregator_pb2.PredictStreamRequest(batch=batch)]))

    def predict(*rows):
        return status_of(stub.Predict, aggregator_pb2.PredictRequest(rows=rows))

    for (code, details), expected in [
        (
            stream(rows=2, table={"columns": [{"name": "age", "numbers": pack([1], "<f8")}]}),
            "8 bytes where 16",
        ),
        (stream(rows=1, table={"columns": [{"name": "age", "numbers": pack([np.inf], "<f8")}]}), "infinity"),
        (
            stream(rows=1, table={"columns": [{"name": "job", "texts": {"codes": pack([3], "<i4")}}]}),
            "not a place",
        ),
        (
            stream(rows=1, table={"columns": [{"name": "ages", "numbers": pack([1], "<f8")}]}),
            'Did you mean "ages"',
        ),
        (stream(rows=2, ids=["a"]), "an id for each"),
        (predict(), "no rows"),
        (predict(row | {"age": "old"}), "not a number"),
        (predict(row | {"age": [1]}), "holds a list"),
        (predict(row, {"age": 1}), "Write null"),
        (
            status_of(stub.ReportOutcomes, aggregator_pb2.ReportOutcomesRequest(ids=["a"])),
            "1 ids and 0 outcomes",
        ),
    ]:
        assert (code, expected in details) == (Code.INVALID_ARGUMENT, True), details
    assert stream(rows=100_001)[0] == Code.RESOURCE_EXHAUSTED
    assert status_of(stub.Explain, aggregator_pb2.ExplainRequest(stored_id="nobody"))[0] == Code.NOT_FOUND
    assert_same(served, NEW)


def test_a_meeting_refuses_malformed_calls_and_counts_a_retry_once(served):
    """The test is the aggregator of a round of its own, and agent-02 within it."""
    stub = agent_pb2_grpc.AgentServiceStub(grpc.insecure_channel(served.running["agent-03"].address))
    assert_same(served, NEW)
    status = LocalCrowd(served.crowd).status()
    appointment = agent_pb2.Appointment(round="mine", guest="agent-03", meeting=0)
    assert (
        status_of(stub.ShowStance, agent_pb2.ShowStanceRequest(appointment=appointment))[0] == Code.NOT_FOUND
    )
    opening = agent_pb2.OpenRoundRequest(
        round="mine",
        agent="agent-03",
        version=status.members[2].version,
        standing={"records": {"agent-02": {}, "agent-03": {}}, "confidence_weights": {"recall": 1}},
        rows=1,
    )
    assert status_of(stub.OpenRound, opening)[0] == Code.INVALID_ARGUMENT
    for name in ("spend", "visits"):
        opening.table.columns.add(name=name, numbers=pack([1], "<f8"))
    opening.engagements.add(meeting=0, partner="agent-02")
    stub.OpenRound(opening)
    deliberation = agent_pb2.DeliberateRequest(round="mine", agent="agent-03", patience=np.nan)
    assert status_of(stub.Deliberate, deliberation)[0] == Code.INVALID_ARGUMENT
    deliberation.patience = 30
    vote = stub.Deliberate.future(deliberation)

    def update(belief=(-0.9,), trust=(1,)):
        stance = {"belief": pack(belief), "trust": pack(trust, "<f8")}
        return agent_pb2.HearStanceRequest(appointment=appointment, stance=stance)

    assert (
        status_of(stub.ShowStance, agent_pb2.ShowStanceRequest(appointment=appointment))[0]
        == Code.FAILED_PRECONDITION
    )
    assert stub.Invite(agent_pb2.InviteRequest(appointment=appointment)).accepted
    shown = stub.ShowStance(agent_pb2.ShowStanceRequest(appointment=appointment))
    for wrong in (update(belief=[1, 1]), update(belief=[np.inf]), update(trust=[np.nan])):
        assert status_of(stub.HearStance, wrong)[0] == Code.INVALID_ARGUMENT
    stub.HearStance(update())
    stub.HearStance(update(belief=[0.9]))
    assert stub.ShowStance(agent_pb2.ShowStanceRequest(appointment=appointment)) == shown
    stub.TradeTrust(agent_pb2.TradeTrustRequest(appointment=appointment, change=pack([0], "<f8")))
    assert np.frombuffer(vote.result().beliefs, "<f4")[0] == approx(-0.9)
    stub.CloseRound(agent_pb2.CloseRoundRequest(round="mine", agent="agent-03"))
    assert (
        status_of(stub.ShowStance, agent_pb2.ShowStanceRequest(appointment=appointment))[0] == Code.NOT_FOUND
    )
    assert_same(served, NEW)


def test_requests_past_the_limit_are_refused_while_those_within_it_are_answered(served):
    stub = aggregator_pb2_grpc.AggregatorServiceStub(grpc.insecure_channel(served.address))
    request = aggregator_pb2.PredictRequest(rows=[NEW.dropna().iloc[0].to_dict() | {"age": 30}])
    slow = served.running["agent-01"].process
    slow.send_signal(signal.SIGSTOP)
    try:
        calls = [stub.Predict.future(request) for _ in range(12)]
        eventually(lambda: sum(call.done() for call in calls) >= 4)
    finally:
        slow.send_signal(signal.SIGCONT)
    assert sorted(call.code().name for call in calls) == ["OK"] * 8 + ["RESOURCE_EXHAUSTED"] * 4
    served.wait_for(*AGENTS)
