"""The blocking and the asyncio client, and trainings that outlive them. One party answers only when it is let."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import grpc
import pandas as pd
import pytest
from tenacity import retry, retry_if_exception_type

from tests.cluster import Cluster, eventually
from tests.processes.scripted_node import ScriptedNode
from tests.samples import loans
from wocbots import AsyncClient
from wocbots.aggregator.predict.coordinator import ROUNDS_AT_ONCE
from wocbots.errors import InputError, LimitError, StateError
from wocbots.v1 import aggregator_pb2, aggregator_pb2_grpc

EVERYONE = loans(2000)
TRAINING_ROWS, NEW = EVERYONE[:600], EVERYONE[600:].dropna()
TRAIN = {"target": "default", "id_column": "id"}
MOST_REQUESTS = 16
NEWCOMERS = [f"new-{number}" for number in range(10)]


def party(cluster, name, column):
    return closing(ScriptedNode(cluster.address, name, EVERYONE.set_index("id")[column]))


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with (
        Cluster(tmp_path_factory.mktemp("clients"), tls=False) as cluster,
        party(cluster, "bureau", "score") as cluster.bureau,
    ):
        cluster.fit(TRAINING_ROWS, "--agent=age,job", "--epochs=3")
        limits = "--patience=30", f"--most-requests={MOST_REQUESTS}"
        cluster.serve_aggregator(
            *limits, *(f"--in-house={name}" for name in ("bureau", *NEWCOMERS)), "--log-level=debug"
        )
        cluster.serve_agent("agent-01")
        cluster.wait_for("agent-01", "bureau")
        with cluster.client() as client:
            client.train(TRAINING_ROWS, **TRAIN)
        yield cluster


@pytest.fixture
def client(served):
    served.bureau.behave()
    with served.client() as client:
        yield client


@pytest.fixture
def newcomer(served, client):
    with party(served, name := NEWCOMERS.pop(), "spend") as node:
        served.wait_for(name)
        yield node
    if served.states()[name].state != "untrained":
        client.remove(name)


def calls(served, method, status="OK"):
    """How many the aggregator has logged. A call of Correlate marks how far its log has been read."""

    def count(method, status):
        entries = served.entries("aggregator", "call served")
        return sum(each["method"].endswith(f"/{method}") and each["status"] == status for each in entries)

    marks = count("Correlate", "OK")
    with served.client() as client:
        client.correlations()
    eventually(lambda: count("Correlate", "OK") > marks)
    return count(method, status)


def refusal(served):
    """The status of a request whose rows are wrong, which is never admitted for long."""
    with grpc.insecure_channel(served.address) as channel:
        predict = aggregator_pb2_grpc.AggregatorServiceStub(channel).Predict
        return predict.future(aggregator_pb2.PredictRequest(rows=[{"age": ["old"]}])).code()


def assert_same(verdicts, expected):
    alike = [each.drop(columns="decision") for each in (verdicts, expected)]
    pd.testing.assert_frame_equal(*alike, atol=1e-6, rtol=0)
    assert verdicts.attrs == expected.attrs


def test_predict_describes_the_crowd_only_once(served, client):
    before = calls(served, "Describe")
    for row in range(5):
        client.predict(NEW[row : row + 1])
    assert calls(served, "Describe") == before + 1


def test_a_client_notices_that_the_crowd_has_changed(served, client, newcomer):
    """Without the bureau the crowd needs no ids, until the newcomer is trained."""
    anonymous = NEW[:2].drop(columns="id")
    before = client.predict(NEW[:2])
    client.predict(anonymous, without=["bureau"])
    with served.client() as other:
        other.train(TRAINING_ROWS, **TRAIN)
        assert_same(after := client.predict(NEW[:2]), other.predict(NEW[:2]))
    assert not after["probability"].equals(before["probability"])
    with pytest.raises(InputError, match='no column "id"'):
        client.predict(anonymous, without=["bureau"])


def test_threads_share_rounds_and_one_request_too_many_is_refused_before_its_rows_are_read(served, client):
    @retry(retry=retry_if_exception_type(LimitError))  # a wrong request may have had the last place
    def admitted(frame):
        return client.predict(frame)

    frames = [NEW[3 * each : 3 * each + 3].copy() for each in range(MOST_REQUESTS)]
    for number, frame in enumerate(frames):
        frame.loc[frame.index[: number % 4], "job"] = "astronaut"
    alone = [client.predict(frame) for frame in frames]
    assert refusal(served) == grpc.StatusCode.INVALID_ARGUMENT
    released, before = served.bureau.hold("Truth"), len(served.bureau.calls)
    with ThreadPoolExecutor(MOST_REQUESTS) as pool:
        together = pool.map(admitted, frames)
        try:
            eventually(lambda: refusal(served) == grpc.StatusCode.RESOURCE_EXHAUSTED)
        finally:
            released.set()
    for number, (verdicts, expected) in enumerate(zip(together, alone, strict=True)):
        assert_same(verdicts, expected)
        assert verdicts.attrs["unseen"]["job"] == number % 4
    assert len(served.bureau.calls) - before <= ROUNDS_AT_ONCE + 1


def test_the_asyncio_client_gives_the_same(served, client):
    frames = [NEW[:1], NEW[1:4].assign(job="astronaut"), NEW]

    async def ask():
        async with AsyncClient(served.address) as asker:
            with pytest.raises(InputError, match='no column "age"'):
                await asker.predict(NEW.drop(columns="age"))
            return await asyncio.gather(*map(asker.predict, frames)), await asker.status()

    answers, status = asyncio.run(ask())
    assert status == client.status()
    for verdicts, frame in zip(answers, frames, strict=True):
        assert_same(verdicts, client.predict(frame))


def test_cancelling_a_prediction_cancels_its_call_and_stores_nothing(served, client):
    async def cancel():
        async with AsyncClient(served.address) as asker:
            asking = asyncio.create_task(asker.predict(NEW[:1]))
            await asyncio.to_thread(eventually, lambda: len(served.bureau.calls) > asked)
            asking.cancel()
            await asyncio.to_thread(eventually, lambda: calls(served, "PredictBatch", "CANCELLED"))
            released.set()
            await asker.predict(NEW[1:3])
            return asking.cancelled()

    released, asked, stored = (
        served.bureau.hold("Truth"),
        len(served.bureau.calls),
        client.status().verdicts,
    )
    assert asyncio.run(cancel()) and client.status().verdicts == stored + 2


def start_training_and_leave(served, newcomer):
    def leave(doing):
        raise KeyboardInterrupt

    released = newcomer.hold("Learn")
    with served.client() as client, pytest.raises(KeyboardInterrupt):
        client.train(TRAINING_ROWS, **TRAIN, progress=leave)
    eventually(lambda: "Learn" in newcomer.calls)
    return released


def test_a_training_outlives_its_client_bars_a_second_and_can_be_watched_again(
    served, client, newcomer, wocbots
):
    released = start_training_and_leave(served, newcomer)
    assert client.status().training and set(client.predict(NEW[:2])["absent"]) == {""}
    with pytest.raises(StateError, match="A training is under way"):
        client.train(TRAINING_ROWS, **TRAIN)
    steps = []
    report = client.watch_training(progress=lambda doing: (steps.append(doing), released.set()))
    assert (report.trained, steps[0], steps[-1]) == ((newcomer.name,), "Matching ids", "Storing the crowd")
    assert served.states()[newcomer.name].state == "present" and not client.status().training
    assert newcomer.name in wocbots("training", f"grpc://{served.address}").out
    with pytest.raises(StateError, match="ended already"):
        client.cancel_training()


def test_a_cancelled_training_leaves_the_crowd_as_it_was_and_can_be_run_again(
    served, client, newcomer, wocbots
):
    before, released = client.predict(NEW), start_training_and_leave(served, newcomer)
    assert wocbots("training", f"grpc://{served.address}", "--cancel").ok
    released.set()
    with pytest.raises(StateError, match="cancelled, and the crowd is as it was"):
        client.watch_training()
    assert_same(client.predict(NEW), before)
    assert client.train(TRAINING_ROWS, **TRAIN).trained == (newcomer.name,)


def test_a_training_that_is_refused_leaves_the_last_report_to_be_fetched(client, newcomer):
    report = client.train(TRAINING_ROWS, **TRAIN)
    with pytest.raises(StateError, match="No newcomer"):
        client.train(TRAINING_ROWS, **TRAIN)
    assert client.watch_training().release == report.release


def test_a_party_that_is_too_slow_for_a_hasty_client_still_counts_for_a_patient_one(served, client):
    """Its second silence rests it for ten seconds."""
    released = served.bureau.hold("Truth")
    with served.client(timeout=8) as hasty:
        for _ in range(2):
            served.wait_for("bureau")
            assert hasty.predict(NEW[:1])["absent"].item() == "bureau (no answer in time)"
        released.set()
        assert client.predict(NEW[:1])["absent"].item() == ""
