"""Four parties with their own files, under mutual TLS. They are trained once, and tests break copies of them."""

import signal
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import roc_auc_score

from tests.cluster import Cluster, eventually
from tests.samples import COLUMN_SETS, labels, loans
from wocbots.crowd.crowd import Settings
from wocbots.errors import StateError, UnreachableError

PARTIES = dict(zip(["registry", "bank", "shop", "bureau"], COLUMN_SETS, strict=True))
EVERYONE = loans(12_000)
TRAINING_ROWS, NEW, LATER = EVERYONE[:5000], EVERYONE[5000:9000], EVERYONE[9000:]
TRAIN = {"target": "default", "id_column": "id"}


def probability(client, frame=NEW, **options):
    return client.predict(frame[["id"]], **options)["probability"]


def auc(client, **options):
    return roc_auc_score(labels(NEW), probability(client, **options).fillna(labels(TRAINING_ROWS).mean()))


def models_of(cluster, party):
    with sqlite3.connect(cluster.file_of(party).with_suffix(".models")) as connection:
        return connection.execute("SELECT * FROM models").fetchall()


def serve_all(cluster, *flags):
    """Parties start first, and the aggregator last. The shop can be made to lie, and the bank to set off a signal."""
    order = cluster.folder / "order"
    traits = {
        "shop": [f"--trait=truth=scripted:{cluster.folder / 'lie'}"],
        "bank": [
            f"--trait=truth=tripwire:{order}-round",
            f"--trait=movement=tripwire:{order}-walk",
        ],
    }
    for party in PARTIES:
        cluster.serve_party(party, *traits.get(party, ()))
    cluster.serve_arena()
    cluster.serve_aggregator(f"--arena={cluster.arena}", *flags)
    cluster.wait_for(*PARTIES)


@pytest.fixture(scope="module")
def founded(tmp_path_factory):
    """Three parties are trained, the bureau joins, and at last all four are trained again."""
    with Cluster(tmp_path_factory.mktemp("parties")) as cluster, cluster.client(timeout=120) as client:
        for place, (party, columns) in enumerate(PARTIES.items()):
            share = 0.7 if party == "registry" else 1
            EVERYONE[["id", *columns]].sample(frac=share, random_state=place).to_csv(
                cluster.file_of(party), index=False
            )
        first = [cluster.serve_party(party).name for party in list(PARTIES)[:3]]
        cluster.serve_aggregator()
        cluster.wait_for(*first)
        cluster.seen = {"report": client.train(TRAINING_ROWS, **TRAIN), "three": auc(client)}
        cluster.seen["weights"] = [models_of(cluster, party) for party in first]
        cluster.serve_party("bureau")
        cluster.wait_for("bureau")
        cluster.seen |= {
            "waiting": auc(client),
            "join": client.train(TRAINING_ROWS, **TRAIN),
            "joined": auc(client),
        }
        cluster.seen["weights after"] = [models_of(cluster, party) for party in first]
        cluster.seen |= {"all": client.train(TRAINING_ROWS, **TRAIN, everyone=True), "retrained": auc(client)}
    return cluster


@pytest.fixture(scope="module")
def shared(founded, tmp_path_factory):
    with founded.copy_to(tmp_path_factory.mktemp("copy")) as cluster:
        serve_all(cluster, "--quorum=2", "--patience=3")
        yield cluster


@pytest.fixture
def cluster(shared):
    """The running copy, whole again after the test before."""
    for lie in shared.folder.glob("*lie"):
        lie.unlink()
    for name, child in list(shared.running.items()):
        if child.process.poll() is not None:
            shared.restart(name)
    eventually(
        lambda: (
            {member.state for member in shared.states().values()} in ({"present"}, {"present", "suspended"})
        )
    )
    return shared


def test_train_reports_each_partys_overlap_and_what_it_adds(founded):
    parties = {each.party: each for each in founded.seen["all"].parties}
    assert (parties["bank"].rows, parties["registry"].rows / 5000) == (5000, approx(0.7, abs=0.02))
    assert min(each.adds for each in parties.values()) > 0.005
    assert founded.seen["all"].scores.roc_auc == approx(founded.seen["retrained"], abs=0.04)


def test_a_newcomer_retrains_no_one_and_brings_most_of_what_retraining_would(founded):
    seen = founded.seen
    assert seen["join"].trained == ("bureau",) and seen["weights"] == seen["weights after"]
    assert seen["waiting"] == seen["three"] < seen["retrained"] - 0.02
    assert seen["joined"] - seen["three"] >= 0.8 * (seen["retrained"] - seen["three"])


def test_an_id_that_nobody_holds_gets_no_verdict_and_the_others_go_on(cluster):
    verdicts = cluster.client().predict(pd.DataFrame({"id": ["nobody", NEW["id"].iloc[0]]}))
    assert verdicts["probability"].isna().tolist() == verdicts["prediction"].isna().tolist() == [True, False]
    assert (
        verdicts["absent"][0]
        == "bank (no such id); bureau (no such id); registry (no such id); shop (no such id); "
        "fewer than the quorum of 2 spoke"
    )


