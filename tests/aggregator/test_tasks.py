"""Three in-house parties answer a question of each task, in one process."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import d2_log_loss_score, d2_tweedie_score

from tests.consortium import Consortium
from tests.made_up.policies import COLUMNS, QUESTIONS, policies
from wocbots.crowd.crowd import Settings
from wocbots.errors import InputError

pytestmark = pytest.mark.usefixtures("quick_cryptography")

KNOWN, NEW = policies(2000), policies(2000, seed=1)
ASKED = NEW[["id", "years"]]
NUMBERS = ("regression", "poisson", "tweedie")


def serve(consortium, party, rows=slice(None)):
    pd.concat([KNOWN, NEW])[["id", COLUMNS[party]]][rows].to_csv(consortium.file_of(party), index=False)
    consortium.serve_party(party)


def train(client, task, **more):
    return client.train(KNOWN, id_column="id", task=task, **QUESTIONS[task], **more)


def explained(task, verdicts):
    labels = NEW[QUESTIONS[task]["target"]]
    if task == "multiclass":
        return d2_log_loss_score(labels, verdicts.filter(like="probability_"))
    return d2_tweedie_score(labels, verdicts["prediction"], power={"poisson": 1, "tweedie": 1.5}.get(task, 0))


def coverage(task, verdicts):
    return NEW[QUESTIONS[task]["target"]].between(verdicts["lower"], verdicts["upper"]).mean()


def width(verdicts):
    return (verdicts["upper"] - verdicts["lower"]).mean()


@pytest.fixture(scope="module")
def insurer(tmp_path_factory):
    """The garage has no record of one policy in ten."""
    with Consortium(tmp_path_factory.mktemp("tasks")) as consortium:
        consortium.serve_aggregator(in_house=list(COLUMNS))
        for party in COLUMNS:
            serve(consortium, party, np.arange(4000) % 10 > 0 if party == "garage" else slice(None))
        consortium.reports = {task: train(consortium.client(question=task), task) for task in QUESTIONS}
        yield consortium


@pytest.mark.parametrize(
    ("task", "least"), [("multiclass", 0.38), ("regression", 0.8), ("poisson", 0.73), ("tweedie", 0.55)]
)
def test_new_rows_are_predicted_well_and_every_party_adds(insurer, task, least):
    report, found = (
        insurer.reports[task],
        explained(task, insurer.client(question=task).predict(ASKED, what_if=True)),
    )
    assert found > least and report.measures.crowd["d2"] == approx(found, abs=0.15)  # on 400 rows
    assert [each.adds > 0 for each in report.parties] == [True] * 3


def test_classes_get_a_probability_each_and_an_honest_confidence(insurer):
    verdicts = insurer.client(question="multiclass").predict(ASKED, what_if=True)
    each = verdicts[["probability_fast", "probability_manual", "probability_slow"]]
    assert each.sum(axis=1).to_numpy() == approx(1) and verdicts["probability"].equals(each.max(axis=1))
    assert ("probability_" + verdicts["prediction"]).tolist() == each.idxmax(axis=1).tolist()
    right = (verdicts["prediction"] == NEW["queue"]).groupby(verdicts["confidence"]).mean()
    assert right["very high"] > 0.92 and right["low"] < 0.7


@pytest.mark.parametrize("task", NUMBERS)
def test_intervals_cover_nine_in_ten_and_widen_without_a_party(insurer, task):
    client, labels = insurer.client(question=task), NEW[QUESTIONS[task]["target"]]
    whole, lacking = client.predict(ASKED, what_if=True), client.predict(ASKED, without=["driver"])
    assert list(whole) == ["id", "prediction", "lower", "upper", "absent", "decision", "release"]
    for verdicts in (whole, lacking):
        assert coverage(task, verdicts) == approx(0.9, abs=0.04)
        assert verdicts["prediction"].between(verdicts["lower"], verdicts["upper"]).all()
        assert verdicts["prediction"].mean() == approx(labels.mean(), abs=0.07 * labels.std())
    assert width(lacking) > 1.15 * width(whole)


def test_a_row_that_a_party_lacks_gets_a_wider_interval(insurer):
    verdicts = insurer.client(question="regression").predict(ASKED, what_if=True)
    lacked = verdicts["absent"] == "garage (no such id)"
    assert lacked.sum() == 200 and width(verdicts[lacked]) > 1.2 * width(verdicts[~lacked])


def test_a_count_is_for_the_requests_exposure_or_else_for_one(insurer):
    client = insurer.client(question="poisson")
    given, plain = client.predict(ASKED[:50], what_if=True), client.predict(ASKED[:50][["id"]], what_if=True)
    assert given["prediction"].to_numpy() == approx(plain["prediction"] * ASKED["years"][:50])
    assert client.predict(ASKED[1:2], what_if=True)["prediction"][1] == approx(given["prediction"][1])
    assert 'There is no column "years", so each prediction is for an exposure of 1.' in plain.attrs["notes"]
    with pytest.raises(InputError, match="An exposure is above 0"):
        client.predict(ASKED[:1].assign(years=0))


@pytest.mark.parametrize("task", ["multiclass", "tweedie"])
def test_a_decision_is_stored_whole(insurer, task):
    client = insurer.client(question=task)
    first = client.predict(ASKED[:5], request_id=task)
    pd.testing.assert_frame_equal(client.predict(ASKED[:5], request_id=task), first)
    client.forget(ASKED["id"][1])
    assert client.decisions()["prediction"].tolist() == [str(each) for each in first["prediction"].drop(1)]


def test_what_needs_a_yes_or_a_no_is_refused(insurer):
    client = insurer.client(question="poisson")
    for refused in (
        lambda: client.predict(ASKED[:1], threshold=0.3),
        lambda: train(client, "poisson", everyone=True, costs=(5, 1)),
        lambda: train(client, "poisson", everyone=True, settings=Settings("paper")),
    ):
        with pytest.raises(
            InputError, match="works only for the task binary, and this crowd's task is poisson"
        ):
            refused()


def test_a_party_joins_and_another_leaves_and_the_intervals_hold(tmp_path):
    with Consortium(tmp_path) as consortium:
        consortium.serve_aggregator(in_house=list(COLUMNS))
        serve(consortium, "driver")
        client, asked = consortium.client(), NEW[["id", "years", "area"]]
        train(client, "poisson", own=["area"])
        before = client.predict(asked, what_if=True)
        serve(consortium, "garage")
        assert client.train(KNOWN, id_column="id", target="claims").trained == ("garage",)  # the task is kept
        joined = client.predict(asked, what_if=True)
        client.remove("driver")
        after = client.predict(asked, what_if=True)
    assert width(joined) < min(width(before), width(after))
    assert [coverage("poisson", each) for each in (before, joined, after)] == approx([0.9] * 3, abs=0.04)
