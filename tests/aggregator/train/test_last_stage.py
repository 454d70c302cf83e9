"""With hidden labels, the aggregator corrects the sum of the opinions, and no party can tell."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from tests.consortium import Consortium
from wocbots.data.arrays import logit, probability_loss, sigmoid
from wocbots.store.for_nodes import copy_for_node, live_crowds

pytestmark = pytest.mark.usefixtures("quick_cryptography")

PARTIES = {"bank": "income", "bureau": "score", "shop": "spend"}


def customers(rows):
    """Two parties' columns matter together, and the rows are too few for second thoughts to learn all of that."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(rows, 3)), columns=PARTIES.values())
    risk = frame.income + frame.score + frame.spend / 2 + 3 * np.tanh(frame.income) * np.tanh(frame.score) - 1
    return frame.assign(id=[f"c{each}" for each in range(rows)], bad=random.random(rows) < sigmoid(risk))


EVERYONE = customers(2400)
KNOWN, NEW = EVERYONE[:600], EVERYONE[600:]


def serve(consortium):
    consortium.serve_aggregator()
    for party in PARTIES:
        consortium.serve_party(party)
    return consortium.client()


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    with Consortium(tmp_path_factory.mktemp("last")) as consortium:
        for party, column in PARTIES.items():
            EVERYONE[["id", column]].to_csv(consortium.file_of(party), index=False)
        serve(consortium).train(KNOWN[["id", "bad"]], target="bad", id_column="id")
    return consortium


@pytest.fixture
def consortium(trained, tmp_path):
    with trained.copy_to(tmp_path) as consortium:
        serve(consortium)
        yield consortium


def test_it_improves_the_verdicts_and_changes_nothing_that_a_party_hears(consortium, monkeypatch):
    def ask():
        consortium.calls["bank"].clear()
        probability = consortium.client().predict(NEW[["id"]], what_if=True)["probability"].to_numpy()
        heard = [np.sort(each.heard) for each in consortium.sent("bank", "update_prediction")]
        return probability_loss(probability, NEW["bad"].to_numpy()).mean(), np.vstack(heard)

    loss, heard = ask()
    monkeypatch.setattr(
        "wocbots.crowd.rules.deliberate.rules.last_stage_among", lambda stage, *_: replace(stage, weight=0)
    )
    loss_without, heard_without = ask()
    assert loss < loss_without - 0.01
    assert np.array_equal(heard, heard_without)


@pytest.mark.parametrize("without", [[], ["bureau"]])
def test_shares_add_up_to_the_verdict_that_a_row_gets_in_a_batch(consortium, without):
    client = consortium.client()
    batch = client.predict(NEW[["id"]][:50], what_if=True, without=without)["probability"]
    story = client.explain(NEW[["id"]][:1], without=without)
    assert story.total == approx(logit(batch.iloc[0]), abs=1e-6)
    assert [each.name for each in story.agents if not each.share] == without


def test_outcomes_fade_it_in_a_new_release_and_earlier_decisions_replay_as_they_were(consortium):
    client = consortium.client()
    first = client.predict(NEW[["id"]]).iloc[0]
    risk = (NEW.income + NEW.score + NEW.spend / 2) * 0.8 - 0.7
    outcomes = NEW[["id"]].assign(bad=np.random.default_rng(1).random(len(NEW)) < sigmoid(risk))
    client.report_outcomes(outcomes)
    assert live_crowds(consortium.crowd)[0].trust.last_stage.weight < 0.7
    assert client.explain(decision=first["decision"]).probability == approx(first["probability"], abs=1e-9)


def test_a_copy_for_a_node_has_none(trained):
    with copy_for_node(trained.crowd, ()) as copy:
        assert live_crowds(trained.crowd)[0].trust.last_stage and not live_crowds(copy)[0].trust.last_stage
