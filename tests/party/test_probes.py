"""A party limits the ids on which it gives many different second thoughts, and honest use stays within that."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tests.consortium import Consortium
from tests.store.on_disk import query
from wocbots.errors import LimitError
from wocbots.party.allowance import DAY
from wocbots.party.probes import ProbeCount
from wocbots.party.terms import Terms
from wocbots.store.party import thoughts
from wocbots.store.party.store import PartyStore

pytestmark = pytest.mark.usefixtures("quick_cryptography")

RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame(RANDOM.normal(size=(800, 4)), columns=[*"abcd"]).assign(id=[f"C{n}" for n in range(800)])
ROWS["y"] = (ROWS.a + ROWS.b + ROWS.c + ROWS.d + 2 * ROWS.a * ROWS.b + RANDOM.logistic(size=800) > 0) * 1


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The bank and the shop never see a label. The club is in-house, and column d comes with each request."""
    with Consortium(tmp_path_factory.mktemp("probes")) as consortium:
        consortium.serve_aggregator(in_house=["club"])
        for party, column in ("bank", "a"), ("shop", "b"), ("club", "c"):
            ROWS[["id", column]].to_csv(consortium.file_of(party), index=False)
            consortium.serve_party(party)
        consortium.client().train(ROWS[["id", "d", "y"]], target="y", id_column="id", own=["d"])
    return consortium


@pytest.fixture
def consortium(trained, tmp_path, monkeypatch):
    """The default limit is two ids. The clock is early in a month, so that no test sees the next begin."""
    monkeypatch.setattr("wocbots.party.party.PROBED_IDS_A_MONTH", 2)
    with trained.copy_to(tmp_path) as consortium:
        consortium.clock.advance((33 - pd.Timestamp.now("UTC").day) * DAY)
        consortium.serve_aggregator(in_house=["club"])
        for party in "bank", "shop", "club":
            consortium.serve_party(party)
        consortium.client().predict(ROWS[:1])
        yield consortium


def probe(consortium, *ids, node="bank", rounds=30):
    """Ask about the ids again and again, and forge what the others think."""
    party, random = node.partition("#")[0], np.random.default_rng(0)
    rows = replace(consortium.sent(party, "truth")[0].rows, ids=ids, count=len(ids))
    calls, model = consortium.nodes[node].rounds, consortium.nodes[node].model(rows.agent, rows.version)
    for _ in range(rounds):
        consortium.run(calls.truth(rows))
        one, two = (
            random.normal(0, 0.7, (each.width - model.own_width, len(ids))) for each in model.thoughts
        )
        if firsts := model.first_opinions_heard:
            consortium.run(calls.update_prediction(rows.round, rows.agent, 1, one, False, two[firsts]))
        else:
            consortium.run(calls.update_prediction(rows.round, rows.agent, 1, one, False))
            consortium.run(calls.update_prediction(rows.round, rows.agent, 2, two, False))


def test_past_the_limit_a_probed_id_is_refused_by_name_and_the_others_are_served(consortium, wocbots):
    probe(consortium, "C1", "C2")
    with pytest.raises(LimitError, match="over 2 ids this month"):
        probe(consortium, "C3")
    assert consortium.client().predict(ROWS[4:])["absent"].fillna("").eq("").all()
    with pytest.warns(match="--probed-ids-a-month"):
        assert "bank" in consortium.client().predict(ROWS[3:4])["absent"].item()
    consortium.kill("bank")
    models = consortium.folder / "bank/bank.models"
    assert list(json.loads(wocbots("asked", models, "--json").out)["probed_ids"].values()) == [3]
    assert "different second thoughts on 3 ids" in wocbots("asked", models).out


def test_copies_of_an_id_in_one_round_are_counted_before_any_is_answered(consortium):
    with pytest.raises(LimitError):
        probe(consortium, *["C1", "C2", "C3"] * 50, rounds=1)


