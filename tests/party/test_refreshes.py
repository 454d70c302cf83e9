"""A party's data going wrong under a served crowd, as the operator, a client and the owner each see it."""

import os
import time

import pytest

from tests.cluster import eventually
from tests.consortium import Consortium
from tests.samples import loans
from wocbots.errors import VerdictWarning
from wocbots.reports.explanation.text import provenance
from wocbots.reports.status import status_text

pytestmark = pytest.mark.usefixtures("quick_cryptography")

ROWS = loans(400)[["id", "score", "income", "default"]]
BANK, LABELS = ROWS.drop(columns="default"), ROWS[["id", "default"]]
TRAIN = {"target": "default", "id_column": "id"}


def test_a_refusal_is_told_to_all_and_holds_across_a_restart_until_it_is_accepted(tmp_path, caplog):
    def replace_file(rows):
        rows.to_csv(draft := tmp_path / "draft.csv", index=False)
        os.utime(draft, (time.time() - 3.2 * 86_400,) * 2)
        draft.replace(consortium.file_of("bank"))

    def predict(note):
        eventually(lambda: note in "".join(consortium.states()["bank"].notes))
        with pytest.warns(VerdictWarning, match=f"bank: .*{note}"):
            return client.predict(ROWS[["id"]])

    with Consortium(tmp_path, identities=False) as consortium, consortium.client() as client:
        replace_file(BANK)
        consortium.serve_aggregator()
        consortium.serve_party("bank")
        client.train(LABELS, **TRAIN)
        before = client.predict(ROWS[["id"]])
        assert not any("bank:" in note for note in before.attrs["notes"])

        replace_file(BANK.assign(income=BANK["income"] / 1000))
        stale = predict("last good copy")
        assert stale["probability"].equals(before["probability"])
        assert "last good copy" in provenance(client.explain(decision=stale["decision"][0]))
        assert "last good copy" not in provenance(client.explain(decision=before["decision"][0]))
        assert "Age of each party's data: bank 3 days." in status_text(client.status(), "")
        refusal = next(each for each in caplog.records if each.message == "file refused")
        assert '"income" is about 1,000' in refusal.reason
        assert "income" not in str([stale.attrs, client.status().members[0].notes])

        held = client.train(LABELS, **TRAIN, candidate=True)
        assert [note for note in held.notes if note.startswith("bank: its new data looks wrong")]

        consortium.restart("bank")
        assert predict("last good copy")["probability"].equals(before["probability"])

        consortium.kill("bank")
        consortium.serve_party("bank", accept_change=True)
        assert not predict("has drifted since")["probability"].equals(before["probability"])
        client.train(LABELS, **TRAIN, everyone=True)
        eventually(lambda: not consortium.states()["bank"].notes)
        assert not any("bank:" in note for note in client.predict(ROWS[["id"]]).attrs["notes"])
        client.promote(1)
        with pytest.warns(VerdictWarning, match="bank: its data has drifted"):
            client.predict(ROWS[["id"]])


def test_a_training_leaves_no_round_of_the_live_release_to_look_for_drift(tmp_path):
    with Consortium(tmp_path, identities=False) as consortium, consortium.client() as client:
        BANK.to_csv(consortium.file_of("bank"), index=False)
        consortium.serve_aggregator()
        party = consortium.serve_party("bank")
        client.train(LABELS, **TRAIN)
        (live,) = party.versions("bank")
        client.train(LABELS, **TRAIN, everyone=True, candidate=True)
        assert len(party.versions("bank")) == 2 and not party.file.may_block(live)
