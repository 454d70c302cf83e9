"""Parties learn without a label, within a budget that the aggregator keeps. The tests go on in order."""

from contextlib import closing

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from tests.cluster import Cluster, eventually
from tests.samples import loans
from tests.scripted_node import BlindNode
from tests.wiretap import Wiretap
from wocbots.errors import InputError, StateError
from wocbots.privacy.budget import epsilon_of, rho_of
from wocbots.reports.terminal import status_text, training_text
from wocbots.store.crowd.file import reading

pytestmark = pytest.mark.real_noise

EVERYONE = loans(2600).assign(score=lambda rows: rows["score"].fillna(0))
LABELS, NEW = EVERYONE[:2000].sort_values("default"), EVERYONE[2000:]
TRAIN = {"target": "default", "id_column": "id"}
FILES = {"bureau": ["score"], "bank": ["income", "age"], "shop": ["spend"]}


def sent(cluster, *methods):
    return [request for method, request in cluster.tap.calls() if method in methods]


def auc(cluster):
    verdicts = cluster.asker.predict(NEW)
    return roc_auc_score(NEW["default"] == "yes", verdicts["probability"])


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with (
        Cluster(tmp_path_factory.mktemp("hidden"), tls=False) as cluster,
        cluster.client(timeout=200) as client,
    ):
        cluster.serve_aggregator()
        cluster.asker, cluster.tap = client, Wiretap(cluster.address)
        for party, columns in FILES.items():
            EVERYONE[["id", *columns]].to_csv(cluster.file_of(party), index=False)
        cluster.serve_party("bureau")
        cluster.serve_party("bank", f"--join={cluster.tap.address}")
        cluster.wait_for("bureau", "bank")
        cluster.report = client.train(LABELS[["id", "default"]], **TRAIN)
        yield cluster


def test_the_default_spends_four_and_says_so(cluster):
    assert cluster.report.epsilon == pytest.approx(4)
    assert "This training spent ε = 4.00" in training_text(cluster.report, "")
    budget = (status := cluster.asker.status()).label_budget
    assert [each.party for each in budget.parties] == ["bank", "bureau"]
    assert budget.parties[0].sums == sum(
        len(each.answers["bank"]) // 8 for each in sent(cluster, "LearnFromSums")
    )
    assert budget.parties[0].epsilon == pytest.approx(epsilon_of(rho_of(4) / 2))
    assert "ε = 4.00, at δ = 1e-05" in status_text(status, "")
    assert auc(cluster) > 0.7
    assert abs(auc(cluster) - cluster.report.scores.roc_auc) < 0.08


def test_the_noise_that_a_party_is_told_of_adds_up_to_its_share(cluster):
    costs = [128**2 / 2 / each.deviations[0] ** 2 for each in sent(cluster, "SumLabels")]
    assert len(costs) == 3
    assert sum(costs) == pytest.approx(rho_of(4) / 2)


def test_a_party_gets_no_label_and_its_rows_in_no_order_of_theirs(cluster):
    first, (matching,) = sent(cluster, "SumLabels")[0], sent(cluster, "MatchIds")
    assert not sent(cluster, "Learn")
    assert list(first.ids) == list(matching.ids) == sorted(LABELS["id"])
    assert len({first.labels[start : start + 33] for start in range(0, len(first.labels), 33)}) == 2 * 1600


def test_the_same_training_again_gets_the_same_answers_for_nothing(cluster):
    cluster.restart("aggregator")
    cluster.wait_for("bureau", "bank")
    before = [dict(each.answers) for each in sent(cluster, "LearnFromSums")]
    report = cluster.asker.train(LABELS[["id", "default"]], **TRAIN, candidate=True)
    assert [dict(each.answers) for each in sent(cluster, "LearnFromSums")] == before * 2
    assert (report.epsilon, report.label_budget.epsilon) == (0, pytest.approx(4))


def test_other_labels_and_weights_change_nothing_else_that_a_party_is_first_sent(cluster):
    other = LABELS.assign(default=np.random.default_rng(0).permutation(LABELS["default"])).sort_values(
        "default"
    )
    other = other.assign(count=np.where(other["default"] == "yes", 3, 1))[["id", "default", "count"]]
    report = cluster.asker.train(other, **TRAIN, weight="count", candidate=True, epsilon=1)
    first, latest = (each for each in sent(cluster, "SumLabels")[::6] if not each.stage)
    for request in (first, latest):
        for field in ("version", "deviations", "key", "labels"):
            request.ClearField(field)
    assert first == latest
    assert report.epsilon == pytest.approx(1)
    assert report.label_budget.epsilon == pytest.approx(epsilon_of(rho_of(4) + rho_of(1)))
    assert any("worth about" in note for note in report.notes)


