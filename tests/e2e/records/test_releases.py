"""Releases of two parties under mutual TLS: what crosses gRPC, and crashes. Each test starts with the first live."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import cycle
from unittest.mock import patch

import pytest

from tests.cluster import Cluster, eventually
from tests.two_releases import ASKED, PARTIES, TRAINING_ROWS, found, live, probabilities, train
from wocbots.client.local import LocalCrowd
from wocbots.errors import DeniedError, InputError, NotFoundError, StateError, UnreachableError


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    founded = found(tmp_path_factory.mktemp("releases"))
    with Cluster(founded.folder) as cluster:
        cluster.expected = founded.expected
        cluster.serve_aggregator("--approve-changes")
        for party in PARTIES:
            cluster.serve_party(party, "--listen=127.0.0.1:0")
        yield cluster


@pytest.fixture
def client(cluster):
    cluster.wait_for(*PARTIES)
    with cluster.client(timeout=120) as client:
        client.promote(1)
        yield client


@pytest.fixture
def command(cluster, wocbots, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WOCBOTS_CERTS", str(cluster.bundle("operator", "operator")))
    return lambda name, *arguments: wocbots(name, f"grpc://{cluster.address}", *arguments)


def test_decisions_outcomes_and_releases_cross_grpc_as_the_file_has_them(cluster, client):
    assert [probabilities(client, release=each) for each in (1, 2)] == list(cluster.expected.values())
    with cluster.client("branch", "client", ["outcomes"]) as branch:
        told = branch.predict(ASKED, threshold=0.3, request_id="monday")
        assert branch.predict(ASKED, threshold=0.3, request_id="monday").equals(told)
        receipt = branch.report_outcomes(told.assign(default=ASKED["default"]), decision_column="decision")
    assert (receipt.new, client.remove("shop").release, live(client)) == (40, receipt.release + 1, 1)
    stored, number = LocalCrowd(cluster.crowd), told["decision"].iloc[0]
    assert client.releases() == stored.releases() and client.releases()[-2].made_by == "branch"
    assert client.decisions().equals(stored.decisions())
    assert client.decisions(last=40)["outcome"].tolist() == ASKED["default"].tolist()
    assert (replay := client.explain(decision=number)) == stored.explain(decision=number)
    assert (replay.caller, replay.threshold) == ("branch", 0.3)


def test_a_refusal_crosses_grpc_with_its_kind_and_its_words(cluster, client):
    (number,) = client.predict(ASKED[:1], request_id="tuesday")["decision"]
    with pytest.raises(InputError, match="given before"):
        client.predict(ASKED[1:2], request_id="tuesday")
    with cluster.client("web", "client", ["explain"]) as web, pytest.raises(DeniedError, match="an operator"):
        web.explain(decision=number)
    with pytest.raises(NotFoundError, match="no release 1000000"):
        client.promote(10**6)
    with pytest.raises(StateError, match="give --candidate"):
        train(client, 0, everyone=True, positive="no")


def test_a_table_in_parts_goes_on_through_a_promotion_unless_its_labels_would_change(cluster, client):
    swapped = train(client, 3, candidate=True, positive="no").release
    parts = client.predict_batches([ASKED] * 3)
    next(parts)
    client.promote(2)
    assert next(parts)["probability"].tolist() == cluster.expected[2]
    client.promote(swapped)
    stored = client.count_decisions()
    with pytest.raises(StateError, match="other labels"):
        next(parts)
    assert client.count_decisions() == stored


def test_ctrl_c_leaves_the_training_running_and_says_how_to_watch_it(cluster, client, command):
    TRAINING_ROWS.to_csv("labels.csv", index=False)
    with patch("wocbots_cli.output.note", side_effect=KeyboardInterrupt):
        stopped = command("train", "labels.csv", "--id=id", "--target=default", "--candidate")
    assert not stopped.ok and "The training goes on" in stopped.notes
    assert f"`wocbots training grpc://{cluster.address}`" in stopped.notes
    assert "is held" in command("training").out


@pytest.mark.parametrize("victim", ["aggregator", "shop"])
def test_a_kill_during_promotions_leaves_one_whole_release_live(cluster, client, victim):
    done = [1]

    def promote_until_refused():
        with cluster.client(timeout=2) as hurried, suppress(UnreachableError, StateError):
            for release in cycle([2, 1]):
                hurried.promote(release)
                done.append(release)

    def promotions():
        return sum(len(each.promotions) for each in client.releases())

    before = promotions() - len(done)
    with ThreadPoolExecutor(1) as pool:
        promoting = pool.submit(promote_until_refused)
        eventually(lambda: len(done) > 5 or promoting.done())
        cluster.kill(victim)
        promoting.result()
    cluster.restart(victim)
    cluster.wait_for(*PARTIES)
    assert (unacknowledged := promotions() - before - len(done)) in (0, 1)
    assert live(client) == (3 - done[-1] if unacknowledged else done[-1])
    verdicts = client.predict(ASKED)
    assert verdicts["probability"].tolist() == cluster.expected[live(client)]
    assert (set(verdicts["release"]), set(verdicts["absent"])) == ({live(client)}, {""})


def test_a_request_whose_answer_was_lost_in_a_crash_makes_one_decision_a_row(cluster, client):
    call, lost, before = client._stub.PredictBatch, [], client.count_decisions()

    def lose_the_first_answer(request, **terms):
        if not lost:
            lost.append(call(request, **terms))
            cluster.restart("aggregator")
        return call(request, **terms)

    with patch.object(client._stub, "PredictBatch", lose_the_first_answer):
        told = client.predict(ASKED)
    assert told["decision"].iloc[0] == lost[0].verdicts.first_decision
    assert client.count_decisions() == before + 40
