"""Calls to Predict that arrive while others are being answered."""

import signal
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
        cluster.fit(loans(300), *(f"--agent={','.join(each)}" for each in COLUMN_SETS))
        cluster.serve_aggregator(f"--most-requests={ROUNDS_AT_ONCE + WAITING}", "--patience=30")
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

    node = served.running["node"].process
    node.send_signal(signal.SIGSTOP)
    try:
        # Each names its own `without`, so these share with nobody and take all the rounds at once.
        first = [ask(rows=ROWS[:1], without=["age"] * (1 + number)) for number in range(ROUNDS_AT_ONCE)]
        calls = [ask(**request) for request in requests]
        assert ask(rows=ROWS[:1]).code() == grpc.StatusCode.RESOURCE_EXHAUSTED
        yield calls
    finally:
        node.send_signal(signal.SIGCONT)
    assert all(each.result().verdicts for each in first)


def assert_as_alone(served, request, call):
    alone = LocalCrowd(served.crowd).predict(pd.DataFrame(request["rows"]))
    verdicts = call.result().verdicts
    assert [each.probability for each in verdicts] == approx(alone["probability"].tolist(), abs=1e-6)
    assert [bool(each.absent) for each in verdicts] == (alone["absent"] != "").tolist()


def test_a_client_that_leaves_takes_nobody_elses_verdict_with_it_and_leaves_none_on_its_id(served):
    (told,) = served.predict(aggregator_pb2.PredictRequest(rows=[ROWS[30]])).verdicts
    blank = ROWS[20] | dict.fromkeys(COLUMN_SETS[0])
    requests = [{"rows": rows} for rows in ([ROWS[31] | {"id": told.id}], ROWS[1:2], ROWS[2:9], [blank])]
    with waiting(served, requests) as calls:
        calls[0].cancel()
        extra = aggregator_pb2.PredictRequest(rows=ROWS[:1], without=["job"])
        eventually(
            lambda: served.predict.future(extra, timeout=0.3).code() == grpc.StatusCode.DEADLINE_EXCEEDED
        )
    for request, call in zip(requests[1:], calls[1:], strict=True):
        assert_as_alone(served, request, call)
    assert calls[-1].result().verdicts[0].absent
    with served.client() as client:
        assert client.explain(told.id).probability == told.probability


def test_all_of_a_flood_is_refused_as_too_much_and_it_is_not_logged_call_by_call(served):
    request = aggregator_pb2.PredictRequest(rows=ROWS[:1])
    with waiting(served, [{"rows": ROWS[:1]}] * WAITING) as calls:
        flood = [served.predict.future(request, timeout=300) for _ in range(300)]
        assert {each.code() for each in flood} == {grpc.StatusCode.RESOURCE_EXHAUSTED}
    assert all(each.result().verdicts for each in calls)
    eventually(lambda: served.entries("aggregator", "too many requests"))
    assert all(
        each["status"] != "RESOURCE_EXHAUSTED" for each in served.entries("aggregator", "call refused")
    )