def test_below_the_quorum_there_is_no_verdict(cluster):
    assert set(cluster.client().predict(NEW[:5], without=["bank", "bureau", "age"])["confidence"]) == {
        "no verdict"
    }


def test_a_node_picks_up_new_rows_and_keeps_its_last_good_copy(cluster):
    client, fresh = cluster.client(), pd.DataFrame({"id": ["fresh"]})
    with cluster.file_of("bureau").open("a") as file:
        file.write("fresh,1.5,0.5\n")
    eventually(lambda: "bureau" not in client.predict(fresh)["absent"][0])
    good = cluster.file_of("bureau").read_text()
    cluster.file_of("bureau").write_text(good + "fresh,1.5,0.5\n")
    assert "bureau" not in client.predict(fresh)["absent"][0]
    eventually(lambda: "can't be read" in " ".join(cluster.states()["bureau"].notes))
    cluster.file_of("bureau").write_text(good)
    client.predict(fresh)
    eventually(lambda: not cluster.states()["bureau"].notes)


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
        time.sleep(6.5)  # past both the heartbeats' lapse and the deadline of its calls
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
        client.train(TRAINING_ROWS[:1500], **TRAIN, everyone=True, progress=sabotage)
    cluster.wait_for(*PARTIES)
    assert probability(client).equals(before)


def test_training_needs_a_newcomer_or_else_everyone_present(cluster):
    client = cluster.client()
    with pytest.raises(StateError, match="give --all"):
        client.train(TRAINING_ROWS, **TRAIN)
    cluster.running["bureau"].process.terminate()
    cluster.running["bureau"].process.wait()
    with pytest.raises(StateError, match=r"bureau is away \(not connected\)"):
        client.train(TRAINING_ROWS, **TRAIN, everyone=True)


def test_a_second_node_with_the_same_name_is_refused_and_the_first_goes_on(cluster):
    twin = cluster.start("twin", "serve", *cluster._commands["bureau"])
    with pytest.raises(StateError, match='Another node already serves "bureau"'):
        twin.wait_for("joined")
    assert twin.process.wait() == 1 and cluster.states()["bureau"].state == "present"


def test_a_party_that_is_shut_out_is_absent_at_once_and_its_node_is_told(cluster):
    client = cluster.client()
    assert client.shut_out("bureau") == ["bureau"]
    assert client.predict(NEW[:3])["absent"].str.contains(r"bureau \(shut out\)").all()
    assert cluster.running["bureau"].process.wait(30) == 1
    assert client.shut_out("bureau", lift=True) == []


def test_a_shift_in_the_base_rate_suspends_no_one(cluster):
    client = cluster.client()
    shifted = pd.concat([LATER[labels(LATER)][-450:], LATER[~labels(LATER)][-50:]])
    probability(client, shifted)
    assert client.report_outcomes(shifted).suspended == {}


@pytest.mark.parametrize(("lie", "rows"), [("inverts", 100), ("exaggerates", 600), ("second thoughts", 1100)])
def test_a_liar_is_suspended_after_500_outcomes_and_heeded_again_once_honest(cluster, lie, rows):
    client, told = cluster.client(), LATER[rows : rows + 500]
    (cluster.folder / "lie").write_text(lie)
    probability(client, told)
    assert (
        list(client.report_outcomes(told).suspended) == ["shop"]
        and cluster.states()["shop"].state == "suspended"
    )
    assert auc(client) == approx(auc(client, without=["shop"]), abs=0.01)
    (cluster.folder / "lie").unlink()
    mended = NEW[rows + 400 : rows + 900]
    probability(client, mended)
    assert client.report_outcomes(mended).suspended == {}


def test_a_party_can_be_removed_with_no_one_retrained(cluster):
    client, weights = cluster.client(), models_of(cluster, "bank")
    away = auc(client, without=["bureau"])
    assert client.remove("bureau").agents == ("bureau",)
    assert cluster.running["bureau"].process.wait(30) == 1 and auc(client) == approx(away, abs=0.005)
    assert (
        not client.predict(NEW)["absent"].str.contains("bureau").any()
        and models_of(cluster, "bank") == weights
    )
    cluster.restart("bureau")
    cluster.wait_for("bureau")
    client.train(TRAINING_ROWS, **TRAIN)
    assert auc(client) > away + 0.02


@pytest.mark.parametrize(("number", "seed"), [(signal.SIGKILL, 1), (signal.SIGSTOP, 2)])
def test_when_the_arena_dies_or_freezes_mid_walk_peers_take_over(cluster, number, seed):
    client = cluster.client()
    strike(cluster, "arena", number, "walk")
    client.train(TRAINING_ROWS[:300], **TRAIN, everyone=True, settings=Settings(seed=seed, epochs=1))
    walks = [entry for entry in cluster.logs["aggregator"] if entry["event"] == "walked"]
    assert not (cluster.folder / "order-walk").exists() and walks[-1]["validated_by"] == "peers"
    assert all(len(agent.hears) == 3 for agent in client.explain(NEW[:1]).agents)
    cluster.restart("arena").wait_for("listening")