def test_the_count_outlasts_a_restart_is_shared_by_nodes_and_ends_with_the_month(consortium):
    second = consortium.serve_party("bank#2")
    probe(consortium, "C1")
    consortium.restart("bank")
    probe(consortium, "C2")
    consortium.kill("bank")
    second._follow_state()
    with pytest.raises(LimitError):
        probe(consortium, "C3", node="bank#2")
    consortium.clock.advance(31 * DAY)
    second._follow_state()
    assert not query(consortium.folder / "bank/bank.models", "SELECT month FROM thoughts")
    probe(consortium, "C3", node="bank#2")


def test_an_id_keeps_its_count_when_its_row_moves_in_the_table(consortium):
    probe(consortium, "C1", "C2")
    with pytest.raises(LimitError):
        probe(consortium, "C3")
    table = pd.read_csv(consortium.file_of("bank"))
    table[::-1].to_csv(consortium.file_of("bank"), index=False)
    assert next(iter(consortium.nodes["bank"].file.newest().ids)) == table["id"].iloc[-1]
    with pytest.raises(LimitError):
        probe(consortium, "C1", rounds=1)
    probe(consortium, table["id"].iloc[-2], rounds=1)


def test_an_id_counts_once_however_many_models_were_probed_on_it(consortium, tmp_path):
    store, rows = PartyStore(tmp_path / "other.models"), consortium.sent("bank", "truth")[0].rows
    count = ProbeCount(store, 2, consortium.clock.machine)

    def think(agent, row_id, times=30):
        asked, snapshot = replace(rows, agent=agent, ids=[row_id]), consortium.nodes["bank"].file.snapshot
        check = count.begin_round(asked, snapshot, snapshot.index.places([row_id]), np.zeros(1))
        for thought in np.random.default_rng(0).normal(size=(times, 1)):
            check([thought])

    for agent in "one", "two", "three":
        think(agent, "C1")
        think(agent, "C2")
    count.share()
    assert list(store.probed_ids().values()) == [2]
    with pytest.raises(LimitError):
        think("one", "C3")
    with pytest.raises(LimitError):
        think("four", "C1", times=1)
    store.close()


def test_repeats_what_ifs_and_absences_count_no_id(consortium):
    client = consortium.client()
    for rows in ROWS[:1], ROWS[:7], ROWS, ROWS[:1]:
        for price in np.linspace(-2, 2, 5):
            assert client.predict(rows.assign(d=price), what_if=True)["absent"].fillna("").eq("").all()
    for away in "shop", "club":
        assert client.predict(ROWS, without=[away])["absent"].eq(f"{away} (left out on request)").all()


def test_an_in_house_party_has_a_limit_only_if_its_owner_sets_one(consortium):
    probe(consortium, "C1", "C2", "C3", node="club")
    consortium.kill("club")
    consortium.serve_party("club", terms=Terms(probed_ids_a_month=0))
    with pytest.raises(LimitError):
        probe(consortium, "C1", node="club")


def test_an_erasure_takes_an_ids_marks_along(consortium):
    probe(consortium, "C1", "C2")
    consortium.client().forget("C1")
    consortium.kill("bank")
    store = PartyStore(consortium.folder / "bank/bank.models", read_only=True)
    assert list(store.probed_ids().values()) == [1]


def test_merging_the_stored_rows_loses_no_mark(location, monkeypatch):
    monkeypatch.setattr(thoughts, "ROWS_MERGED", 4)
    store, seen, last = PartyStore(location), set(), 0
    for mark in range(-5, 5):
        store.add_marks("2030-01", np.array([mark << 60]))
        if mark % 3 == 1:
            last, marks = store.marks("2030-01", last)
            seen.update(marks >> 60)
    assert seen == set(store.marks("2030-01", 0)[1] >> 60) == set(range(-5, 5))
    assert query(location, "SELECT number FROM thoughts ORDER BY number") == [(4,), (8,), (9,), (10,)]
    store.close()
