"""Classes and counts over gRPC: from `train`, through a party's node, to both forms of a verdict."""

from functools import partial

import grpc
import pandas as pd
import pytest
from pytest import approx

from tests.cluster import Cluster
from tests.consortium import Consortium
from tests.made_up.policies import QUESTIONS, policies
from wocbots import Client
from wocbots.v1 import aggregator_pb2, aggregator_pb2_grpc

KNOWN, NEW = policies(400), policies(20, seed=1)
TASKS = ("multiclass", "poisson")


def trained_and_asked(client_of, task):
    with client_of(question=task) as client:
        report = client.train(KNOWN, id_column="id", task=task, own=["area"], **QUESTIONS[task])
        return report, client.predict(NEW[["id", "area", "years"]], what_if=True, reasons=2)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """An aggregator and a party as processes, and the same pair in this process."""
    with (
        Cluster(tmp_path_factory.mktemp("tasks"), tls=False) as cluster,
        Consortium(tmp_path_factory.mktemp("here"), identities=False) as here,
    ):
        for each in (cluster, here):
            pd.concat([KNOWN, NEW[1:]])[["id", "age", "power"]].to_csv(each.file_of("garage"), index=False)
        cluster.serve_aggregator("--in-house=garage")
        (words := here.folder / "words.toml").write_text('age = "Age"\npower = "Engine"\n')
        cluster.serve_party("garage", f"--reasons={words}")
        here.serve_aggregator(in_house=["garage"])
        here.serve_party("garage", reasons=words)
        cluster.wait_for("garage")
        yield cluster, here


@pytest.mark.parametrize("task", TASKS)
def test_grpc_gives_the_report_and_the_verdicts_of_one_process(served, task):
    cluster, here = served
    report, verdicts = trained_and_asked(partial(Client, cluster.address), task)
    expected_report, expected = trained_and_asked(here.client, task)
    assert report.scores is None and report.measures.crowd == approx(expected_report.measures.crowd, abs=1e-4)
    pd.testing.assert_frame_equal(verdicts, expected, atol=1e-4, check_dtype=False)
    with Client(cluster.address, question=task) as client:
        story = client.explain(NEW[1:2][["id", "area", "years"]])
    expected_story = here.client(question=task).explain(NEW[1:2][["id", "area", "years"]])
    assert (story.compared, story.exposure) == (expected_story.compared, expected_story.exposure)
    assert story.total == approx(expected_story.total, abs=1e-3) and "Age" in set(verdicts["reason_1"])

    request = aggregator_pb2.PredictRequest(question=task)
    request.rows.add().update(NEW[["id", "area", "years"]].iloc[1].to_dict())
    with grpc.insecure_channel(cluster.address) as channel:
        (verdict,) = aggregator_pb2_grpc.AggregatorServiceStub(channel).Predict(request).verdicts
    figures = {f"probability_{name}": each for name, each in verdict.probabilities.items()}
    figures |= {each.name: value for each, value in verdict.ListFields() if isinstance(value, float)}
    assert figures == approx(
        verdicts.select_dtypes(float).rename(columns={"prediction": "value"}).iloc[1].to_dict()
    )
