"""Parties learn without a label, within a budget that the aggregator keeps."""

from dataclasses import asdict, replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from tests.consortium import Consortium
from tests.samples import loans
from wocbots.errors import InputError, StateError
from wocbots.learners.additive.messages import Sums
from wocbots.privacy.budget import epsilon_of, rho_of
from wocbots.reports.status import status_text
from wocbots.reports.training import training_text
from wocbots.store.at_rest import reading
from wocbots.training.hidden_labels.shares import FOR_THE_COUNT

pytestmark = pytest.mark.usefixtures("quick_matching")

EVERYONE = loans(2600).assign(score=lambda rows: rows["score"].fillna(0))
LABELS, NEW = EVERYONE[:2000].sort_values("default"), EVERYONE[2000:]
TRAIN = {"target": "default", "id_column": "id"}
FILES = {"bureau": ["score"], "bank": ["income", "age"], "shop": ["spend"]}


def answers_to_the_bank(consortium):
    return [each.answers["bank"][-1].values.tolist() for each in consortium.sent("bank", "learn_from_sums")]


def first_request(consortium):
    return consortium.sent("bank", "sum_labels")[0].request


def auc(client, rows=NEW):
    return roc_auc_score(rows["default"] == "yes", client.predict(rows)["probability"])


def serve(consortium):
    consortium.serve_aggregator()
    consortium.serve_party("bureau")
    consortium.serve_party("bank")


def serve_cheat(consortium, make):
    """A party that sends whatever `make` makes of the encrypted labels."""

    def sums(call, honest):
        return {"cheat": [Sums(make(call.request.briefings["cheat"].offer.labels))]}

    EVERYONE[["id", "noise"]].to_csv(consortium.file_of("cheat"), index=False)
    consortium.scripts["cheat"]["sum_labels"] = sums
    consortium.serve_party("cheat")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    with Consortium(tmp_path_factory.mktemp("hidden")) as consortium:
        for party, columns in FILES.items():
            EVERYONE[["id", *columns]].to_csv(consortium.file_of(party), index=False)
        serve(consortium)
        consortium.report = consortium.client().train(LABELS[["id", "default"]], **TRAIN)
    return consortium


@pytest.fixture
def consortium(trained, tmp_path):
    with trained.copy_to(tmp_path) as consortium:
        serve(consortium)
        yield consortium


@pytest.fixture
def client(consortium):
    return consortium.client()


def test_the_default_spends_four_and_says_so(trained, client):
    assert trained.report.epsilon == pytest.approx(4)
    assert "This training spent ε = 4.00" in training_text(trained.report, "")
    budget = (status := client.status()).label_budget
    assert [each.party for each in budget.parties] == ["bank", "bureau"]
    assert budget.parties[0].sums == sum(map(len, answers_to_the_bank(trained))) + 2  # and two counts
    assert budget.parties[0].epsilon == pytest.approx(epsilon_of(rho_of(4) / 2))
    assert "ε = 4.00 in all, at δ = 1e-05" in status_text(status, "")
    assert auc(client) > 0.7
    assert abs(auc(client) - trained.report.scores.roc_auc) < 0.08


def test_the_noise_that_a_party_is_told_of_adds_up_to_its_share(trained):
    costs = np.zeros(len(LABELS))
    for offer in (each.request.briefings["bank"].offer for each in trained.sent("bank", "sum_labels")):
        costs[offer.rows] += (128 * offer.weights / offer.deviation) ** 2 / 2
    assert costs == pytest.approx((1 - FOR_THE_COUNT) * rho_of(4) / 2)


def test_a_party_gets_no_label_and_its_rows_in_no_order_of_theirs(trained):
    first, (matching,) = first_request(trained).given, trained.sent("bank", "match_ids")
    assert not trained.sent("bank", "learn")
    assert list(first.rows.ids) == list(matching.rows.ids) == sorted(LABELS["id"])
    points = first_request(trained).briefings["bank"].offer.labels
    assert len({points[start : start + 33] for start in range(0, len(points), 33)}) == 2 * 1600


def test_the_same_training_after_a_restart_gets_the_same_answers_for_nothing(trained, consortium, client):
    report = client.train(LABELS[["id", "default"]], **TRAIN, candidate=True)
    assert answers_to_the_bank(consortium) == answers_to_the_bank(trained)
    assert (report.epsilon, report.label_budget.epsilon) == (0, pytest.approx(4))


