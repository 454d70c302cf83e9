"""Calls to Predict that arrive while others are being answered."""

import signal
import subprocess
import sys
from contextlib import contextmanager

import grpc
import pandas as pd
import pytest
from pytest import approx

from tests.cluster import Cluster, eventually
from tests.samples import COLUMN_SETS, loans
from wocbots.aggregator.predict.coordinator import ROUNDS_AT_ONCE
from wocbots.client.local import LocalCrowd
from wocbots.v1 import aggregator_pb2, aggregator_pb2_grpc

ROWS = loans(60, 1).dropna().to_dict("records")
WAITING = 4


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("batches"), tls=False) as cluster:
        loans().to_csv(cluster.folder / "loans.csv", index=False)
        agents = "".join(f"[[agent]]\ncolumns = {each}\n" for each in [*COLUMN_SETS, ["score"]])
        (cluster.folder / "agents.toml").write_text(agents + 'truth = "squeamish"')
        fit = "fit loans.csv --target=default --id=id --agents-file=agents.toml --out=served.crowd"
        subprocess.run([sys.executable, "-m", "wocbots_cli", *fit.split()], cwd=cluster.folder, check=True)
        cluster.serve_aggregator(
            f"--most-requests={ROUNDS_AT_ONCE + WAITING}", "--patience=30", "--log-level=debug"
        )
        cluster.serve("node", "agent", f"--crowd={cluster.crowd}", f"--join={cluster.address}")
        cluster.wait_for("agent-01")
        with grpc.insecure_channel(cluster.address) as channel:
            cluster.predict = aggregator_pb2_grpc.AggregatorServiceStub(channel).Predict
            cluster.predict(aggregator_pb2.PredictRequest(rows=ROWS[:1]))  # the roster takes its walk
            yield cluster


@contextmanager
def waiting(served, requests):
    """Calls that all wait for a round until the block ends, because the node is frozen."""

    def ask(timeout=300, **request):
        return served.predict.future(aggregator_pb2.PredictRequest(**request), timeout=timeout)

    node, before = served.running["node"].process, rounds(served)
    node.send_signal(signal.SIGSTOP)
    try:
        # Each names its own `without`, so these share with nobody and take all the rounds at once.
        first = [ask(rows=ROWS[:1], without=["age"] * (1 + number)) for number in range(ROUNDS_AT_ONCE)]
        calls = [ask(**request) for request in requests]
        assert ask(rows=ROWS[:1]).code() == grpc.StatusCode.RESOURCE_EXHAUSTED
        yield calls
    finally:
        node.send_signal(signal.SIGCONT)
    assert all(each.result().verdicts for each in first) and rounds(served) > before


def rounds(served):
    """How many have been held. A later call shows that the log has been read this far."""
    seen = len(log := served.logs["aggregator"])
    served.states()
    eventually(lambda: any(entry.get("method", "").endswith("Status") for entry in log[seen:]))
    return sum(entry["event"] == "round held" for entry in log)


def assert_as_alone(served, request, call):
    alone = LocalCrowd(served.crowd).predict(
        pd.DataFrame(request["rows"]), without=request.get("without", ())
    )
    verdicts = call.result().verdicts
    assert [each.probability for each in verdicts] == approx(alone["probability"].tolist(), abs=1e-6)
    assert [bool(each.absent) for each in verdicts] == (alone["absent"] != "").tolist()


def test_they_share_a_round_and_each_gets_its_own_verdicts(served):
    blank = ROWS[20] | dict.fromkeys(COLUMN_SETS[0])
    requests = [{"rows": rows} for rows in (ROWS[1:2], ROWS[2:9], [blank], ROWS[9:11])]
    before = rounds(served)
    with waiting(served, requests) as calls:
        pass
    for request, call in zip(requests, calls, strict=True):
        assert_as_alone(served, request, call)
    assert rounds(served) - before == ROUNDS_AT_ONCE + 1 and calls[2].result().verdicts[0].absent


def test_a_what_if_is_kept_apart(served):
    requests = [{"rows": [ROWS[row]], "without": ["agent-02"] * (row % 2)} for row in range(WAITING)]
    with waiting(served, requests) as calls:
        pass
    for request, call in zip(requests, calls, strict=True):
        assert_as_alone(served, request, call)


def test_a_client_in_a_hurry_is_kept_apart(served):
    requests = [{"rows": [ROWS[row]], "timeout": 300 if row < 2 else 40} for row in range(WAITING)]
    before = rounds(served)
    with waiting(served, requests) as calls:
        pass
    assert all(call.result().verdicts for call in calls) and rounds(served) - before == ROUNDS_AT_ONCE + 2


def test_a_row_that_fails_an_agent_costs_no_other_client_that_agent(served):
    requests = [{"rows": [row]} for row in (ROWS[1], ROWS[2] | {"score": None}, ROWS[3], ROWS[4])]
    with waiting(served, requests) as calls:
        pass
    assert ["agent-05" in call.result().verdicts[0].absent for call in calls] == [False, True, False, False]
    assert "policy" in calls[1].result().verdicts[0].absent["agent-05"]


def test_a_client_that_leaves_takes_nobody_elses_verdict_with_it_and_leaves_none_on_its_id(served):
    (told,) = served.predict(aggregator_pb2.PredictRequest(rows=[ROWS[30]])).verdicts
    requests = [{"rows": [row]} for row in (ROWS[31] | {"id": told.id}, *ROWS[1:WAITING])]
    with waiting(served, requests) as calls:
        calls[0].cancel()
        extra = aggregator_pb2.PredictRequest(rows=ROWS[:1], without=["job"])
        eventually(
            lambda: served.predict.future(extra, timeout=0.3).code() == grpc.StatusCode.DEADLINE_EXCEEDED
        )
    for request, call in zip(requests[1:], calls[1:], strict=True):
        assert_as_alone(served, request, call)
    with served.client() as client:
        assert client.explain(told.id).probability == told.probability
