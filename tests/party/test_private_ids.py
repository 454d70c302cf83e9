"""What a party is asked when ids are matched blind, and what its owner can see, cap and refuse."""

import json
import logging
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from itertools import count
from threading import Event

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

from tests.cluster import eventually
from tests.consortium import Consortium
from tests.samples import loans
from wocbots.calls.training import FirstRows
from wocbots.crowd.crowd import Settings
from wocbots.crowd.hearing import Heard
from wocbots.crowd.models.additive import Axis
from wocbots.data.ids.fingerprints import hashed_order
from wocbots.errors import StateError
from wocbots.party.terms import Terms
from wocbots.privacy.oprf import Key, count_ids
from wocbots.store.party.store import PartyStore

EVERYONE = loans(900).assign(score=lambda rows: rows["score"].fillna(0))
TRAINING_ROWS, NEW = EVERYONE[:600], EVERYONE[600:]
TRAIN = {"target": "default", "id_column": "id"}
FILES = {
    "bureau": EVERYONE[["id", "score"]],
    "retailer": EVERYONE[["id", "spend"]][EVERYONE.index % 2 == 0],
    "bank": EVERYONE[["id", "income", "age"]][EVERYONE.index % 3 > 0],
}
FRESH = pd.DataFrame({"id": ["fresh-1"]})


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    with Consortium(tmp_path_factory.mktemp("private"), identities=False) as consortium:
        consortium.serve_aggregator()
        for party, table in FILES.items():
            table.to_csv(consortium.file_of(party), index=False)
            consortium.serve_party(party)
        consortium.client().train(TRAINING_ROWS, **TRAIN)
        consortium.first = consortium.client().predict(NEW)
    return consortium


@pytest.fixture
def consortium(trained, tmp_path):
    with trained.copy_to(tmp_path / "served") as consortium:
        consortium.serve_aggregator()
        for party in FILES:
            consortium.serve_party(party)
        consortium.client().predict(NEW[:1], what_if=True)  # for which each party lists its tags
        yield consortium


@pytest.fixture
def client(consortium):
    return consortium.client()


def strangers(count, prefix):
    return pd.DataFrame({"id": [f"{prefix}-{number:06}" for number in range(count)]})


def models_of(consortium, party):
    return consortium.file_of(party).with_suffix(".models")


def sent_during(consortium, party, action):
    """The calls that reach a party while the action runs."""
    before = len(consortium.calls[party])
    action()
    return consortium.calls[party][before:]


def sent_for(consortium, party, rows, **options):
    return sent_during(consortium, party, lambda: consortium.client().predict(rows, **options))


def heard_by(consortium, party, **options):
    calls = sent_for(consortium, party, NEW, what_if=True, **options)
    heard = (
        each for call in calls if call.method == "update_prediction" for each in (call.heard, call.next_heard)
    )
    return [each.tolist() for each in heard if each is not None]


def methods(calls):
    return [call.method for call in calls]


def look_ups_in(calls):
    return sum(count_ids(call.blinded) for call in calls if call.method == "look_up")


def rejoin(consortium, party, **terms):
    consortium.stop(party)
    consortium.serve_party(party, terms=Terms(**terms))


def add_fresh_id(consortium):
    with consortium.file_of("retailer").open("a") as file:
        file.write("fresh-1,0.5\n")


def test_what_a_party_is_sent_does_not_depend_on_the_other_rows_or_their_places(consortium):
    own, others = NEW[NEW.index % 2 == 0][:20], NEW[NEW.index % 2 == 1]
    batches = own, pd.concat([others[:7], own[5:], others[50:90], own[:5]])
    alone, mixed = (sent_for(consortium, "retailer", rows) for rows in batches)
    assert methods(alone) == ["truth", "update_prediction"]
    assert vars(alone[0].rows) | {"round": ""} == vars(mixed[0].rows) | {"round": ""}
    for one, other in zip(alone[1:], mixed[1:], strict=True):
        assert one.heard == pytest.approx(other.heard, abs=1e-5)
        assert one.next_heard == pytest.approx(other.next_heard, abs=1e-5)


