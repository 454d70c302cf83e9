"""What four parties' absences do to a verdict. They are trained once, and each test has a copy of them."""

import asyncio

import pandas as pd
import pytest

from tests.cluster import eventually
from tests.consortium import Consortium
from tests.samples import COLUMN_SETS, loans
from wocbots.aggregator.nodes import registry
from wocbots.errors import StateError

pytestmark = pytest.mark.usefixtures("quick_cryptography")

PARTIES = dict(zip(["registry", "bank", "shop", "bureau"], COLUMN_SETS, strict=True))
EVERYONE = loans(600).dropna()
TRAINING_ROWS, NEW = EVERYONE[:400], EVERYONE[400:]
TRAIN = {"target": "default", "id_column": "id"}


def probability(client, frame=NEW, **options):
    return client.predict(frame[["id"]], **options)["probability"]


@pytest.fixture(scope="module")
def founded(tmp_path_factory):
    with Consortium(tmp_path_factory.mktemp("absences")) as consortium:
        consortium.serve_aggregator()
        for party, columns in PARTIES.items():
            EVERYONE[["id", *columns]].to_csv(consortium.file_of(party), index=False)
            consortium.serve_party(party)
        consortium.client().train(TRAINING_ROWS, **TRAIN)
    return consortium


@pytest.fixture
def consortium(founded, tmp_path):
    with founded.copy_to(tmp_path) as consortium:
        for party in PARTIES:
            consortium.serve_party(party)
        consortium.serve_aggregator(quorum=2)
        yield consortium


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
