"""An erasure reaches every party, takes rare names out of models, and outlasts later trainings."""

import json
import time

import numpy as np
import pandas as pd
import pytest

from tests.cluster import eventually
from tests.consortium import Consortium
from wocbots.casting import CrowdSpec
from wocbots.client.local import LocalCrowd
from wocbots.data.ids.digests import salted_digest
from wocbots.errors import DeniedError, InputError, StateError
from wocbots.party.terms import Terms
from wocbots.privacy import oprf

RANDOM = np.random.default_rng(0)
HOMES = [f"mill{number:02}" for number in range(40)]
ROWS = pd.DataFrame({"id": [f"K{n:05}" for n in range(320)], "home": np.repeat(HOMES, 8)})
ROWS.loc[319, "home"] = "lighthouse"
ROWS["x"], ROWS["z"] = RANDOM.normal(size=(2, 320)).round(3)
ROWS["y"] = (2 * ROWS.x + ROWS.z + RANDOM.logistic(size=320) > 0).astype(int)
HOUSEHOLD, STRANGER = ROWS.id[:8].tolist(), "K00100"
TABLES = {"bank": ROWS.loc[ROWS.id != STRANGER, ["id", "home", "x"]], "branch": ROWS[["id", "home", "z"]]}


def serving(consortium):
    consortium.serve_aggregator(in_house=["branch"])
    for party in TABLES:
        consortium.serve_party(party)
    return consortium


def train(consortium, rows=ROWS, **options):
    return consortium.client().train(rows, target="y", id_column="id", everyone=True, **options)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The bank learns from hidden labels, and the branch with networks."""
    with Consortium(tmp_path_factory.mktemp("erasure")) as consortium:
        for party, table in TABLES.items():
            table.to_csv(consortium.file_of(party), index=False)
        train(serving(consortium))
        consortium.client().predict(ROWS[:120])
    return consortium


@pytest.fixture
def consortium(trained, tmp_path):
    with trained.copy_to(tmp_path) as consortium:
        yield serving(consortium)


def holding(consortium, text):
    """Return the names of the files that hold the text, apart from the parties' own data."""
    files = (each for each in consortium.folder.rglob("*") if each.is_file() and each.suffix != ".csv")
    return {each.name for each in files if text.encode() in each.read_bytes()}


def awaited(consortium):
    return [each.awaited for each in consortium.client().erasures()]


def until_confirmed(consortium):
    for _ in range(600):
        if not any(awaited(consortium)):
            return
        time.sleep(0.1)
    raise AssertionError(consortium.client().erasures())


def test_no_model_keeps_a_name_that_few_people_share(consortium):
    assert {"bank.models", "branch.models"} <= holding(consortium, HOMES[0])
    assert not any(each.endswith(".models") for each in holding(consortium, "lighthouse"))


def test_a_household_that_is_erased_one_by_one_leaves_no_id_and_no_name_in_any_model(consortium):
    client, own = consortium.client(), consortium.file_of("bank").read_bytes()
    others = client.predict(ROWS[8:])["probability"]
    client.forget(*HOUSEHOLD[:7])
    assert {"bank.models", "branch.models"} <= holding(consortium, HOMES[0])
    receipt = client.forget(HOUSEHOLD[7]).receipt
    assert (receipt.number, receipt.made_by, receipt.awaited) == (2, "operator", [])
    assert [each.party for each in receipt.parties] == ["bank", "branch"]
    for text in HOMES[0], *HOUSEHOLD:
        assert holding(consortium, text) <= {"bank.last-good", "branch.last-good"}
    assert consortium.file_of("bank").read_bytes() == own
    assert HOMES[0] not in repr([party.models for party in consortium.nodes.values()])
    for party in TABLES:
        consortium.restart(party)
    assert client.predict(ROWS[8:])["probability"].tolist() == others.tolist()


def test_a_party_that_has_dropped_the_rows_still_erases_them_from_every_file(consortium):
    for party, table in TABLES.items():
        table[8:].to_csv(consortium.file_of(party), index=False)
        consortium.nodes[party].file.newest()
    assert {"bank.models", "bank.last-good"} <= holding(consortium, HOMES[0]) and holding(
        consortium, HOUSEHOLD[0]
    )
    consortium.client().forget(*HOUSEHOLD)
    assert not any(holding(consortium, text) for text in (HOMES[0], *HOUSEHOLD))