def test_an_outcome_tells_a_party_nothing(cluster):
    cluster.asker.report_outcomes(NEW[["id", "default"]][:1])
    cluster.asker.predict(NEW[:1])  # which follows it down the same stream
    assert not sent(cluster, "UpdateTrust")


@pytest.mark.parametrize("epsilon", [0, -1, float("nan")])
def test_an_epsilon_that_is_not_positive_is_refused(cluster, epsilon):
    with pytest.raises(InputError, match="must be a positive number"):
        cluster.asker.train(LABELS, **TRAIN, everyone=True, epsilon=epsilon)


def test_a_model_of_its_own_needs_in_house(cluster):
    cluster.serve_party("shop", "--model=sklearn.linear_model:LogisticRegression")
    cluster.wait_for("shop")
    with pytest.raises(StateError, match="--in-house shop"):
        cluster.asker.train(LABELS, **TRAIN)
    cluster.kill("shop")
    eventually(lambda: cluster.states()["shop"].notes)


def test_a_newcomer_hears_the_others_but_never_one_who_saw_the_labels(cluster):
    cluster.serve_party("shop")
    cluster.wait_for("shop")
    before, asked = auc(cluster), len(sent(cluster, "SumLabels"))
    report = cluster.asker.train(LABELS.assign(mine=LABELS["spend"]), **TRAIN, own=["mine"])
    assert report.trained == ("shop", "own")
    assert [each.party for each in report.parties] == ["shop", "own"]
    assert report.epsilon == pytest.approx(epsilon_of(rho_of(4) / 3))
    assert len(sent(cluster, "SumLabels")) == asked
    assert {record.accuracy for record in sent(cluster, "ShouldInteract")[-1].records.values()} == {0}
    with reading(cluster.crowd) as file:
        crowd = file.crowd()
    assert crowd.hearing_of["shop"].stages[1].pool.agents == ("bank", "bureau", "shop")
    assert crowd.hearing_of["own"].stages[1].pool.agents == ("bank", "bureau", "shop", "own")
    cluster.restart("shop")
    cluster.wait_for("shop")
    verdicts = cluster.asker.predict(NEW.assign(mine=NEW["spend"]))
    assert roc_auc_score(NEW["default"] == "yes", verdicts["probability"]) > before


class Cheat(BlindNode):
    """It sends whatever `make` makes of the encrypted labels."""

    def __init__(self, aggregator, make):
        self.sums_of = make
        super().__init__(aggregator, "cheat", dict.fromkeys(EVERYONE["id"], 0.0))


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda labels: labels[: 201 * 66], "it sent 201 sums, and the limit is 200"),
        (lambda labels: labels[:65], "its sums have 65 bytes"),
        (lambda labels: bytes(66), "a sum is not a pair of points"),
        (lambda labels: labels[:33] + labels[99:132], "a sum decrypts to a number out of range"),
    ],
)
def test_a_party_with_bad_sums_is_named_and_gets_no_answer(cluster, make, reason):
    before = cluster.asker.status()
    with closing(Cheat(cluster.address, make)) as node:
        cluster.wait_for("cheat")
        with pytest.raises(StateError, match=f"cheat was left out, because {reason}"):
            cluster.asker.train(LABELS, **TRAIN)
    after = cluster.asker.status()
    assert node.calls[-1] == "SumLabels"
    assert (after.label_budget, after.trust_version) == (before.label_budget, before.trust_version)
    eventually(lambda: cluster.states()["cheat"].notes)


def test_the_others_are_trained_without_it(cluster):
    with closing(Cheat(cluster.address, lambda labels: bytes(66))) as node:
        cluster.wait_for("cheat")
        report = cluster.asker.train(LABELS.assign(mine=LABELS["spend"]), **TRAIN, everyone=True)
    assert report.trained == ("bank", "bureau", "shop", "own")
    assert any(note.startswith("cheat was left out") for note in report.notes)
    assert node.calls[-1] == "SumLabels"
    assert report.scores.roc_auc > 0.7
