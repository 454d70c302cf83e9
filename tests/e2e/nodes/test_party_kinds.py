"""Parties of every kind: outside models, several agents in a node, and a node from the protos alone."""

import subprocess
import sys
from pathlib import Path

import pytest
from sklearn.metrics import roc_auc_score

from tests.cluster import Cluster
from tests.samples import labels, loans
from wocbots.crowd.crowd import Settings
from wocbots.data.arrays import sigmoid

ROOT = Path(__file__).parents[3]
EVERYONE = loans(3000)
TRAINING_ROWS, NEW = EVERYONE[:2000], EVERYONE[2000:]
LISTEN = "--listen=127.0.0.1:0"  # for paper rules
TRAIN = {"target": "default", "id_column": "id"}


def auc(client, **options):
    return roc_auc_score(labels(NEW), client.predict(NEW, **options)["probability"].fillna(0.5))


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