@pytest.mark.parametrize("waiting", [["bank"], list(FILES)], ids=["one", "all"])
@pytest.mark.parametrize("without", [[], ["bureau"]])
def test_asking_for_both_second_thoughts_at_once_changes_no_verdict(consortium, client, waiting, without):
    at_once = client.predict(NEW, what_if=True, reasons=2, without=without)
    for party in waiting:
        consortium.scripts[party]["truth"] = lambda _, answer: replace(
            answer, hears_first_opinions_only=False
        )
    consortium.calls["bank"].clear()
    pd.testing.assert_frame_equal(
        client.predict(NEW, what_if=True, reasons=2, without=without), at_once, atol=1e-9, rtol=0
    )
    assert [(call.stage, call.next_heard) for call in consortium.sent("bank", "update_prediction")] == [
        (1, None),
        (2, None),
    ]


@pytest.mark.parametrize("waits", [False, True])
def test_an_explanation_quotes_only_the_pooled_opinions_that_were_sent(consortium, client, waits):
    if waits:
        consortium.scripts["bank"]["truth"] = lambda _, answer: replace(
            answer, hears_first_opinions_only=False
        )
    consortium.calls["bank"].clear()
    held = NEW[NEW["id"].isin(FILES["bank"]["id"])]
    story = client.explain(decision=client.predict(held[:2])["decision"].iloc[0])
    first, last = (each for each in story.changes if each.agent == "bank")
    calls = consortium.sent("bank", "update_prediction")
    assert sum("a pooled opinion" in each.reason for each in (first, last)) == len(calls) == 1 + waits
    if not waits:
        assert len(calls[0].next_heard) == len(FILES)
        said = float(
            re.fullmatch(r"heard nothing new, and corrected its own opinion by (\S+).*", last.reason)[1]
        )
        assert last.before == first.after
        assert logit(last.after) - logit(last.before) == pytest.approx(said, abs=0.006)


def test_a_model_that_reads_the_pool_or_a_second_thought_waits_for_the_others(consortium):
    (model,) = consortium.nodes["bank"].models.values()
    (one, last), edges = model.thoughts, np.zeros(1, np.float32)
    reading = (replace(last, axes=(*last.axes, Axis(place, edges))) for place in range(last.width))
    is_early = [bool(replace(model, thoughts=(one, each)).first_opinions_heard) for each in reading]
    assert is_early == [True] * model.own_width + [False] + [True] * len(FILES) + [False] * len(FILES)


def test_a_party_is_not_called_about_strangers_alone(consortium, client):
    assert sent_for(consortium, "retailer", NEW[1:2]) == []
    assert "retailer (no such id)" in client.predict(NEW[1:2])["absent"].iloc[0]


def test_status_says_how_many_ids_each_party_lists(client, command_as):
    assert "blind matching: bank 600, bureau 900, retailer 450." in command_as(client, "status").out


def test_a_new_id_adds_one_exchange_and_is_found_as_soon_as_the_file_has_it(consortium, caplog):
    caplog.set_level(logging.INFO)
    add_fresh_id(consortium)
    asked = [each for each in methods(sent_for(consortium, "retailer", FRESH)) if each != "list_tags"]
    assert asked == ["look_up", "truth", "update_prediction"]
    assert [each.new for each in caplog.records if each.message == "ids tagged"] == [1]
    assert methods(sent_for(consortium, "retailer", strangers(1, "one"))) == ["look_up"]


def test_an_id_that_leaves_the_file_is_no_longer_sent(consortium):
    add_fresh_id(consortium)
    assert "truth" in methods(sent_for(consortium, "retailer", FRESH))
    FILES["retailer"].to_csv(consortium.file_of("retailer"), index=False)
    eventually(lambda: not sent_for(consortium, "retailer", FRESH))


