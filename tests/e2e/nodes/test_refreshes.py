"""A party's data going wrong under a crowd of real processes, and the manual's pages on it."""

import os
import time
from urllib.request import urlopen

import pytest

from tests.cluster import Cluster, eventually, free_address
from tests.consortium import Consortium
from tests.samples import loans
from wocbots.errors import VerdictWarning
from wocbots.reports.status import status_text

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
