"""What a party sees of itself with its own certificate, and its leaving."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tests.consortium import Consortium
from wocbots.access import Identity
from wocbots.errors import DeniedError, InputError, RemovedError, StateError

pytestmark = pytest.mark.usefixtures("quick_cryptography")

RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {"id": [f"C{n}" for n in range(900)], **{each: RANDOM.normal(size=900) for each in "abc"}}
)
ROWS["secret"] = (2.5 * ROWS.a + 1.2 * ROWS.b + RANDOM.logistic(size=900) > 0).astype(int)
COLUMNS = {"bank": "a", "shop": "b", "noise": "c"}


def serving(consortium, **options):
    consortium.serve_aggregator(**options)
    for party, column in COLUMNS.items():
        ROWS[["id", column]].to_csv(consortium.file_of(party), index=False)
        consortium.serve_party(party)
    return consortium


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    with Consortium(tmp_path_factory.mktemp("standing")) as consortium:
        serving(consortium).client().train(ROWS[:700], target="secret", id_column="id")
    return consortium


@pytest.fixture
def consortium(trained, tmp_path):
    with trained.copy_to(tmp_path) as consortium:
        yield consortium


def call(consortium, operation, name, role="party"):
    answer = consortium.run(getattr(consortium.aggregator, operation)(Identity(name, role)))
    consortium.beat()
    return answer


def test_a_party_sees_its_own_state_and_worth_and_nothing_of_others(consortium):
    serving(consortium).kill("shop")
    seen = {party: call(consortium, "standing", party) for party in COLUMNS}
    (bank,), (shop,), (noise,) = (each.agents for each in seen.values())
    assert (bank.state, shop.state) == ("present", "awaited")
    assert bank.worth > 0.6 > shop.worth > 0.05 > noise.worth
    assert not any(word in repr(seen["bank"]) for word in ("shop", "noise", "secret"))
    assert call(consortium, "standing", "stranger").agents == ()
    with pytest.raises(DeniedError):
        call(consortium, "standing", "bank", "client")


def test_the_worth_depends_on_no_label_and_no_outcome(consortium, monkeypatch):
    before = call(serving(consortium), "standing", "shop")
    consortium.client().predict(ROWS[700:])
    assert consortium.client().report_outcomes(ROWS[700:]).release
    consortium.restart("aggregator")
    store = consortium.aggregator.store
    rows = consortium.run(store.training_rows(store.crowd))

    async def with_other_labels(crowd):
        return replace(rows, labels=RANDOM.permutation(rows.labels))

    monkeypatch.setattr(store, "training_rows", with_other_labels)
    assert call(consortium, "standing", "shop") == before


def test_a_party_leaves_and_its_node_is_told_that_it_was_planned(consortium):
    client = serving(consortium).client()
    (decision,) = client.predict(ROWS[700:701])["decision"]
    assert call(consortium, "resign", "shop")
    assert isinstance(consortium.refusals["shop"], RemovedError)
    assert set(consortium.states()) == {"bank", "noise"} and client.releases()[-1].made_by == "shop"
    assert "shop" in repr(client.explain(decision=decision))
    assert call(consortium, "resign", "shop") and len(client.releases()) == 2  # as a retry would


def test_leaving_waits_for_approval_where_changes_need_it(consortium):
    assert not call(serving(consortium, approve_changes=True), "resign", "shop")
    assert consortium.states()["shop"].state == "present"


def test_a_required_party_is_sent_to_the_operator_without_hearing_of_the_others(consortium):
    with pytest.raises(StateError, match="only its operator") as raised:
        call(serving(consortium, required=["bank"]), "resign", "bank")
    assert "shop" not in str(raised.value)
    with pytest.raises(InputError, match="known by its certificate"):
        consortium.run(consortium.aggregator.resign(None))
