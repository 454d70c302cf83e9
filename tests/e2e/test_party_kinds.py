"""Parties of every kind: real files, outside models, several agents in a node, and a node from the protos alone."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from tests.cluster import Cluster
from tests.samples import labels, loans
from wocbots.crowd.crowd import Settings
from wocbots.data.arrays import sigmoid
from wocbots.errors import InputError
from wocbots.store.models import read_models
from wocbots.store.schema import MODEL_FILE

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
EVERYONE = loans(3000)
TRAINING_ROWS, NEW = EVERYONE[:2000], EVERYONE[2000:]
LISTEN = "--listen=127.0.0.1:0"  # for paper rules
TRAIN = {"target": "default", "id_column": "id"}


def auc(client, **options):
    return roc_auc_score(labels(NEW), client.predict(NEW, **options)["probability"].fillna(0.5))


def test_the_two_cancer_parties_with_their_rows_shuffled(data, tmp_path):
    guest, host = (pd.read_csv(data / f"parties/breast_hetero_{name}.csv") for name in ("guest", "host"))
    training, held_out = train_test_split(
        guest[["id", "y"]], test_size=0.25, stratify=guest["y"], random_state=0
    )
    with Cluster(tmp_path) as cluster, cluster.client() as client:
        for seed, (name, table) in enumerate({"guest": guest, "host": host}.items()):
            table.sample(frac=1, random_state=seed).to_csv(cluster.file_of(name), index=False)
        cluster.serve_party("guest")
        cluster.serve_party("host")
        cluster.serve_aggregator()
        cluster.wait_for("guest", "host")
        report = client.train(training, target="y", id_column="id")
        assert 'guest has a column called "y"' in report.notes[0] and "y" not in client.roster()["columns"][0]
        assert (
            "y"
            not in read_models(MODEL_FILE.open(tmp_path / "guest/guest.models"), ["guest"])
            .popitem()[1]
            .encoders
        )
        assert roc_auc_score(held_out["y"], client.predict(held_out[["id"]])["probability"]) >= 0.98


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """A forest, a file of probabilities, a node with two agents, and a node that knows nothing of wocbots."""
    with Cluster(tmp_path_factory.mktemp("kinds"), tls=False) as cluster:
        EVERYONE[["id", "age", "job"]].to_csv(cluster.file_of("forest"), index=False)
        EVERYONE[["id"]].assign(p=sigmoid(EVERYONE["score"])).to_csv(cluster.file_of("vendor"), index=False)
        EVERYONE[["id", "income", "visits"]].to_csv(cluster.file_of("bank"), index=False)
        EVERYONE[["id", "spend"]].to_csv(cluster.file_of("plain"), index=False)
        cluster.serve_party("forest", "--model=sklearn.ensemble:HistGradientBoostingClassifier", LISTEN)
        cluster.serve_party("vendor", "--probability=p", LISTEN)
        cluster.serve_party("bank", "--agent=income", "--agent=visits", LISTEN)
        cluster.serve_aggregator(*(f"--in-house={name}" for name in ("forest", "vendor", "bank", "plain")))
        protos, descriptors = (
            sorted((ROOT / "protos/wocbots/v1").glob("*.proto")),
            cluster.folder / "wocbots.pb",
        )
        protoc = [sys.executable, "-m", "grpc_tools.protoc", f"-I{ROOT / 'protos'}", "--include_imports"]
        subprocess.run([*protoc, f"--descriptor_set_out={descriptors}", *protos], check=True)
        without_wocbots = (
            "import runpy, sys; sys.modules['wocbots'] = None; sys.argv.pop(0); runpy.run_path(sys.argv[0])"
        )
        arguments = descriptors, cluster.address, "plain", cluster.file_of("plain"), "id", "spend"
        with subprocess.Popen(
            [sys.executable, "-c", without_wocbots, ROOT / "examples/parties/plain_node.py", *arguments]
        ) as plain:
            try:
                cluster.wait_for("forest", "vendor", "bank/agent-01", "bank/agent-02", "plain")
                yield cluster
            finally:
                plain.kill()


@pytest.mark.parametrize("rules", ["paper", "deliberate"])
def test_every_kind_of_party_joins_and_counts(mixed, rules):
    client = mixed.client()
    client.train(TRAINING_ROWS, **TRAIN, everyone=True, settings=Settings(rules, epochs=15))
    story = client.explain(NEW.dropna()[:1])
    assert len(story.agents) == 5 and all(agent.first_opinion and not agent.absent for agent in story.agents)
    if rules == "paper":
        assert all(agent.share for agent in story.agents)
    else:
        whole = auc(client)
        assert (
            min(whole - auc(client, without=[party]) for party in ("forest", "vendor", "bank", "plain"))
            > 0.01
        )


def test_an_outside_model_is_the_same_after_a_restart(mixed):
    client = mixed.client()
    client.train(TRAINING_ROWS[:500], **TRAIN, everyone=True, settings=Settings(epochs=2))
    before = client.predict(NEW)
    for name in ("forest", "vendor"):
        mixed.restart(name).wait_for("joined")
    assert client.predict(NEW).drop(columns="decision").equals(before.drop(columns="decision"))


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        ("x" + TRAINING_ROWS["id"], "has no ids in common with the training rows. Check"),
        ("00" + TRAINING_ROWS["id"], r"no ids in common .* \(007 and 7\)"),
    ],
)
def test_no_ids_in_common_is_said_with_a_hint_where_zeros_are_the_cause(mixed, ids, message):
    with pytest.raises(InputError, match=message):
        mixed.client().train(TRAINING_ROWS.assign(id=ids), **TRAIN, everyone=True)


def test_a_party_joins_a_crowd_that_was_fitted_from_one_table(tmp_path, wocbots):
    with Cluster(tmp_path, tls=False) as cluster, cluster.client() as client:
        TRAINING_ROWS.to_csv(tmp_path / "own.csv", index=False)
        assert wocbots(
            "fit",
            tmp_path / "own.csv",
            "--target=default",
            "--id=id",
            "--agent=age,job",
            f"--out={cluster.crowd}",
        ).ok
        EVERYONE[["id", "score"]].to_csv(cluster.file_of("bureau"), index=False)
        cluster.serve("own", "agent", f"--crowd={cluster.crowd}", f"--join={cluster.address}")
        cluster.serve_party("bureau")
        cluster.serve_aggregator()
        cluster.wait_for("agent-01", "bureau")
        alone = auc(client)
        client.train(TRAINING_ROWS, **TRAIN)
        assert auc(client) > alone + 0.03
