"""A third set of rules, written in tests/plugins, runs in-process and over gRPC with no change to the source."""

import pandas as pd
from pytest import approx

from tests.cluster import Cluster
from tests.samples import COLUMN_SETS, features, loans
from wocbots import CrowdClassifier
from wocbots.client.local import LocalCrowd


def install(folder, monkeypatch):
    """As a package with an entry point would be."""
    (package := folder / "loudest-1.0.dist-info").mkdir()
    (package / "METADATA").write_text("Name: loudest\nVersion: 1.0\n")
    (package / "entry_points.txt").write_text("[wocbots.rules]\nloudest = user_rules:LoudestVoice\n")
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=":")


def test_it_trains_predicts_explains_and_takes_outcomes_alike_in_both(tmp_path, monkeypatch):
    install(tmp_path, monkeypatch)
    training, new = loans(400), loans(50, 1)
    with Cluster(tmp_path, tls=False) as cluster, cluster.client() as client:
        CrowdClassifier(COLUMN_SETS, "loudest", 0).fit(features(training), training["default"]).save(
            cluster.crowd
        )
        cluster.serve_aggregator()
        cluster.serve("node", "agent", f"--crowd={cluster.crowd}", f"--join={cluster.address}")
        cluster.wait_for("agent-01")
        remote, local = (each.predict(new, id_column="id") for each in (client, LocalCrowd(cluster.crowd)))
        pd.testing.assert_frame_equal(remote.drop(columns=["decision", "release"]), local, atol=1e-6, rtol=0)
        story = client.explain(new["id"][0])
        loudest = max(story.agents, key=lambda agent: abs(agent.first_opinion - 0.5))
        assert story.rules == "loudest" and story.probability == approx(loudest.first_opinion)
        assert client.report_outcomes(new, id_column="id").new == 50
