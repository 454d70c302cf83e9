"""How a big table is cut into requests, which parties can tell apart."""

import asyncio
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from threading import Barrier, Event, Lock

import grpc
import numpy as np
import pandas as pd
import pytest

from wocbots import AsyncClient, Client
from wocbots.client.connection import ClientConnection
from wocbots.crowd.answers import Batch, Description
from wocbots.crowd.tally import Verdicts
from wocbots.data.cells import Categories
from wocbots.data.columns.column import Labels
from wocbots.rpc.messages.fields import pack_verdicts, to_message
from wocbots.v1.aggregator_pb2 import DescribeResponse, PredictBatchResponse
from wocbots.v1.aggregator_pb2_grpc import AggregatorServiceServicer, add_AggregatorServiceServicer_to_server

ROWS = pd.DataFrame({"id": range(1000)})
DESCRIPTION = Description(Labels("bad", "yes", "no"), "id", True, (), 0.5, 250, (), "digest")


def response_to(request, first=1):
    ids = np.array(request.batch.ids, int)
    texts = Categories(("even", "odd"), ids % 2)
    verdicts = Verdicts(ids / 1000, ids * 0, texts, {}, reasons=(texts,) * request.batch.reasons)
    return PredictBatchResponse(verdicts=pack_verdicts(verdicts, first, 1, 0.5))


@pytest.fixture
def requests(monkeypatch):
    """The ids of each request to an aggregator with parties, where a row's probability is its id in thousandths."""
    sent = []

    def answer(client, method, request):
        first = 1 + sum(map(len, sent))
        sent.append(list(map(int, request.batch.ids)))
        return response_to(request, first)

    def start(*arguments):
        (started := Future()).set_result(answer(*arguments))
        return started

    monkeypatch.setattr(Client, "describe", lambda *_: DESCRIPTION)
    monkeypatch.setattr(ClientConnection, "start", start)
    monkeypatch.setattr(Client, "_call", answer)
    return sent


def predict(rows):
    with Client("127.0.0.1:1") as client:
        (verdicts,) = client.predict_batches([rows], reasons=1)
    return verdicts


def test_the_same_ids_share_a_request_in_any_row_order(requests):
    predict(ROWS), predict(ROWS[::-1])
    assert len(requests) == 8 and list(map(set, requests[:4])) == list(map(set, requests[4:]))
    assert all(400 < np.mean(ids) < 600 for ids in requests)


def test_verdicts_come_back_in_the_rows_order(requests):
    verdicts = predict(ROWS)
    assert verdicts["probability"].tolist() == (ROWS["id"] / 1000).tolist()
    assert verdicts["absent"].tolist() == verdicts["reason_1"].tolist() == ["even", "odd"] * 500
    assert np.concatenate(requests)[verdicts["decision"] - 1].tolist() == ROWS["id"].tolist()


def test_an_ids_last_row_gets_its_latest_decision(requests):
    decisions = predict(pd.concat([ROWS[:333]] * 3))["decision"].to_numpy(int).reshape(3, -1)
    assert (np.diff(decisions, axis=0) > 0).all()


def test_cutting_a_table_into_parts_goes_through_its_ids_only_once():
    class CountedIds(list):
        passes = 0

        def __iter__(self):
            self.passes += 1
            return super().__iter__()

    batch = Batch(100, ids := CountedIds(map(str, range(100))))
    parts = [batch.take(np.array([row, 99 - row])).ids for row in range(50)]
    assert parts == [[str(row), str(99 - row)] for row in range(50)] and ids.passes <= 1


def test_the_command_asks_parties_about_no_stretch_of_its_file(requests, wocbots, tmp_path, monkeypatch):
    monkeypatch.setattr("wocbots_cli.verdicts.predict.ROWS_AT_A_TIME", 250)
    ROWS.to_csv(tmp_path / "sorted.csv", index=False)
    wocbots("predict", "grpc://127.0.0.1:1", tmp_path / "sorted.csv")
    assert len(requests) == 4 and all(400 < np.mean(ids) < 600 for ids in requests)


@contextmanager
def aggregator(before_answering):
    class Servicer(AggregatorServiceServicer):
        def Describe(self, request, context):
            return to_message(DESCRIPTION, DescribeResponse)

        def PredictBatch(self, request, context):
            before_answering(request, context)
            return response_to(request)

    server = grpc.server(ThreadPoolExecutor(4))
    add_AggregatorServiceServicer_to_server(Servicer(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        server.stop(None).wait()


def blocking(address):
    with Client(address) as client:
        return client.predict(ROWS)


def on_a_loop(address):
    async def ask():
        async with AsyncClient(address) as client:
            return await client.predict(ROWS)

    return asyncio.run(ask())


@pytest.mark.parametrize("ask", [blocking, on_a_loop])
def test_three_parts_are_under_way_at_once(ask):
    three = Barrier(3, timeout=50)

    def wait_for_the_first_three(request, context):
        if request.batch.request_id.endswith(("/0", "/1", "/2")):
            three.wait()

    with aggregator(wait_for_the_first_three) as address:
        assert ask(address)["probability"].tolist() == (ROWS["id"] / 1000).tolist()


@pytest.mark.parametrize("ask", [blocking, on_a_loop])
def test_parts_whose_head_start_is_refused_for_a_change_of_agents_are_sent_again(ask):
    refused = []

    def change_agents_after_the_first(request, context):
        if request.agents_digest and not request.batch.request_id.endswith("/0"):
            refused.append(request)
            context.abort(grpc.StatusCode.FAILED_PRECONDITION, "The crowd's agents have just changed.")

    with aggregator(change_agents_after_the_first) as address:
        assert ask(address)["probability"].tolist() == (ROWS["id"] / 1000).tolist()
    assert len(refused) == 3


@pytest.mark.parametrize("ask", [blocking, on_a_loop])
def test_a_head_start_that_takes_the_callers_only_slot_does_not_fail_the_table(ask):
    slot, taken, refused = Lock(), Event(), Event()

    def let_one_in_and_the_head_start_first(request, context):
        if request.batch.request_id.endswith("/0"):
            taken.wait(50)
        if not slot.acquire(blocking=False):
            refused.set()
            context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "Too many requests at once.")
        taken.set()
        refused.wait(50)
        slot.release()

    with aggregator(let_one_in_and_the_head_start_first) as address:
        assert ask(address)["probability"].tolist() == (ROWS["id"] / 1000).tolist()
    assert refused.is_set()
