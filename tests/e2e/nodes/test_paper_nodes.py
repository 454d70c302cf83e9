"""Under paper rules agents meet directly, so their nodes listen, and each new roster walks."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import cycle

import pytest

from tests.cluster import Cluster, eventually, free_address
from tests.processes.forwarders import Forwarder
from tests.samples import loans
from wocbots.errors import StateError

EVERYONE = loans(1000)
TRAINING_ROWS, NEW = EVERYONE[:400], EVERYONE[400:].dropna()
AGENTS = ["agent-01", "agent-02", "agent-03"]
DEBUG = "--log-level=debug"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The first two agents share a node. The third's is reached through a forwarder, always at one address."""
    port = free_address()
    with (
        Cluster(tmp_path_factory.mktemp("paper"), tls=False) as cluster,
        closing(Forwarder(port)) as cluster.firewall,
    ):
        cluster.fit(
            TRAINING_ROWS, "--rules=paper", "--agent=age", "--agent=income", "--agent=score", "--epochs=3"
        )
        EVERYONE[["id", "spend"]].to_csv(cluster.file_of("shop"), index=False)
        cluster.serve_arena(DEBUG)
        cluster.serve_aggregator(f"--arena={cluster.arena}", "--in-house=shop", DEBUG)
        cluster.serve_agent("agent-01", "--name=agent-02", DEBUG)
        cluster.serve_agent("agent-03", f"--listen={port}", f"--advertise={cluster.firewall.address}", DEBUG)
        cluster.serve_party("shop")
        cluster.wait_for(*AGENTS, "shop")
        cluster.running["arena"].wait_for("listening")
        with cluster.client() as cluster.asker:
            yield cluster


def test_a_node_of_a_paper_rules_crowd_file_listens_unasked_and_a_partys_does_not(cluster):
    assert (len(cluster.ports_of("agent-01")), cluster.ports_of("shop")) == (1, [])


def test_training_a_party_with_no_port_is_refused_by_name(cluster):
    with pytest.raises(StateError, match=r"shop can't be trained .* started with --listen"):
        cluster.asker.train(TRAINING_ROWS, target="default", id_column="id")


def test_every_log_line_of_a_round_carries_its_id(cluster):
    """It is the roster's first round, so the arena takes part."""
    cluster.asker.describe()
    eventually(lambda: cluster.logs["aggregator"][-1].get("method", "").endswith("/Describe"))
    last_calls = {
        "aggregator": "PredictBatch",
        "arena": "Move",
        "agent-01": "Deliberate",
        "agent-03": "Deliberate",
    }
    before = {name: len(cluster.logs[name]) for name in last_calls}
    assert set(cluster.asker.predict(NEW[:1])["absent"]) == {""}
    for name, call in last_calls.items():
        eventually(lambda name=name, call=call: call in str(cluster.logs[name][before[name] :]))
    lines = [
        line
        for name, first in before.items()
        for line in cluster.logs[name][first:]
        if not line.get("method", "").endswith("/Describe")
    ]
    (held,) = cluster.entries("aggregator", "round held")
    assert [line for line in lines if line.get("round") != held["round"]] == []
    assert {"walked", "Register", "ProposeMove", "OpenRound", "ShowStance"} <= {
        line.get("method", line["event"]).rpartition("/")[2] for line in lines
    }


def test_an_agent_that_others_cannot_reach_abstains_and_says_whom_it_could_not_meet(cluster):
    cluster.firewall.refusing = True
    cluster.firewall.reset()
    verdicts = cluster.asker.predict(NEW[:20])
    cluster.firewall.refusing = False
    (absent,) = set(verdicts["absent"])
    assert absent.startswith("agent-03 (could not meet agent-0") and ";" not in absent
    assert verdicts["probability"].equals(
        cluster.asker.predict(NEW[:20], without=["agent-03"])["probability"]
    )
    assert "could not meet" in cluster.states()["agent-03"].notes[0]


def test_a_node_restarted_at_its_address_while_outcomes_arrive_is_never_dropped_once_back(cluster):
    absences, version = [], cluster.asker.status().trust_version

    def report():
        for start in cycle(range(0, len(NEW), 2)):
            if absences[-30:] == [""] * 30:
                return
            absences.append(cluster.asker.predict(NEW[start : start + 2])["absent"].iloc[0])
            cluster.asker.report_outcomes(NEW[start : start + 2])

    with ThreadPoolExecutor() as pool:
        cluster.restart("agent-03")
        for each in [pool.submit(report) for _ in range(2)]:
            each.result()
    reasons = {"connection lost", "not connected", "not reached yet"}
    assert set(absences) <= {"", *(f"agent-03 ({reason})" for reason in reasons)}
    assert cluster.asker.status().trust_version > version + 10
