"""What an aggregator deletes under a retention, and when."""

import pytest

from tests.cluster import eventually
from tests.consortium import Consortium
from tests.samples import loans, trained
from tests.store.on_disk import query
from wocbots.aggregator.records.upkeep import UpkeepOptions
from wocbots.errors import NotFoundError
from wocbots.store.operations.retention import Retention

OLD, RECENT = loans(2500, 1), loans(30, 2)
BY_ID = {"id_column": "id"}
AGENTS = [f"agent-{number:02}" for number in range(1, 5)]
DELAY = 600


@pytest.fixture(scope="module")
def aged(tmp_path_factory):
    """2,500 decisions of 100 days ago, with four outcomes as old and six new ones; and 30 new decisions."""
    with Consortium(tmp_path_factory.mktemp("retention")) as consortium, consortium.client() as client:
        trained().save(consortium.crowd)
        consortium.serve_aggregator()
        consortium.serve_agent("node", *AGENTS)
        client.predict(OLD, **BY_ID)
        client.report_outcomes(OLD[:10], **BY_ID)
        client.predict(RECENT, **BY_ID)
        assert not client.status().notes
    then = "datetime('now', '-100 days')"
    query(consortium.crowd, f"UPDATE rounds SET held_at = {then} WHERE first_decision <= 2500")
    query(consortium.crowd, f"UPDATE outcomes SET reported_at = {then} WHERE decision <= 4")
    query(consortium.crowd, "INSERT INTO walks VALUES (99, x'99', '{}')")
    query(consortium.crowd, "INSERT INTO occasions VALUES (99, x'99', 99, '{}')")
    return consortium


def counts(client):
    return (now := client.status()).verdicts, now.outcomes


@pytest.fixture
def consortium(aged, tmp_path):
    with aged.copy_to(tmp_path) as consortium:
        yield consortium


def delete_what_is_due(consortium):
    consortium.run(consortium.aggregator.upkeep.expiry.tick())


def test_retention_says_what_it_will_delete_and_waits(consortium, caplog):
    consortium.serve_aggregator(upkeep=UpkeepOptions(Retention(days=90), DELAY))
    (logged,) = (each.note for each in caplog.records if each.message == "retention is on")
    assert "older than 90 days, which are now 2,500 of 2,530 decisions and 4 of 10 outcomes" in logged
    client = consortium.client()
    delete_what_is_due(consortium)
    assert client.status().notes == (logged,) and counts(client) == (2530, 10)
    consortium.clock.advance(DELAY)
    delete_what_is_due(consortium)
    assert counts(client) == (30, 6)


def test_old_records_go_and_outcomes_that_outlive_them_can_be_corrected(consortium):
    consortium.serve_aggregator(upkeep=UpkeepOptions(Retention(days=90)))
    client = consortium.client()
    delete_what_is_due(consortium)
    assert counts(client) == (30, 6) and client.decisions()["decision"].tolist() == [*range(2501, 2531)]
    assert client.status().notes == ("Retention deletes decisions and outcomes older than 90 days.",)
    with pytest.raises(NotFoundError):
        client.explain(OLD["id"][5])
    flipped = OLD[["id", "default"]].replace({"yes": "no", "no": "yes"}).assign(number=range(1, 2501))
    assert client.report_outcomes(flipped[4:6], **BY_ID).corrected == 2
    assert client.report_outcomes(flipped[6:8], decision_column="number").corrected == 2
    eventually(lambda: not query(consortium.crowd, "SELECT id FROM walks WHERE id = 99"))
    assert client.explain(decision=2501) and client.releases()[0].release == 1
    assert query(consortium.crowd, "SELECT count(*) FROM decision_ids") == [(30,)]


def test_the_newest_few_are_kept_and_no_number_is_given_again(consortium):
    consortium.serve_aggregator(upkeep=UpkeepOptions(Retention(newest=3)))
    client = consortium.client()
    delete_what_is_due(consortium)
    assert counts(client) == (3, 3) and client.decisions()["decision"].tolist() == [2528, 2529, 2530]
    client.forget(*RECENT["id"])
    consortium.serve_agent("node", *AGENTS)
    assert client.predict(RECENT[:5], **BY_ID)["decision"][0] == 2531
    delete_what_is_due(consortium)
    assert client.decisions()["decision"].tolist() == [2533, 2534, 2535]