def test_a_key_can_be_rotated_under_traffic(consortium, client, wocbots):
    before, numbers = client.predict(NEW), count()
    with closing(PartyStore(models_of(consortium, "bank"), read_only=True)) as store:
        old = Key(store.newest_key()[1]).public

    def ask(number):
        verdicts = client.predict(pd.concat([NEW[:30], strangers(1, f"busy{number}")]), what_if=True)
        assert verdicts["probability"][:30].to_numpy() == pytest.approx(before["probability"][:30], abs=1e-6)
        return any(call.public_key != old for call in consortium.sent("bank", "look_up"))

    assert wocbots("rotate-key", models_of(consortium, "bank")).ok
    with ThreadPoolExecutor(3) as pool:
        eventually(lambda: any(list(pool.map(ask, [next(numbers) for _ in range(3)]))))
    points = b"".join(call.blinded for call in consortium.sent("bank", "look_up"))
    assert len({points[start : start + 32] for start in range(0, len(points), 32)}) == len(points) // 32


def test_a_partys_log_says_what_it_was_asked_and_why(trained, consortium, client, wocbots, tmp_path):
    def purposes(row_id):
        found = json.loads(wocbots("asked", models, "--row", row_id, "--json").out)["asked"]
        return [each["purpose"] for each in reversed(found)]

    add_fresh_id(consortium)
    client.predict(NEW, without="bank")
    client.predict(pd.concat([EVERYONE, FRESH, strangers(100, "many")]))
    consortium.stop("retailer")
    models, (learned, decided) = models_of(consortium, "retailer"), EVERYONE["id"][[0, 898]]
    assert purposes(learned) == ["training", "decision"]
    assert purposes(decided) == ["decision", "what-if", "decision"]
    served = sum(json.loads(wocbots("asked", models, "--json").out)["look_ups"].values())
    assert 1000 < served == look_ups_in(trained.calls["retailer"] + consortium.calls["retailer"])
    assert f"It served {served:,} look-ups" in wocbots("asked", models).out
    assert wocbots("asked", models, "--out", tmp_path / "asked.csv").ok
    assert set(pd.read_csv(tmp_path / "asked.csv")["id"]) == {*FILES["retailer"]["id"], "fresh-1"}
    assert "No row was asked about" in wocbots("asked", models, "--until=2001-01-01").out
    assert "is not a party's model file" in wocbots("asked", consortium.crowd).error


def test_forgetting_clears_an_id_from_the_aggregator(consortium, client):
    client.predict(strangers(9, "many"), what_if=True)
    assert client.forget("many-000007").unknown == ()
    assert not any(b"many-000007" in path.read_bytes() for path in consortium.folder.glob("served.crowd*"))
    assert look_ups_in(sent_for(consortium, "retailer", strangers(9, "many"))) == 1


def test_forgetting_clears_an_id_from_a_party(consortium, client, wocbots):
    add_fresh_id(consortium)
    client.predict(FRESH)
    FILES["retailer"].to_csv(consortium.file_of("retailer"), index=False)
    rejoin(consortium, "retailer")
    assert b"fresh-1" in models_of(consortium, "retailer").read_bytes()
    assert wocbots("forget", models_of(consortium, "retailer"), "fresh-1").ok
    assert b"fresh-1" not in models_of(consortium, "retailer").read_bytes()


