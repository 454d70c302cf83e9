"""`--keep-days` and `--keep`."""

import pytest

from tests.cluster import Cluster, eventually
from tests.samples import loans, trained
from tests.store.on_disk import query
from wocbots.errors import NotFoundError

pytestmark = pytest.mark.slow

OLD, RECENT = loans(2500, 1), loans(30, 2)
BY_ID = {"id_column": "id"}


@pytest.fixture(scope="module")
def aged(tmp_path_factory):
    """2,500 decisions of 100 days ago, with four outcomes as old and six new ones; and 30 new decisions."""
    with Cluster(tmp_path_factory.mktemp("retention"), tls=False) as cluster, cluster.client() as client:
        trained().save(cluster.crowd)
        cluster.serve_aggregator()
        cluster.serve("node", "agent", f"--crowd={cluster.crowd}", f"--join={cluster.address}")
        cluster.wait_for("agent-01")
        client.predict(OLD, **BY_ID)
        client.report_outcomes(OLD[:10], **BY_ID)
        client.predict(RECENT, **BY_ID)
        assert not client.status().notes
    then = "datetime('now', '-100 days')"
    query(cluster.crowd, f"UPDATE rounds SET held_at = {then} WHERE first_decision <= 2500")
    query(cluster.crowd, f"UPDATE outcomes SET reported_at = {then} WHERE decision <= 4")
    query(cluster.crowd, "INSERT INTO walks VALUES (99, x'99', '{}')")
    query(cluster.crowd, "INSERT INTO occasions VALUES (99, x'99', 99, '{}')")
    return cluster


def counts(client):
    return (now := client.status()).verdicts, now.outcomes


def test_retention_says_what_it_will_delete_and_waits(aged, tmp_path):
    with aged.copy_to(tmp_path) as cluster, cluster.client() as client:
        logged = cluster.serve_aggregator("--keep-days=90").wait_for("retention is on")["note"]
        eventually(cluster.states)
        assert "older than 90 days, which are now 2,500 of 2,530 decisions and 4 of 10 outcomes" in logged
        client.forget(RECENT["id"][0])  # it takes its turn after retention's first
        assert client.status().notes == (logged,) and counts(client) == (2529, 10)


def test_old_records_go_and_outcomes_that_outlive_them_can_be_corrected(aged, tmp_path):
    with aged.copy_to(tmp_path) as cluster, cluster.client() as client:
        cluster.serve_aggregator("--keep-days=90", "--retention-delay=0").wait_for("retention deleted")
        assert counts(client) == (30, 6) and client.decisions()["decision"].tolist() == [*range(2501, 2531)]
        assert client.status().notes == ("Retention deletes decisions and outcomes older than 90 days.",)
        with pytest.raises(NotFoundError):
            client.explain(OLD["id"][5])
        flipped = OLD[["id", "default"]].replace({"yes": "no", "no": "yes"}).assign(number=range(1, 2501))
        assert client.report_outcomes(flipped[4:6], **BY_ID).corrected == 2
        assert client.report_outcomes(flipped[6:8], decision_column="number").corrected == 2
        eventually(lambda: not query(cluster.crowd, "SELECT id FROM walks WHERE id = 99"))
        assert client.explain(decision=2501) and client.releases()[0].release == 1
        assert query(cluster.crowd, "SELECT count(*) FROM decision_ids") == [(30,)]


def test_the_newest_few_are_kept_and_no_number_is_given_again(aged, tmp_path):
    with aged.copy_to(tmp_path) as cluster, cluster.client() as client:
        cluster.serve_aggregator("--keep=3", "--retention-delay=0").wait_for("retention deleted")
        assert counts(client) == (3, 3) and client.decisions()["decision"].tolist() == [2528, 2529, 2530]
        client.forget(*RECENT["id"])
        cluster.serve("node", "agent", f"--crowd={cluster.crowd}", f"--join={cluster.address}")
        cluster.wait_for("agent-01")
        assert client.predict(RECENT[:5], **BY_ID)["decision"][0] == 2531
        eventually(lambda: client.decisions()["decision"].tolist() == [2533, 2534, 2535])


@pytest.mark.parametrize("days", ["0", "-1", "nan", "inf"])
def test_days_that_make_no_sense_are_refused(days, tmp_path, wocbots):
    assert not wocbots("serve", "aggregator", f"--crowd={tmp_path / 'new'}", f"--keep-days={days}").ok
    assert not (tmp_path / "new").exists()
