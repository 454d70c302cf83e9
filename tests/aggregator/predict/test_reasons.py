"""Reasons and a stored threshold, from parties."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from tests.consortium import Consortium
from tests.samples import loans
from wocbots.errors import InputError
from wocbots.reports.evaluation.ablation import worth_of_left_out
from wocbots.reports.evaluation.scores import evaluate

pytestmark = pytest.mark.usefixtures("quick_cryptography")

EVERYONE = loans(1300)
TRAINING_ROWS, NEW = EVERYONE[:1000], EVERYONE[1000:]
TRAIN = {"target": "default", "id_column": "id"}
REASONS = ["reason_1", "reason_2", "reason_3"]


def serve(consortium):
    consortium.serve_aggregator()
    consortium.serve_party("bureau", reasons=consortium.folder / "words.toml")
    consortium.serve_party("bank")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The bureau has words for two of its columns. The bank has no file, and holds four rows in five."""
    with Consortium(tmp_path_factory.mktemp("reasons")) as consortium:
        EVERYONE[["id", "score", "age", "job"]].to_csv(consortium.file_of("bureau"), index=False)
        EVERYONE[EVERYONE.index % 5 > 0][["id", "income", "spend"]].to_csv(
            consortium.file_of("bank"), index=False
        )
        words = consortium.folder / "words.toml"
        words.write_text(
            'score = {positive = "Poor record", negative = "Good record"}\nage = "Años"\n', "utf-8"
        )
        serve(consortium)
        with consortium.client() as client:
            consortium.report = client.train(TRAINING_ROWS, **TRAIN, costs=(3, 1))
            consortium.verdicts = client.predict(NEW, reasons=3, request_id="first")
    return consortium


@pytest.fixture
def consortium(trained, tmp_path):
    with trained.copy_to(tmp_path / "copy") as consortium:
        serve(consortium)
        yield consortium


@pytest.fixture
def client(consortium):
    return consortium.client()


def test_reasons_are_in_a_partys_own_words_or_else_just_its_name(trained):
    verdicts = trained.verdicts
    said = set(verdicts[REASONS].to_numpy().ravel()) - {"", "nothing stood out", "bank holds no record"}
    assert said == {"Poor record", "Good record", "Años", "bureau", "bank"}
    refused = verdicts["prediction"].eq("yes")
    assert verdicts["reason_1"][refused & (NEW["score"] > 1.5)].eq("Poor record").mean() > 0.7
    assert not verdicts[REASONS][refused].eq("Good record").any(axis=None)
    assert not verdicts[REASONS][NEW.index % 5 == 0].eq("bank").any(axis=None)


def test_a_decision_keeps_its_reasons_which_agree_with_its_shares(
    trained, consortium, client, wocbots, tmp_path
):
    given = {row.decision: tuple(filter(None, row[-3:])) for row in trained.verdicts.itertuples()}
    for decision in list(given)[:30]:
        story = client.explain(decision=decision)
        assert story.reasons == given[decision]
        toward = {
            each.name: each.share * (1 if story.prediction == "yes" else -1) > 0 for each in story.agents
        }
        assert any(each.startswith("bank") for each in story.reasons) <= toward["bank"]
        assert bool({"Poor record", "Good record", "Años", "bureau"} & {*story.reasons}) <= toward["bureau"]
    assert {each.decision: each.reasons for each in client.find_decisions()}.items() >= given.items()
    assert wocbots("history", consortium.crowd, "--out", tmp_path / "history.db").ok
    with closing(sqlite3.connect(tmp_path / "history.db")) as history:
        query = "SELECT reason FROM reasons JOIN verdicts USING (verdict) WHERE decision = 7 ORDER BY number"
        assert tuple(each for (each,) in history.execute(query)) == given[7]


def test_a_retry_gets_the_same_reasons_and_may_not_ask_for_others(trained, client):
    pd.testing.assert_frame_equal(client.predict(NEW, reasons=3, request_id="first"), trained.verdicts)
    with pytest.raises(InputError, match="another number of reasons"):
        client.predict(NEW, request_id="first")


def test_requests_that_arrive_together_each_get_their_own_reasons(client):
    terms = [{"reasons": row % 3, "threshold": (0.1, 0.9)[row % 2], "what_if": True} for row in range(24)]

    def ask(row):
        return client.predict(NEW[row : row + 1], **terms[row]).drop(columns="probability")

    with ThreadPoolExecutor(12) as threads:
        together = list(threads.map(ask, range(24)))
    assert all(each.equals(ask(row)) for row, each in enumerate(together))


def test_a_decision_has_the_releases_threshold_unless_its_request_gave_one(trained, client):
    verdicts = trained.verdicts
    assert trained.report.threshold == client.describe().threshold == 0.25
    assert (verdicts["prediction"].eq("yes") == verdicts["probability"].ge(0.25)).all()
    row = verdicts[verdicts["probability"].between(0.25, 0.49)][:1]
    again = client.predict(row[["id"]], threshold=0.6)
    stories = [client.explain(decision=each["decision"].item()) for each in (row, again)]
    assert [(each.prediction, each.threshold) for each in stories] == [("yes", 0.25), ("no", 0.6)]
    with pytest.raises(InputError, match="two positive numbers"):
        client.train(TRAINING_ROWS, **TRAIN, everyone=True, costs=(-1, 1))


def test_train_gives_the_worth_that_without_gives_on_new_rows(tmp_path):
    """Income and spend tell most together, so the bank's second thoughts carry much of what the lender knows."""
    everyone, rows = loans(4000), 2500
    with Consortium(tmp_path) as consortium, consortium.client() as client:
        everyone[everyone.index % 9 > 0][["id", "income", "score"]].to_csv(
            consortium.file_of("bank"), index=False
        )
        consortium.serve_aggregator(in_house=["bank"])
        consortium.serve_party("bank")
        report = client.train(everyone[:rows], **TRAIN, own=["spend"], reasons={"spend": "Spending"})
        assert "Spending" in set(client.predict(everyone[rows:], reasons=1, what_if=True)["reason_1"])
        assert [each.party for each in report.parties] == ["own", "bank"]
        new = client.labelled(everyone[rows:], None, None)
        for each in report.parties:
            worth = worth_of_left_out(client, evaluate(client, new, [each.party]))
            assert 0.03 < each.adds_low < worth.adds < each.adds_high


def test_forgetting_an_id_wipes_its_reasons_and_keeps_its_neighbours(consortium, client):
    asked = client.predict(TRAINING_ROWS[:3], reasons=2)
    client.forget(asked["id"][1])
    assert client.explain(decision=asked["decision"][2]).reasons[0] == asked["reason_1"][2]
    with closing(sqlite3.connect(consortium.crowd)) as file:
        (packed,) = file.execute("SELECT reasons FROM rounds ORDER BY id DESC").fetchone()
    assert np.frombuffer(packed, "<i4").reshape(3, 2).any(axis=1).tolist() == [True, False, True]