def test_at_its_cap_a_party_is_absent_for_new_ids_and_says_why(consortium, client, wocbots):
    served = json.loads(wocbots("asked", models_of(consortium, "bank"), "--json").out)["look_ups"]
    rejoin(consortium, "bank", look_ups_a_day=max(served.values()) // 2)
    absent = client.predict(strangers(1, "capped"))["absent"].iloc[0]
    assert "bank (new ids would pass its cap of" in absent and "retailer (no such id)" in absent
    assert client.predict(NEW[2:3])["absent"].iloc[0] == ""


def test_a_refusal_holds_at_once_and_nothing_of_the_refuser_gets_through(consortium):
    """With the bureau left out or not, the retailer hears just the same. The bank doesn't."""
    assert heard_by(consortium, "retailer") != heard_by(consortium, "retailer", without="bureau")
    rejoin(consortium, "bureau", refuses=("retailer", "retialer"))
    assert heard_by(consortium, "retailer") == heard_by(consortium, "retailer", without="bureau") != []
    assert heard_by(consortium, "bank") != heard_by(consortium, "bank", without="bureau")
    assert list(consortium.replies["bureau"].unknown_refused) == ["retialer"]


def test_a_newcomer_learns_nothing_from_a_refuser_that_is_away(trained, consortium, client):
    def told_of_the_bureau(calls):
        """The share of its column's variance that a party could work out from what it heard in training."""
        given = [call.request.given for call in calls if call.method == "sum_labels"]
        (ids,) = {tuple(each.rows.ids) for each in given if isinstance(each, FirstRows)}
        column = EVERYONE.set_index("id")["score"][list(ids)]
        heard = [part for each in given if isinstance(each, Heard) for part in (each.pooled, each.inputs)]
        inputs = np.vstack([np.ones(len(column)), *heard]).T
        return 1 - np.var(column - inputs @ np.linalg.lstsq(inputs, column)[0]) / np.var(column)

    assert told_of_the_bureau(trained.calls["retailer"]) > 0.7
    rejoin(consortium, "bureau", refuses=("retailer",))
    client.remove("retailer")
    consortium.kill("bureau"), consortium.restart("aggregator"), consortium.restart("retailer")
    calls = sent_during(consortium, "retailer", lambda: client.train(TRAINING_ROWS, **TRAIN))
    assert told_of_the_bureau(calls) < 0.25
    consortium.serve_party("bureau")
    assert heard_by(consortium, "retailer") == heard_by(consortium, "retailer", without="bureau")


def test_paper_rules_need_in_house(client):
    with pytest.raises(StateError, match="so they need --in-house bank on the aggregator"):
        client.train(TRAINING_ROWS, **TRAIN, everyone=True, settings=Settings("paper"))


def test_in_house_parties_give_the_same_probabilities_and_hear_nothing_of_rows_they_lack(trained, consortium):
    consortium.kill("aggregator")
    consortium.serve_aggregator(in_house=FILES)
    verdicts = consortium.client().predict(NEW)
    assert verdicts["absent"].equals(trained.first["absent"])
    assert verdicts["probability"].to_numpy() == pytest.approx(trained.first["probability"], abs=1e-6)
    heard = np.reshape(heard_by(consortium, "bank")[0], (-1, len(NEW)))
    heard = heard[:, hashed_order(NEW["id"].tolist()).argsort()]
    assert not heard[:, NEW.index % 3 == 0].any() and heard[0, NEW.index % 3 > 0].all()


def test_a_training_waits_for_a_party_that_is_still_tagging(tmp_path, monkeypatch):
    rows, waited, tags = loans(200), Event(), Key.tags
    monkeypatch.setattr("wocbots.party.tagging.WAIT_SECONDS", 0)
    monkeypatch.setattr("wocbots.aggregator.train.parties.TAGGING_PAUSE", 0.01)
    monkeypatch.setattr(Key, "tags", lambda key, inputs: waited.wait(60) and tags(key, inputs))

    def progress(doing):
        if doing.startswith("Waiting for bank: it has tagged 0 of 200 ids"):
            waited.set()

    with Consortium(tmp_path) as consortium:
        rows[["id", "income"]].to_csv(consortium.file_of("bank"), index=False)
        consortium.serve_aggregator()
        consortium.serve_party("bank")
        report = consortium.client().train(rows, target="default", id_column="id", progress=progress)
    assert waited.is_set() and report.parties[0].rows == 200
