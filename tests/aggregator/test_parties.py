"""Four parties with their own files. They are trained once, and each test has a copy of them."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import roc_auc_score

from tests.consortium import Consortium
from tests.samples import COLUMN_SETS, labels, loans

pytestmark = pytest.mark.usefixtures("quick_cryptography")

PARTIES = dict(zip(["registry", "bank", "shop", "bureau"], COLUMN_SETS, strict=True))
EVERYONE = loans(12_000)
TRAINING_ROWS, NEW, LATER = EVERYONE[:5000], EVERYONE[5000:9000], EVERYONE[9000:]
OPINIONS = ["truth", "update_prediction"]  # the calls that an agent answers with one
TRAIN = {"target": "default", "id_column": "id"}


def probability(client, frame=NEW, **options):
    return client.predict(frame[["id"]], **options)["probability"]


def auc(client, **options):
    return roc_auc_score(labels(NEW), probability(client, **options).fillna(labels(TRAINING_ROWS).mean()))


def models_of(consortium, party):
    with closing(sqlite3.connect(consortium.file_of(party).with_suffix(".models"))) as connection:
        return connection.execute("SELECT * FROM models").fetchall()


@pytest.fixture(scope="module")
def founded(tmp_path_factory):
    """Three parties are trained, the bureau joins, and at last all four are trained again."""
    with Consortium(tmp_path_factory.mktemp("parties")) as consortium, consortium.client() as client:
        for place, (party, columns) in enumerate(PARTIES.items()):
            share = 0.7 if party == "registry" else 1
            EVERYONE[["id", *columns]].sample(frac=share, random_state=place).to_csv(
                consortium.file_of(party), index=False
            )
        for party in (first := list(PARTIES)[:3]):
            consortium.serve_party(party)
        consortium.serve_aggregator()
        consortium.seen = {"report": client.train(TRAINING_ROWS, **TRAIN), "three": auc(client)}
        consortium.seen["weights"] = [models_of(consortium, party) for party in first]
        consortium.serve_party("bureau")
        consortium.seen |= {
            "waiting": auc(client),
            "join": client.train(TRAINING_ROWS, **TRAIN),
            "joined": auc(client),
        }
        consortium.seen["weights after"] = [models_of(consortium, party) for party in first]
        consortium.seen |= {
            "all": client.train(TRAINING_ROWS, **TRAIN, everyone=True),
            "retrained": auc(client),
        }
    return consortium


@pytest.fixture
def consortium(founded, tmp_path):
    with founded.copy_to(tmp_path) as consortium:
        for party in PARTIES:
            consortium.serve_party(party)
        consortium.serve_aggregator(quorum=2)
        yield consortium


def test_train_reports_each_partys_overlap_and_what_it_adds(founded):
    parties = {each.party: each for each in founded.seen["all"].parties}
    assert (parties["bank"].rows, parties["registry"].rows / 5000) == (5000, approx(0.7, abs=0.02))
    assert min(each.adds for each in parties.values()) > 0.005
    assert founded.seen["all"].scores.roc_auc == approx(founded.seen["retrained"], abs=0.04)


def test_a_newcomer_retrains_no_one_and_brings_most_of_what_retraining_would(founded):
    seen = founded.seen
    assert seen["join"].trained == ("bureau",) and seen["weights"] == seen["weights after"]
    assert seen["waiting"] == seen["three"] < seen["retrained"] - 0.02
    assert seen["joined"] - seen["three"] >= 0.8 * (seen["retrained"] - seen["three"])


def test_a_shift_in_the_base_rate_suspends_no_one(consortium):
    client = consortium.client()
    shifted = pd.concat([LATER[labels(LATER)][-450:], LATER[~labels(LATER)][-50:]])
    probability(client, shifted)
    assert client.report_outcomes(shifted).suspended == {}


@pytest.mark.parametrize(
    ("calls", "factor", "rows"),
    [(OPINIONS, -1, 100), (OPINIONS, 1e6, 600), (["update_prediction"], -1, 1100)],
    ids=["inverts", "exaggerates", "second thoughts"],
)
def test_a_liar_is_suspended_after_500_outcomes_and_heeded_again_once_honest(consortium, calls, factor, rows):
    client, told = consortium.client(), LATER[rows : rows + 500]

    def lie(call, answer):
        return answer and replace(answer, log_odds=factor * answer.log_odds, next=lie(call, answer.next))

    consortium.scripts["shop"] |= dict.fromkeys(calls, lie)
    probability(client, told)
    assert (
        list(client.report_outcomes(told).suspended) == ["shop"]
        and consortium.states()["shop"].state == "suspended"
    )
    assert auc(client) == approx(auc(client, without=["shop"]), abs=0.01)
    consortium.scripts["shop"].clear()
    mended = NEW[rows + 400 : rows + 900]
    probability(client, mended)
    assert client.report_outcomes(mended).suspended == {}


def test_a_party_can_be_removed_with_no_one_retrained(consortium):
    client, weights = consortium.client(), models_of(consortium, "bank")
    away = auc(client, without=["bureau"])
    assert client.remove("bureau").agents == ("bureau",)
    assert auc(client) == approx(away, abs=0.005)
    assert "were removed from the crowd" in str(consortium.refusals["bureau"])
    assert (
        not client.predict(NEW)["absent"].str.contains("bureau").any()
        and models_of(consortium, "bank") == weights
    )
    consortium.restart("bureau")
    client.train(TRAINING_ROWS, **TRAIN)
    assert auc(client) > away + 0.02
