"""`--keep-days`, `--keep` and `--retention-delay` on a real aggregator."""

import pytest

from tests.cluster import Cluster, eventually
from tests.samples import loans, trained
from wocbots.client.local import LocalCrowd


def test_an_aggregator_waits_before_it_deletes_unless_told_not_to_and_then_keeps_deleting(tmp_path):
    with Cluster(tmp_path, tls=False) as cluster, cluster.client() as client:
        trained().save(cluster.crowd)
        LocalCrowd(cluster.crowd).report_outcomes(
            loans(10, 1), id_column="id"
        )  # which stores their decisions
        logged = cluster.serve_aggregator("--keep-days=90", "--keep=3").wait_for("retention is on")["note"]
        assert "older than 90 days or past the newest 3, which are now 7 of 10 decisions" in logged
        cluster.serve("node", "agent", f"--crowd={cluster.crowd}", f"--join={cluster.address}")
        cluster.wait_for("agent-01")
        assert (client.status().notes, client.count_decisions()) == ((logged,), 10)
        cluster.kill("aggregator")
        cluster.serve_aggregator("--keep=3", "--retention-delay=0").wait_for("retention deleted")
        cluster.wait_for("agent-01")
        client.predict(loans(5, 2), id_column="id")
        eventually(lambda: client.decisions()["decision"].tolist() == [13, 14, 15])


@pytest.mark.parametrize("days", ["0", "-1", "nan", "inf"])
def test_days_that_make_no_sense_are_refused(days, tmp_path, wocbots):
    assert not wocbots("serve", "aggregator", f"--crowd={tmp_path / 'new'}", f"--keep-days={days}").ok
    assert not (tmp_path / "new").exists()
