"""A party's data going wrong under a served crowd, as the operator, a client and the owner each see it."""

import os
import time
from urllib.request import urlopen

import numpy as np
import pandas as pd
import pytest

from tests.cluster import NO_NOISE, Cluster, eventually, free_address
from tests.postgres import PASSWORD, running_postgres
from tests.samples import loans
from tests.test_docs import blocks, follow
from wocbots.errors import VerdictWarning
from wocbots.reports.terminal import provenance, status_text

ROWS = loans(400)[["id", "score", "income", "default"]]
BANK = ROWS.drop(columns="default")


def metrics(address):
    with urlopen(f"http://{address}/metrics") as response:
        return response.read().decode()


def test_a_refusal_is_told_to_all_and_holds_across_a_restart_until_it_is_accepted(tmp_path):
    def replace_file(rows):
        rows.to_csv(draft := tmp_path / "draft.csv", index=False)
        os.utime(draft, (time.time() - 3.2 * 86_400,) * 2)
        draft.replace(cluster.file_of("bank"))

    def predict(note):
        eventually(lambda: note in "".join(cluster.states()["bank"].notes))
        with pytest.warns(VerdictWarning, match=f"bank: .*{note}"):
            return client.predict(ROWS[["id"]])

    with Cluster(tmp_path, tls=False) as cluster, cluster.client() as client:
        replace_file(BANK)
        cluster.serve_aggregator(f"--metrics={(port := free_address())}")
        cluster.serve_party("bank")
        cluster.wait_for("bank")
        client.train(ROWS[["id", "default"]], target="default", id_column="id", epsilon=NO_NOISE)
        before = client.predict(ROWS[["id"]])
        assert not any("bank:" in note for note in before.attrs["notes"])

        replace_file(BANK.assign(income=BANK["income"] / 1000))
        stale = predict("last good copy")
        assert stale["probability"].equals(before["probability"])
        assert "last good copy" in provenance(client.explain(decision=stale["decision"][0]))
        assert "last good copy" not in provenance(client.explain(decision=before["decision"][0]))
        assert "Age of each party's data: bank 3 days." in status_text(client.status(), "")
        assert 'wocbots_party_data_stale{party="bank"} 1.0' in metrics(port)
        assert '"income" is about 1,000' in cluster.entries("bank", "file refused")[0]["reason"]
        assert "income" not in metrics(port) + str([stale.attrs, client.status().members[0].notes])

        held = client.train(
            ROWS[["id", "default"]], target="default", id_column="id", epsilon=NO_NOISE, candidate=True
        )
        assert [note for note in held.notes if note.startswith("bank: its new data looks wrong")]

        cluster.restart("bank").wait_for("joined")
        assert predict("last good copy")["probability"].equals(before["probability"])

        cluster.kill("bank")
        cluster.serve_party("bank", "--accept-change").wait_for("joined")
        assert not predict("has drifted since")["probability"].equals(before["probability"])
        assert 'wocbots_party_data_drifted{party="bank"} 1.0' in metrics(port)
        client.train(
            ROWS[["id", "default"]], target="default", id_column="id", epsilon=NO_NOISE, everyone=True
        )
        cluster.wait_for("bank")
        assert not any("bank:" in note for note in client.predict(ROWS[["id"]]).attrs["notes"])
        client.promote(1)
        with pytest.warns(VerdictWarning, match="bank: its data has drifted"):
            client.predict(ROWS[["id"]])


def follow_the_page_on_refreshes(folder, capfd):
    folder.mkdir()
    follow("docs/refreshes.md", folder, [2])
    before, after = (pd.read_csv(folder / f"{name}.csv")["probability"] for name in ("before", "after"))
    printed = capfd.readouterr().err
    assert before.equals(after) and all(
        text.strip() in printed for text in blocks("docs/refreshes.md", "text")[:2]
    )
    return before


@pytest.mark.slow
def test_the_pages_on_refreshes_and_on_postgresql_give_the_same_verdicts(tmp_path, monkeypatch, capfd):
    from_files = follow_the_page_on_refreshes(tmp_path / "files", capfd)
    (passwords := tmp_path / "superuser").touch(0o600)
    passwords.write_text(f"*:*:*:owner:{PASSWORD}\n")
    with running_postgres() as server:
        host, port = server.address.split(":")
        for name, value in {
            "PGHOST": host,
            "PGPORT": port,
            "PGUSER": "owner",
            "PGPASSFILE": passwords,
        }.items():
            monkeypatch.setenv(name, str(value))
        follow("docs/postgresql.md", tmp_path, [2])
    np.testing.assert_allclose(pd.read_csv(tmp_path / "verdicts.csv")["probability"], from_files, atol=1e-6)
    assert "change-me" not in "".join(capfd.readouterr())
