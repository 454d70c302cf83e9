"""Four parties with their own files. They are trained once, and each test has a copy of them."""

import asyncio
import sqlite3
from contextlib import closing
from dataclasses import replace

import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import roc_auc_score

from tests.cluster import eventually
from tests.consortium import Consortium
from tests.samples import COLUMN_SETS, labels, loans
from wocbots.aggregator.nodes import registry
from wocbots.errors import StateError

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


def test_an_id_that_nobody_holds_gets_no_verdict_and_the_others_go_on(consortium):
    verdicts = consortium.client().predict(pd.DataFrame({"id": ["nobody", NEW["id"].iloc[0]]}))
    assert verdicts["probability"].isna().tolist() == verdicts["prediction"].isna().tolist() == [True, False]
    assert (
        verdicts["absent"][0]
        == "bank (no such id); bureau (no such id); registry (no such id); shop (no such id); "
        "fewer than the quorum of 2 spoke"
    )


def test_below_the_quorum_there_is_no_verdict(consortium):
    assert set(consortium.client().predict(NEW[:5], without=["bank", "bureau", "age"])["confidence"]) == {
        "no verdict"
    }


def test_a_node_picks_up_new_rows_and_keeps_its_last_good_copy(consortium):
    client, fresh = consortium.client(), pd.DataFrame({"id": ["fresh"]})
    with consortium.file_of("bureau").open("a") as file:
        file.write("fresh,1.5,0.5\n")
    eventually(lambda: "bureau" not in client.predict(fresh)["absent"][0])
    good = consortium.file_of("bureau").read_text()
    consortium.file_of("bureau").write_text(good + "fresh,1.5,0.5\n")
    assert "bureau" not in client.predict(fresh)["absent"][0]
    eventually(lambda: "can't be read" in " ".join(consortium.states()["bureau"].notes))
    consortium.file_of("bureau").write_text(good)
    client.predict(fresh)
    eventually(lambda: not consortium.states()["bureau"].notes)


def test_an_aggregator_that_stood_still_mid_round_blames_nobody_for_the_silence(consortium, monkeypatch):
    client, now = consortium.client(), consortium.clock.machine.monotonic
    expected = probability(client, NEW[:50])

    async def stand_still(call, answer):
        monkeypatch.setattr(registry, "monotonic", now)
        monkeypatch.setattr(asyncio.get_running_loop(), "time", now)
        consortium.clock.advance(100)  # past both the heartbeats' lapse and the deadline of its calls
        await asyncio.sleep(0.01)
        return answer

    consortium.scripts["bank"]["truth"] = stand_still
    assert probability(client, NEW[:50]).equals(expected) and consortium.clock() == 100


def test_a_party_whose_heartbeat_lapses_is_absent_until_its_next(consortium):
    client = consortium.client()
    whole = probability(client, NEW[:50])
    consortium.silent.add("shop")
    consortium.clock.advance(5)
    assert probability(client, NEW[:50]).equals(whole)
    consortium.clock.advance(1)
    assert client.predict(NEW[:50])["absent"].str.contains(r"shop \(no heartbeat\)").all()
    consortium.silent.clear()
    assert probability(client, NEW[:50]).equals(whole)


def test_training_needs_a_newcomer_or_else_everyone_present(consortium):
    client = consortium.client()
    with pytest.raises(StateError, match="give --all"):
        client.train(TRAINING_ROWS, **TRAIN)
    consortium.stop("bureau")
    with pytest.raises(StateError, match=r"bureau is away \(not connected\)"):
        client.train(TRAINING_ROWS, **TRAIN, everyone=True)


def test_a_party_that_is_shut_out_is_absent_at_once_and_its_node_is_told(consortium):
    client = consortium.client()
    assert client.shut_out("bureau") == ["bureau"]
    consortium.silent.add("bureau")
    assert client.predict(NEW[:3])["absent"].str.contains(r"bureau \(shut out\)").all()
    consortium.silent.clear()
    consortium.beat()
    assert "is shut out" in str(consortium.refusals["bureau"])
    assert client.shut_out("bureau", lift=True) == []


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
