"""How a big table is cut into requests, which parties can tell apart."""

import numpy as np
import pandas as pd
import pytest

from wocbots import Client
from wocbots.crowd.answers import Description
from wocbots.crowd.tally import Verdicts
from wocbots.data.cells import Categories
from wocbots.data.columns.column import Labels
from wocbots.rpc.messages.fields import pack_verdicts
from wocbots.v1.aggregator_pb2 import PredictBatchResponse

ROWS = pd.DataFrame({"id": range(1000)})


@pytest.fixture
def requests(monkeypatch):
    """The ids of each request to an aggregator with parties, where a row's probability is its id in thousandths."""
    sent = []

    def answer(client, method, request):
        ids, first = np.array(request.batch.ids, int), 1 + sum(map(len, sent))
        sent.append(ids.tolist())
        texts = Categories(("even", "odd"), ids % 2)
        verdicts = Verdicts(ids / 1000, ids * 0, texts, {}, reasons=(texts,) * request.batch.reasons)
        return PredictBatchResponse(verdicts=pack_verdicts(verdicts, first, 1, 0.5))

    description = Description(Labels("bad", "yes", "no"), "id", True, (), 0.5, 250, (), "digest")
    monkeypatch.setattr(Client, "describe", lambda *_: description)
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


def test_the_command_asks_parties_about_no_stretch_of_its_file(requests, wocbots, tmp_path, monkeypatch):
    monkeypatch.setattr("wocbots_cli.verdicts.predict.ROWS_AT_A_TIME", 250)
    ROWS.to_csv(tmp_path / "sorted.csv", index=False)
    wocbots("predict", "grpc://127.0.0.1:1", tmp_path / "sorted.csv")
    assert len(requests) == 4 and all(400 < np.mean(ids) < 600 for ids in requests)
