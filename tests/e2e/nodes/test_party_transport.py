"""What the commands' flags and gRPC carry between a lender and its parties. It holds for any draw of the noise."""

import json
import shutil
import sqlite3
from contextlib import closing

import grpc
import numpy as np
import pandas as pd
import pytest
from pytest import approx

from tests.cluster import Cluster
from tests.consortium import Consortium
from tests.made_up.monthly_rows import monthly
from tests.processes.scripted_node import BlindNode
from tests.processes.wiretap import Wiretap
from wocbots.errors import StateError
from wocbots.party.data.row_index import Dating
from wocbots.privacy.budget import rho_of
from wocbots.reports.evaluation.ablation import worth_of_left_out
from wocbots.reports.evaluation.scores import evaluate
from wocbots.training.hidden_labels.shares import FOR_THE_COUNT
from wocbots.v1 import aggregator_pb2, aggregator_pb2_grpc

ROWS = monthly(300, 5)
KNOWN, NEW = ROWS[:1250], ROWS[1250:]
LABELS = KNOWN[["id", "month", "income", "default"]].assign(share=4 - 3 * KNOWN["default"])
ASKED = NEW[["id", "month", "income"]]
TRAIN = {"target": "default", "id_column": "id"}
REASONS = ["reason_1", "reason_2", "reason_3"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The bureau has dated rows and words for them. All that the bank sends or receives passes a wiretap."""
    with Cluster(tmp_path_factory.mktemp("transport"), tls=False) as cluster:
        ROWS[~ROWS["id"].str.endswith("0")][["id", "month", "arrears"]].to_csv(
            cluster.file_of("bureau"), index=False
        )
        customers = ROWS.drop_duplicates("id")
        customers[["id", "rent"]].assign(area=np.arange(300) % 7).to_csv(cluster.file_of("bank"), index=False)
        (words := cluster.folder / "words.toml").write_text('arrears = "Años"', "utf-8")
        cluster.serve_aggregator("--require=bureau")
        cluster.tap = Wiretap(cluster.address)
        cluster.serve_party("bureau", "--time=month", f"--reasons={words}")
        cluster.serve_party("bank", "--kind=area=category", f"--join={cluster.tap.address}")
        cluster.wait_for("bureau", "bank")
        with cluster.client(timeout=120) as client:
            split = {"time": "month", "group": "id", "weight": "share"}
            own = {"own": ["income"], "reasons": {"income": "Income"}}
            cluster.report = client.train(LABELS, **TRAIN, **split, **own, costs=(3, 1), epsilon=3)
            cluster.verdicts = client.predict(ASKED, reasons=3, what_if=True)
        yield cluster


@pytest.fixture
def client(cluster):
    with cluster.client() as client:
        yield client


def sent(cluster, method):
    return [request for name, request in cluster.tap.calls() if name == method]


def test_every_option_of_a_training_reaches_the_aggregator(cluster, client):
    report, description = cluster.report, client.describe()
    assert report.trained == ("bank", "bureau", "own")
    assert (
        report.scored_on
        == f'the latest by "month", from 2024-05-01, of {report.scores.rows} new groups in "id"'
    )
    assert report.epsilon == client.status().label_budget.epsilon == approx(3)
    assert report.threshold == description.threshold == 0.25
    assert description.base_rate == approx(np.average(LABELS["default"], weights=LABELS["share"]), abs=0.03)
    assert "Income" in set(cluster.verdicts[REASONS].to_numpy().ravel())


def test_every_flag_reaches_its_service(cluster, client):
    assert cluster.entries("bank", "file read")[0]["columns"]["area"] == "category"
    assert "bureau" in client.predict(ASKED[5:6].assign(month="2023-12-31"), what_if=True)["absent"].item()
    with pytest.raises(StateError, match="with --require bureau it would give no verdict"):
        client.remove("bureau")


def test_the_same_files_in_one_process_give_the_same_verdicts_and_reasons(cluster, client, tmp_path):
    copy = Consortium(tmp_path)
    client.backup(copy.crowd)
    for party in ("bank", "bureau"):
        shutil.copy(cluster.file_of(party), copy.file_of(party))
        with closing(sqlite3.connect(cluster.file_of(party).with_suffix(".models"))) as file:
            file.execute("VACUUM INTO ?", [str(copy.file_of(party).with_suffix(".models"))])
    with copy:
        copy.serve_party("bureau", dating=Dating("month"), reasons=cluster.folder / "words.toml")
        copy.serve_party("bank", kinds={"area": "category"})
        copy.serve_aggregator()
        verdicts = copy.client().predict(ASKED, reasons=3, what_if=True)
    pd.testing.assert_frame_equal(verdicts, cluster.verdicts, atol=1e-5)


def test_on_the_wire_a_party_gets_no_label_and_only_the_noise_and_sums_of_its_budget(cluster, client):
    requests, (matching,) = sent(cluster, "SumLabels"), sent(cluster, "MatchIds")
    assert not sent(cluster, "Learn")
    assert list(requests[0].ids) == list(matching.ids) == sorted(LABELS["id"])
    (labels,) = requests[0].encrypted
    points = [labels[start : start + 33] for start in range(0, len(labels), 33)]
    assert len(set(points)) == len(points) > 0
    persons, costs = np.unique(requests[0].ids, return_inverse=True)[1], 0
    for offer in (each.briefings[0].offer for each in requests):
        weights = np.bincount(
            persons[np.frombuffer(offer.rows, "<u4")], np.frombuffer(offer.weights, "u1"), persons.max() + 1
        )
        costs += (128 * weights / offer.deviation) ** 2 / 2
    assert costs.max() == approx((1 - FOR_THE_COUNT) * rho_of(3) / 2)
    answers = [each.by_agent["bank"].answers[-1].values for each in sent(cluster, "LearnFromSums")]
    assert (
        client.status().label_budget.parties[0].sums == sum(map(len, answers)) + 2
    )  # with a count for each run


def test_a_node_that_sends_too_few_bytes_of_sums_is_named_and_gets_no_answer(cluster, client):
    before = client.status()
    with closing(BlindNode(cluster.address, "cheat", dict.fromkeys(ROWS["id"], 0.0))) as node:
        node.sums_of = lambda labels: labels[:65]
        cluster.wait_for("cheat")
        with pytest.raises(StateError, match="cheat was left out, because its sums have 65 bytes"):
            client.train(LABELS, **TRAIN, time="month", group="id")
    after = client.status()
    assert node.calls[-1] == "SumLabels"
    assert after.trust_version == before.trust_version
    assert [each.bits for each in after.label_budget.parties if each.party == "cheat"] == [0]


def test_a_json_request_gets_its_times_reasons_and_the_releases_threshold(cluster):
    request = aggregator_pb2.PredictRequest(reasons=3, what_if=True)
    for cells in ASKED.to_dict("records"):
        request.rows.add().update(cells)
    with grpc.insecure_channel(cluster.address) as channel:
        verdicts = aggregator_pb2_grpc.AggregatorServiceStub(channel).Predict(request).verdicts
    expected = cluster.verdicts[["prediction", "confidence", *REASONS]].astype(str).to_numpy()
    assert [[each.prediction, each.confidence, *each.reasons] for each in verdicts] == [
        list(filter(None, row)) for row in expected
    ]
    assert [each.probability for each in verdicts] == approx(cluster.verdicts["probability"].tolist())


def test_the_command_gives_the_worth_of_a_party_of_a_served_crowd(cluster, client, wocbots, tmp_path):
    NEW.to_csv(table := tmp_path / "new.csv", index=False)
    printed = wocbots("evaluate", f"grpc://{cluster.address}", table, "--without", "bank", "--json").out
    worth = worth_of_left_out(client, evaluate(client, client.labelled(NEW, None, None), ["bank"]))
    assert json.loads(printed)["left_out"]["adds"] == approx(worth.adds, abs=1e-4)


def test_a_reasons_file_that_names_no_such_column_stops_the_node(cluster, wocbots, tmp_path):
    (tmp_path / "words.toml").write_text('rnt = "Rent"')
    flags = (
        "--id=id",
        f"--join={cluster.address}",
        f"--state={tmp_path}",
        "--reasons",
        tmp_path / "words.toml",
    )
    error = wocbots("serve", "agent", "--data", cluster.file_of("bank"), *flags).error
    assert 'no such column to read. Did you mean "rent"?' in error