def test_a_node_that_was_away_follows_an_erasure_that_its_twin_confirmed(consortium):
    twin = consortium.serve_party("bank#2")
    consortium.silent.add("bank#2")
    consortium.clock.advance(10)
    assert HOMES[0] in repr(twin.models)
    assert not consortium.client().forget(*HOUSEHOLD).receipt.awaited
    assert not consortium.sent("bank#2", "forget")
    eventually(lambda: HOMES[0] not in repr(twin.models), 20)
    assert HOMES[1] in repr(twin.models)


def test_an_agent_in_the_aggregator_stops_using_an_erased_name(tmp_path):
    def models():
        return repr([each.calls.models for each in consortium.aggregator.nodes.registry.own_nodes.values()])

    with Consortium(tmp_path) as consortium:
        ROWS[["id", "x"]].to_csv(consortium.file_of("bank"), index=False)
        consortium.serve_aggregator()
        consortium.serve_party("bank")
        train(consortium, own=["home"])
        before = consortium.client().predict(ROWS[8:20])["probability"].tolist()
        assert HOMES[0] in models()
        consortium.client().forget(*HOUSEHOLD, data=ROWS)
        assert HOMES[0] not in models()
        assert consortium.client().predict(ROWS[8:20])["probability"].tolist() == before


def test_a_private_party_is_sent_nothing_of_an_id_that_it_never_held(consortium):
    consortium.client().forget(STRANGER, "K00009")
    (private,), (in_house,) = (consortium.sent(party, "forget") for party in TABLES)
    assert private.digests == [salted_digest(private.salt, "K00009")] and len(in_house.digests) == 2


def test_a_party_that_is_away_stays_listed_and_is_told_on_its_return(consortium, wocbots):
    consortium.kill("bank")
    (bank, _) = consortium.client().forget("K00009").receipt.parties
    assert (bank.confirmed_at, bank.note) == ("", "not connected")
    assert {each for each in holding(consortium, "K00009") if "last-good" not in each} == {"bank.models"}
    consortium.client().remove("bank")
    consortium.restart("aggregator")
    assert any("bank has yet to confirm 1 erasure" in each for each in consortium.client().status().notes)
    assert "erasure" not in repr(consortium.client("web", "client").status())
    assert consortium.client().forget("K00010").receipt.awaited == [
        "bank"
    ]  # it was asked before it was removed
    assert consortium.client().forget("newcomer").receipt.awaited == []
    assert wocbots("rotate-key", consortium.folder / "bank/bank.models").ok
    consortium.serve_party("bank")
    until_confirmed(consortium)
    assert "bank.models" not in holding(consortium, "K00009") | holding(consortium, "K00010")
    assert [each.number for each in consortium.client().erasures("K00010")] == [2]
    with pytest.raises(DeniedError):
        consortium.client("web", "client").erasures()


def test_a_party_that_fails_is_not_taken_to_have_confirmed(consortium):
    consortium.kill("bank")
    consortium.serve_party("bank", terms=Terms(look_ups_a_day=0))
    (bank, branch) = consortium.client().forget("K00009").receipt.parties
    assert branch.confirmed_at and not bank.confirmed_at and "cap of 0 look-ups" in bank.note


def test_a_restore_keeps_what_is_pending(consortium, wocbots):
    consortium.client().backup(backup := consortium.folder / "monday.crowd")
    consortium.kill("bank")
    consortium.client().forget("K00009")
    consortium.kill("aggregator")
    assert "`wocbots forget --data`" in wocbots("restore", backup, "--to", consortium.crowd).notes
    assert "bank (not connected)" in wocbots("erasures", consortium.crowd, "--row=K00009").out


