"""No call of the protos gives an opinion or a party's column away to a certificate without the grant."""

import grpc
import pytest

from tests.cluster import NO_NOISE, Cluster
from tests.samples import loans
from wocbots.access import AGGREGATOR
from wocbots.errors import DeniedError
from wocbots.rpc.address import Address
from wocbots.rpc.channels import open_channel
from wocbots.rpc.security.tls import load_bundle
from wocbots.v1 import aggregator_pb2 as pb
from wocbots.v1 import aggregator_pb2_grpc

ROWS = loans(500).rename(columns={"score": "arrears_owed", "income": "salary_paid"})
ROWS["kind_of_job"] = ["clerk", "nurse"] * 225 + ["diver"] * 50
PARTIES = {"bureau": ["arrears_owed"], "bank": ["salary_paid", "kind_of_job"]}
COLUMNS = [column for columns in PARTIES.values() for column in columns]
TRAINED, ASKED = ROWS[["id", "default"]][:400], ROWS[["id", "default"]][400:]
TRAIN = {"target": "default", "id_column": "id", "epsilon": NO_NOISE}
NEEDS_GRANT = "needs a certificate signed with --grant explain"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Release 1 is live, and release 2 is a candidate."""
    with Cluster(tmp_path_factory.mktemp("grant")) as cluster, cluster.client(timeout=120) as operator:
        for party, columns in PARTIES.items():
            ROWS[["id", *columns]].to_csv(cluster.file_of(party), index=False)
            cluster.serve_party(party)
        cluster.serve_aggregator()
        cluster.wait_for(*PARTIES)
        operator.train(TRAINED, **TRAIN)
        operator.train(TRAINED[:300], candidate=True, **TRAIN)
        yield cluster


@pytest.fixture
def plain(cluster):
    with cluster.client("web", "client", ["outcomes", "train"]) as client:
        yield client


@pytest.fixture
def analyst(cluster):
    with cluster.client("analyst", "client", ["explain", "train"]) as client:
        yield client


@pytest.fixture
def stub(cluster, plain):
    bundle = load_bundle(cluster.bundle("web", "client"))
    with open_channel(Address.parse(cluster.address), bundle, AGGREGATOR.host) as channel:
        yield aggregator_pb2_grpc.AggregatorServiceStub(channel)


def predictions(stub, **terms):
    """One call for each way to ask."""
    ids = ASKED["id"].astype(str).tolist()
    request, batch = pb.PredictRequest(**terms), pb.Batch(rows=len(ids), ids=ids, **terms)
    for each in ids:
        request.rows.add()["id"] = each
    return [
        lambda: stub.Predict(request),
        lambda: stub.PredictBatch(pb.PredictBatchRequest(batch=batch)),
        lambda: next(stub.PredictStream(iter([pb.PredictStreamRequest(batch=batch)]))),
    ]


def refusal_of(call):
    with pytest.raises(grpc.RpcError) as refusal:
        call()
    return refusal.value.code(), refusal.value.details()


@pytest.mark.parametrize("terms", [{"without": ["bank"]}, {"release": 2}])
def test_no_call_of_the_protos_takes_a_what_if_that_gives_opinions_away(stub, terms):
    for code, details in map(refusal_of, predictions(stub, **terms)):
        assert code == grpc.StatusCode.PERMISSION_DENIED and NEEDS_GRANT in details


def test_a_refusal_is_the_same_whether_or_not_a_guess_names_a_column(stub):
    calls = [
        call
        for guess in ("arrears_owed", "arrears", "nothing")
        for call in (
            lambda guess=guess: stub.Describe(pb.DescribeRequest(without=[guess])),
            *predictions(stub, without=[guess]),
        )
    ]
    ((code, details),) = set(map(refusal_of, calls))
    assert code == grpc.StatusCode.PERMISSION_DENIED and "arrears" not in details


def test_no_answer_names_a_partys_column(stub, plain, analyst):
    answers = [
        *(call() for call in predictions(stub, what_if=True, reasons=5)),
        *(stub.Describe(pb.DescribeRequest(release=release)) for release in (0, 2)),
        *(stub.Status(pb.StatusRequest(release=release)) for release in (0, 2)),
        stub.WatchTraining(pb.WatchTrainingRequest()),
        plain.releases(),
    ]
    assert [column for column in COLUMNS if column in str(answers)] == []
    assert plain.predict(ASKED, what_if=True).attrs["unseen"] == {"bank": 50}
    assert analyst.predict(ASKED, what_if=True).attrs["unseen"] == {"bank: kind_of_job": 50}
    assert {each.name: list(each.columns) for each in analyst.status().members} == PARTIES


def test_what_is_withheld_arrives_as_missing_and_not_as_zero(plain, analyst):
    assert [(each.ids_listed, each.record) for each in plain.status().members] == [(None, None)] * 2
    assert [(each.ids_listed, each.record.outcomes) for each in analyst.status().members] == [
        (len(ROWS), 0)
    ] * 2
    assert (len(analyst.watch_training().parties), plain.watch_training().parties) == (2, ())
    with pytest.raises(DeniedError, match=NEEDS_GRANT):
        plain.explain(ASKED[:1])
    assert analyst.explain(ASKED[:1]).agents[0].first_opinion > 0
