"""Parties in processes of their own, under mutual TLS, which tests kill and freeze."""

import signal
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.cluster import Cluster, eventually
from tests.consortium import Consortium
from tests.samples import COLUMN_SETS, loans
from wocbots.aggregator.nodes.registry import STALL_SECONDS
from wocbots.casting import CrowdSpec
from wocbots.crowd.crowd import Settings
from wocbots.errors import StateError, UnreachableError

PARTIES = dict(zip(["bank", "shop", "bureau"], COLUMN_SETS, strict=False))
EVERYONE = loans(1240)
TRAINING_ROWS, NEW, LATER = EVERYONE[:1000], EVERYONE[1000:1200], EVERYONE[1200:]
TRAIN = {"target": "default", "id_column": "id"}


def probability(client, frame=NEW, **options):
    return client.predict(frame[["id"]], **options)["probability"]


def tripwires(folder):
    order = f"tripwire:{folder / 'order'}"
    return CrowdSpec(traits={"truth": f"{order}-round", "movement": f"{order}-walk"})


def models_of(cluster, party):
    with sqlite3.connect(cluster.file_of(party).with_suffix(".models")) as connection:
        return connection.execute("SELECT * FROM models").fetchall()


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """They are trained in this process. Then parties start first, and the bank can be made to set off a signal."""
    folder = tmp_path_factory.mktemp("parties")
    with Consortium(folder) as consortium:
        for party, columns in PARTIES.items():
            EVERYONE[["id", *columns]].to_csv(consortium.file_of(party), index=False)
            consortium.serve_party(party, tripwires(folder) if party == "bank" else None)
        consortium.serve_aggregator()
        consortium.client().train(TRAINING_ROWS, **TRAIN)
    with Cluster(folder) as cluster:
        traits = [f"--trait={key}={value}" for key, value in tripwires(folder).traits.items()]
        for party in PARTIES:
            cluster.serve_party(party, *(traits if party == "bank" else ()))
        cluster.serve_arena()
        cluster.serve_aggregator(f"--arena={cluster.arena}", "--quorum=2", "--patience=3")
        cluster.running["arena"].wait_for("listening")
        yield cluster


@pytest.fixture
def cluster(shared):
    """The running crowd, whole again after any test before. No test changes which release is live."""
    for name, child in list(shared.running.items()):
        if child.process.poll() is not None:
            shared.restart(name)
    eventually(lambda: {member.state for member in shared.states().values()} == {"present"})
    return shared


def strike(cluster, victim, number, when="round"):
    """Have the bank signal a process in the middle of its next round, or walk."""
    (cluster.folder / f"order-{when}").write_text(f"{cluster.running[victim].process.pid} {number}")


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_an_agent_that_dies_or_freezes_mid_round_is_named_and_rejoins_as_it_was(cluster, number):
    client = cluster.client(timeout=12)
    whole, weights = probability(client), models_of(cluster, "shop")
    strike(cluster, "shop", number)
    verdicts = client.predict(NEW[["id"]])
    assert verdicts["absent"].str.contains(r"shop \((?:connection lost|no answer in time)\)").all()
    assert verdicts["probability"].equals(probability(client, without=["shop"]))
    assert cluster.states()["shop"].state == "awaited"
    if number == signal.SIGSTOP:
        cluster.running["shop"].process.send_signal(signal.SIGCONT)
    else:
        cluster.restart("shop")
    cluster.wait_for("shop")
    assert probability(client).equals(whole) and models_of(cluster, "shop") == weights


def test_an_aggregator_killed_mid_round_loses_nothing_and_its_client_is_answered(cluster):
    client = cluster.client()
    told = probability(client, LATER[:40])
    client.report_outcomes(LATER[:20])
    before, expected = client.status(), probability(client)
    strike(cluster, "aggregator", signal.SIGKILL)
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(probability, client)
        cluster.running["aggregator"].process.wait(30)
        cluster.restart("aggregator")
        assert asking.result().equals(expected)
    after = client.status()
    assert (after.outcomes, after.verdicts, after.members) == (
        before.outcomes,
        before.verdicts + 2 * len(NEW),
        before.members,
    )
    assert client.explain(LATER["id"].iloc[39]).probability == told.iloc[39]
    assert client.report_outcomes(LATER[:20]).repeated == 20


def test_an_aggregator_that_froze_mid_round_blames_nobody_for_the_silence(cluster):
    expected, aggregator = probability(cluster.client()), cluster.running["aggregator"].process
    strike(cluster, "aggregator", signal.SIGSTOP)
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(probability, cluster.client())
        eventually(lambda: not (cluster.folder / "order-round").exists())
        time.sleep(STALL_SECONDS + 0.1)  # the shortest freeze that it notices
        aggregator.send_signal(signal.SIGCONT)
        assert asking.result().equals(expected)


@pytest.mark.parametrize("victim", ["shop", "aggregator"])
def test_a_training_that_dies_halfway_leaves_the_previous_crowd_serving(cluster, victim):
    client = cluster.client()
    before = probability(client)

    def sabotage(doing):
        if doing == "Learning second thoughts":
            cluster.restart(victim)

    with pytest.raises(UnreachableError):
        client.train(TRAINING_ROWS, **TRAIN, everyone=True, progress=sabotage)
    cluster.wait_for(*PARTIES)
    assert probability(client).equals(before)


def test_a_second_node_without_the_shared_state_is_refused_and_the_first_goes_on(cluster):
    twin = cluster.start("twin", "serve", *cluster._commands["bureau"], f"--state={cluster.folder / 'twin'}")
    with pytest.raises(StateError, match=r'Another node already serves "bureau".* the same --state'):
        twin.wait_for("joined")
    assert twin.process.wait() == 1 and cluster.states()["bureau"].state == "present"


def test_a_party_that_is_shut_out_is_absent_at_once_and_its_node_is_told(cluster):
    client = cluster.client()
    assert client.shut_out("bureau") == ["bureau"]
    assert client.predict(NEW[:3])["absent"].str.contains(r"bureau \(shut out\)").all()
    assert cluster.running["bureau"].process.wait(30) == 1
    assert client.shut_out("bureau", lift=True) == []


def test_the_node_of_a_party_that_is_removed_stops_and_a_rollback_takes_it_back(cluster):
    client = cluster.client()
    live, whole = client.status().trust_version, probability(client)
    assert client.remove("bureau").agents == ("bureau",)
    assert cluster.running["bureau"].process.wait(30) == 0
    cluster.restart("bureau")
    cluster.wait_for("bureau")
    client.promote(live)
    assert probability(client).equals(whole)


@pytest.mark.parametrize(("number", "seed"), [(signal.SIGKILL, 1), (signal.SIGSTOP, 2)])
def test_when_the_arena_dies_or_freezes_mid_walk_peers_take_over(cluster, number, seed):
    client = cluster.client()
    strike(cluster, "arena", number, "walk")
    report = client.train(
        TRAINING_ROWS[:300], **TRAIN, candidate=True, settings=Settings(seed=seed, epochs=1)
    )
    walks = [entry for entry in cluster.logs["aggregator"] if entry["event"] == "walked"]
    assert not (cluster.folder / "order-walk").exists() and walks[-1]["validated_by"] == "peers"
    assert all(len(agent.hears) == 2 for agent in client.explain(NEW[:1], release=report.release).agents)
    cluster.restart("arena").wait_for("listening")