def test_an_old_labels_file_brings_nobody_back_and_old_models_can_be_deleted(consortium, wocbots):
    client, models = consortium.client(), consortium.folder / "branch/branch.models"
    client.forget(*HOUSEHOLD)
    before = client.explain("K00050")
    report = train(consortium, ROWS.assign(family=ROWS.home), group="family", own=["z"])
    assert report.rows == 312 and "8 forgotten ids" in " ".join(report.notes)
    assert not any(each.endswith((".models", ".crowd", "-wal")) for each in holding(consortium, HOUSEHOLD[0]))

    def prune(*flags):
        consortium.beat()
        consortium.nodes["branch"]._models._following.result()
        return json.loads(wocbots("prune", models, "--json", *flags).out)["versions"]

    prune("--keep=1")
    assert (prune("--keep=1"), prune(), prune()) == (0, 1, 0)
    with pytest.raises(StateError, match="branch: its node lacks the model"):
        client.promote(1)
    assert client.explain("K00050") == before
    assert client.predict(ROWS[8:12])["absent"].fillna("").eq("").all()


def test_pruning_spares_a_live_model_that_the_node_cannot_offer_just_now(consortium, wocbots):
    consortium.kill("branch")
    consortium.serve_party("branch", CrowdSpec(ignore=["home"]), withdraw_columns=True)
    consortium.client(question="again").train(ROWS.assign(w=ROWS.y), target="w", id_column="id", epsilon=1)
    for _ in range(2):
        consortium.beat()
        consortium.nodes["branch"]._models._following.result()
    assert (
        json.loads(wocbots("prune", consortium.folder / "branch/branch.models", "--json").out)["versions"]
        == 0
    )
    consortium.kill("branch")
    consortium.serve_party("branch")
    assert consortium.client().predict(ROWS[8:12])["absent"].fillna("").eq("").all()


def test_a_party_erases_names_by_itself_with_no_node_running(consortium, wocbots):
    consortium.kill("branch")
    done = wocbots("forget", consortium.folder / "branch/branch.models", *HOUSEHOLD, "--json")
    assert json.loads(done.out)["models"] == 1 and "branch.models" not in holding(consortium, HOMES[0])


def test_the_label_holder_erases_names_and_old_models_from_a_crowd_file(wocbots, tmp_path):
    ROWS.to_csv(data := tmp_path / "rows.csv", index=False)
    fit = (
        "fit",
        data,
        "--id=id",
        "--target=y",
        "--agent=home,x",
        "--epochs=2",
        "--out",
        (crowd := tmp_path / "a.crowd"),
    )
    wocbots(*fit)
    LocalCrowd(crowd).report_outcomes(ROWS[100:104])
    before = LocalCrowd(crowd).explain("K00101")
    assert HOMES[0].encode() in crowd.read_bytes() and b"lighthouse" not in crowd.read_bytes()
    with pytest.raises(InputError, match="has none of these ids"):
        LocalCrowd(crowd).forget(*HOUSEHOLD, data=ROWS[8:])
    assert "This is erasure 1" in wocbots("forget", crowd, *HOUSEHOLD, ROWS.id[8], "--data", data).out
    assert HOMES[0].encode() not in crowd.read_bytes() and HOMES[1].encode() in crowd.read_bytes()
    assert LocalCrowd(crowd).report_outcomes(ROWS[:12]).new == 3
    assert "Give --id" in wocbots(*(each for each in fit if each != "--id=id")).error
    assert "9 forgotten ids" in wocbots(*fit).notes
    assert not any(each.encode() in crowd.read_bytes() for each in (HOMES[0], *HOUSEHOLD))
    assert "1 old training" in wocbots("prune", crowd).out
    assert "`wocbots prune` has deleted its models" in wocbots("promote", crowd, 1).error
    assert LocalCrowd(crowd).explain("K00101") == before
    assert LocalCrowd(crowd).predict(ROWS[8:12])["probability"].notna().all()


def test_a_party_does_not_tag_all_its_ids_again_for_each_erasure(consortium, monkeypatch):
    (client := consortium.client()).forget(HOUSEHOLD[0])
    tagged, tags = [], oprf.Key.tags
    monkeypatch.setattr(oprf.Key, "tags", lambda key, inputs: tagged.extend(inputs) or tags(key, inputs))
    assert not client.forget(HOUSEHOLD[1]).receipt.awaited and not tagged
    assert not holding(consortium, HOUSEHOLD[1]) & {"bank.models", "served.crowd"}