def test_other_labels_and_weights_change_nothing_else_that_a_party_is_first_sent(trained, consortium, client):
    other = LABELS.assign(default=np.random.default_rng(0).permutation(LABELS["default"])).sort_values(
        "default"
    )
    other = other.assign(count=np.where(other["default"] == "yes", 3, 1))[["id", "default", "count"]]
    report = client.train(other, **TRAIN, weight="count", candidate=True, epsilon=1)
    first, latest = (
        (asdict(replace(each.given, key=b"")), (offer := each.briefings["bank"].offer).rows, offer.weights)
        for each in map(first_request, (trained, consortium))
    )
    np.testing.assert_equal(first, latest)
    assert report.epsilon == pytest.approx(1)
    assert report.label_budget.epsilon == pytest.approx(epsilon_of(rho_of(4) + rho_of(1)))
    assert any("worth about" in note for note in report.notes)


def test_an_outcome_tells_a_party_nothing(consortium, client):
    client.predict(NEW[:1])
    assert client.report_outcomes(NEW[["id", "default"]][:1]).new == 1
    client.predict(NEW[:1])  # by when any call that the outcome set off has been made
    assert not consortium.sent("bank", "update_trust")


@pytest.mark.parametrize("epsilon", [0, -1, float("nan")])
def test_an_epsilon_that_is_not_positive_is_refused(client, epsilon):
    with pytest.raises(InputError, match="must be a positive number"):
        client.train(LABELS, **TRAIN, everyone=True, epsilon=epsilon)


def test_a_model_of_its_own_needs_in_house(consortium, client):
    consortium.serve_party("shop", model="sklearn.linear_model:LogisticRegression")
    with pytest.raises(StateError, match="--in-house shop"):
        client.train(LABELS, **TRAIN)


def test_a_newcomer_hears_the_others_but_never_one_who_saw_the_labels(consortium, client):
    consortium.serve_party("shop")
    before = auc(client)
    report = client.train(LABELS.assign(mine=LABELS["spend"]), **TRAIN, own=["mine"])
    assert report.trained == ("shop", "own")
    assert [each.party for each in report.parties] == ["shop", "own"]
    assert report.epsilon == pytest.approx(epsilon_of(rho_of(4) / 3))
    assert not consortium.sent("bank", "sum_labels")
    assert {
        record.accuracy for record in consortium.sent("bank", "should_interact")[-1].records.values()
    } == {0}
    with reading(consortium.crowd) as file:
        crowd = file.crowd()
    assert crowd.hearing_of["shop"].stages[1].pool.agents == ("bank", "bureau", "shop")
    assert crowd.hearing_of["own"].stages[1].pool.agents == ("bank", "bureau", "shop", "own")
    consortium.restart("shop")
    assert auc(client, NEW.assign(mine=NEW["spend"])) > before


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda labels: labels[: 701 * 66], "it sent 701 sums, and the limit is 700"),
        (lambda labels: labels[:65], "its sums have 65 bytes"),
        (lambda labels: bytes(66), "a sum is not a pair of points"),
        (lambda labels: labels[:33] + labels[99:132], "a sum decrypts to a number out of range"),
    ],
)
def test_a_party_with_bad_sums_is_named_and_gets_no_answer(consortium, client, make, reason):
    before = client.status()
    serve_cheat(consortium, make)
    with pytest.raises(StateError, match=f"cheat was left out, because {reason}"):
        client.train(LABELS, **TRAIN)
    after = client.status()
    assert consortium.calls["cheat"][-1].method == "sum_labels"
    assert after.trust_version == before.trust_version
    assert [each.bits for each in after.label_budget.parties if each.party == "cheat"] == [0]


def test_the_others_are_trained_without_it(consortium, client):
    consortium.serve_party("shop")
    serve_cheat(consortium, lambda labels: bytes(66))
    report = client.train(LABELS.assign(mine=LABELS["spend"]), **TRAIN, own=["mine"], everyone=True)
    assert report.trained == ("bank", "bureau", "shop", "own")
    assert any(note.startswith("cheat was left out") for note in report.notes)
    assert consortium.calls["cheat"][-1].method == "sum_labels"
    assert report.scores.roc_auc > 0.7
