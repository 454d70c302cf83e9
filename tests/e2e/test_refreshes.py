"""A party's data going wrong under a crowd of real processes, and the manual's pages on it."""

import os
import time
from urllib.request import urlopen

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from tests.cluster import Cluster, eventually, free_address
from tests.consortium import Consortium
from tests.postgres import PASSWORD, running_postgres
from tests.samples import loans
from tests.test_docs import blocks, follow
from wocbots.errors import VerdictWarning
from wocbots.reports.terminal import status_text

ROWS = loans(400)[["id", "score", "income", "default"]]
BANK = ROWS.drop(columns="default")


def metrics(address):
    with urlopen(f"http://{address}/metrics") as response:
        return response.read().decode()


def test_stale_and_drifted_data_reach_the_verdicts_the_status_and_the_metrics(tmp_path):
    def predict(note):
        eventually(lambda: (bank := cluster.states().get("bank")) and note in "".join(bank.notes))
        with pytest.warns(VerdictWarning, match=f"bank: .*{note}"):
            return client.predict(ROWS[["id"]])["probability"]

    with Consortium(tmp_path, identities=False) as trained:
        BANK.to_csv(file := trained.file_of("bank"), index=False)
        os.utime(file, (time.time() - 3.2 * 86_400,) * 2)
        trained.serve_aggregator()
        trained.serve_party("bank")
        trained.client().train(ROWS[["id", "default"]], target="default", id_column="id")
        before = trained.client().predict(ROWS[["id"]])["probability"]
    BANK.assign(income=BANK["income"] / 1000).to_csv(file, index=False)
    with Cluster(tmp_path, tls=False) as cluster, cluster.client() as client:
        cluster.serve_aggregator(f"--metrics={(port := free_address())}")
        cluster.serve_party("bank")
        assert predict("last good copy").equals(before)
        assert "Age of each party's data: bank 3 days." in status_text(client.status(), "")
        assert 'wocbots_party_data_stale{party="bank"} 1.0' in metrics(port) and "income" not in metrics(port)

        cluster.kill("bank")
        cluster.serve_party("bank", "--accept-change")
        assert not predict("has drifted since").equals(before)
        assert 'wocbots_party_data_drifted{party="bank"} 1.0' in metrics(port)


def test_the_page_on_refreshes_gives_the_same_verdicts_after_a_bad_export(tmp_path, capfd):
    follow("docs/refreshes.md", tmp_path, [2], labelled=500)
    before, after = (pd.read_csv(tmp_path / f"{name}.csv")["probability"] for name in ("before", "after"))
    printed = capfd.readouterr().err
    assert before.equals(after) and before.nunique() > 100
    assert all(text.strip() in printed for text in blocks("docs/refreshes.md", "text")[:2])


def test_the_page_on_postgresql_gives_verdicts_from_the_database_and_prints_no_password(
    tmp_path, monkeypatch, capfd
):
    """tests/party/test_postgres.py compares a database's verdicts with a file's, under seeded noise."""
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
        follow("docs/postgresql.md", tmp_path, [2], labelled=500)
    verdicts, truth = (pd.read_csv(tmp_path / name) for name in ("verdicts.csv", "outcomes.csv"))
    assert not verdicts["absent"].fillna("").str.contains("bureau").any()
    assert roc_auc_score(truth["default"], verdicts["probability"]) > 0.6
    assert "change-me" not in "".join(capfd.readouterr())
