"""Forgetting and changing releases, on a crowd file that is being served."""

import logging
import sqlite3
from contextlib import closing, contextmanager
from dataclasses import replace

import pytest

from tests.cluster import eventually
from tests.consortium import Consortium
from tests.samples import loans, trained
from tests.store.on_disk import files_holding
from tests.traffic import ask, traffic
from wocbots.crowd.arena.policies import Policies
from wocbots.errors import StateError
from wocbots.store import at_rest


@pytest.fixture
def served(tmp_path):
    with Consortium(tmp_path, identities=False) as consortium:
        trained().save(consortium.crowd)
        consortium.serve_aggregator()
        consortium.serve_agent("node", *(agent.name for agent in trained().crowd_.agents))
        yield consortium


@pytest.fixture
def client(served):
    return served.client()


@contextmanager
def open_reader(path):
    with closing(sqlite3.connect(path)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM rounds").fetchall()
        yield


def test_an_id_is_forgotten_under_traffic_and_a_retry_does_not_bring_it_back(served, client, caplog):
    caplog.set_level(logging.DEBUG, "wocbots")
    rows = loans(1500, 1)
    with traffic(served) as numbers:
        client.predict(rows, id_column="id")
        given = client.predict(rows[:3], id_column="id", request_id="case-of-c1-000001")
        client.report_outcomes(rows[:3], id_column="id")
        story = client.explain("c1-000002")
        assert files_holding(served.folder, "c1-000001")
        forgotten = client.forget("c1-000001")
        assert not files_holding(served.folder, "c1-000001")
        with pytest.raises(StateError, match="since been forgotten"):
            client.predict(rows[:3], id_column="id", request_id="case-of-c1-000001")
    assert (forgotten.decisions, forgotten.outcomes) == (2, 1)
    stored = set(client.decisions()["decision"])
    assert set(numbers) <= stored and given["decision"][1] not in stored
    assert client.explain("c1-000002") == story and not files_holding(served.folder, "c1-000001")
    assert "ids forgotten" in caplog.messages and "c1-000001" not in str(
        [vars(each) for each in caplog.records]
    )


def test_an_open_reader_holds_up_no_prediction_but_forget_says_that_bytes_remain(served, client, monkeypatch):
    monkeypatch.setattr("wocbots.store.sqlite_access.old_bytes.CHECKPOINT_TRIES", 10)
    (gone,) = ask(client)["id"]
    with open_reader(served.crowd), traffic(served) as numbers:
        with pytest.raises(StateError, match=r"Removed 1 decision, .* old bytes may remain. A reader"):
            client.forget(gone)
        assert files_holding(served.folder, gone)
        seen = len(numbers)
        eventually(lambda: len(numbers) > seen + 30)
    monkeypatch.undo()
    assert client.forget(gone).unknown == (gone,) and not files_holding(served.folder, gone)


def test_a_node_of_the_crowd_file_serves_each_release_whose_models_and_policies_it_has(served, client):
    whole = client.status().trust_version
    client.remove("agent-04")
    served.kill("aggregator")
    with at_rest.writing(served.crowd) as file, file.transaction():
        first, *rest = file.crowd().agents
        choosy = replace(first, policies=Policies(interaction="never"))
        other = file.releases.add(replace(file.crowd(), agents=(choosy, *rest)), "other policies", "test")
    served.restart("aggregator")
    assert not served.refusals and "agent-04" in served.states()
    with pytest.raises(StateError, match="agent-01: its node has the policies of another release"):
        client.promote(other.version)
    client.promote(whole)
    assert ask(client)["absent"].tolist() == [""]
