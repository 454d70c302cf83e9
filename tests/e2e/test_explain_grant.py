"""A client gets verdicts. Agents' opinions, whatever gives them away, and parties' columns need a grant."""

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


def test_a_client_gets_the_same_verdicts_without_the_grant(plain, analyst):
    assert plain.predict(ASKED, what_if=True).equals(analyst.predict(ASKED, what_if=True))
    assert plain.predict(ASKED, release=1)["probability"].notna().all()


@pytest.mark.parametrize(
    "ask",
    [
        lambda client: client.explain(ASKED[:1]).agents[0].first_opinion,
        lambda client: client.explain(client.predict(ASKED[:1])["id"].iloc[0]).agents[0].first_opinion,
        lambda client: client.explain(decision=client.predict(ASKED[:1])["decision"].iloc[0]).agents[0].share,
        lambda client: client.predict(ASKED, without=["bank"])["probability"].mean(),
        lambda client: client.predict(ASKED, release=2)["probability"].mean(),
        lambda client: client.correlations().loc["bank", "bureau"],
    ],
    ids=["a row", "an id", "its own decision", "without", "another release", "correlations"],
)
def test_each_way_to_an_opinion_needs_the_grant(plain, analyst, ask):
    with pytest.raises(DeniedError, match=NEEDS_GRANT):
        ask(plain)
    assert abs(ask(analyst)) > 0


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


def test_only_the_grant_shows_how_many_ids_a_party_has(plain, analyst):
    assert [each.ids_listed for each in plain.status().members] == [None, None]
    assert [each.ids_listed for each in analyst.status().members] == [len(ROWS)] * 2


def test_a_training_report_keeps_the_overlaps_and_not_what_each_party_adds(plain, analyst):
    whole, cut = analyst.watch_training(), plain.watch_training()
    assert (len(whole.parties), cut.parties, cut.scores) == (2, (), whole.scores)
    assert all(f"{each.party} {each.rows}" in cut.notes[-1] for each in whole.parties)


def test_the_commands_serve_a_client_without_the_grant_or_name_it(cluster, plain, wocbots, tmp_path):
    def run(command, *flags):
        return wocbots(command, f"grpc://{cluster.address}", *flags, *cluster.certs("web", "client"))

    ASKED.to_csv(table := tmp_path / "asked.csv", index=False)
    assert "present" in run("status").out and "trust" not in run("status").out
    assert "ROC AUC" in run("evaluate", table).out
    for flag in ("--without=bank", "--release=2", f"--report={tmp_path / 'report.html'}"):
        assert NEEDS_GRANT in run("evaluate", table, flag).error
    assert not (tmp_path / "report.html").exists()


def test_an_outcome_shows_its_reporter_no_agents_record(plain, analyst):
    plain.predict(ASKED[:1])
    plain.report_outcomes(ASKED[:1])
    assert [each.record.outcomes for each in analyst.status().members] == [1, 1]
    assert [each.record for each in plain.status().members] == [None, None]
    assert plain.roster()["state"].tolist() == ["present", "present"]
