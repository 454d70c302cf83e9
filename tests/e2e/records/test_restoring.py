"""A crowd of parties, as the release left it, through a backup, a crash, a restore and a forgetting."""

import shutil

import pandas as pd

from tests.cluster import Cluster
from tests.released.questions import FILES, PARTIES
from tests.store.on_disk import files_holding, query
from wocbots.store.schema import CROWD_FILE

NEW, TRAINING_ROWS = (pd.read_csv(FILES / name) for name in ("new.csv", "train.csv"))


def test_restored_parties_give_the_same_probabilities_and_train_on_after_a_forgetting(tmp_path, wocbots):
    folder = shutil.copytree(FILES / "served", tmp_path / "served")
    with Cluster(folder, tls=False) as cluster, cluster.client(timeout=120) as client:

        def probabilities():
            cluster.wait_for(*PARTIES)
            return client.predict(NEW[["id"]])["probability"]

        cluster.serve_aggregator("--in-house=insurer")  # as a newcomer to so old a crowd must be
        for party, flags in PARTIES.items():
            cluster.serve_party(party, *flags)
        given, models = probabilities(), folder / "bank/bank.models"
        client.backup(tmp_path / "crowd")
        assert wocbots("backup", models, "--out", tmp_path / "models").ok
        stored = client.status().verdicts
        client.report_outcomes(NEW[["id", "default"]])
        assert not probabilities().equals(given)

        cluster.kill("aggregator")
        cluster.kill("bank")
        assert (folder / "served.crowd-wal").stat().st_size
        assert wocbots("restore", tmp_path / "crowd", "--to", cluster.crowd).ok
        shutil.copy(tmp_path / "models", models)
        cluster.restart("aggregator")
        cluster.restart("bank")
        assert probabilities().equals(given) and client.status().verdicts == stored + len(NEW)

        (folder / "served.crowd.replaced-1").unlink()
        assert client.forget(gone := TRAINING_ROWS["id"][3]).trainings == 1
        release = client.status().trust_version
        pd.read_csv(cluster.file_of("shop")).to_csv(cluster.file_of("insurer"), index=False)
        cluster.serve_party("insurer", "--probability=risk")
        cluster.wait_for("insurer")
        assert client.train(TRAINING_ROWS, target="default", id_column="id").release > release
        client.promote(release)
        assert probabilities().equals(given) and not files_holding(folder, gone)

        cluster.kill("aggregator")
        assert (
            "Forget again" in wocbots("restore", FILES / "served/served.crowd", "--to", cluster.crowd).notes
        )
        cluster.restart("aggregator")
        assert files_holding(folder, gone) == []
        (note,) = client.status().notes  # of a party that was asked about the id, and has no node now
        assert note.startswith("telco has yet to confirm 1 erasure")
        assert probabilities().equals(given)
        assert query(cluster.crowd, "PRAGMA user_version") == [(CROWD_FILE.version,)]
