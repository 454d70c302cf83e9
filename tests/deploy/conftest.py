"""These tests run on real Docker engines, and need the ports that deploy/compose.yaml publishes to be free.

The first engine is the one that `docker` uses, and must be on this machine. BASE names the base image, if the
Dockerfile's own can't be pulled. The tests across two hosts need all of these too, and are skipped without them:

    WOCBOTS_TEST_SECOND_ENGINE    its URL. It must see this machine's temporary folder. Neither may be in a swarm.
                                  The tests give the name `wocbots` to an image there.
    WOCBOTS_TEST_ADDRESSES        the first host's address and the second's, with a space between
    WOCBOTS_TEST_ON_SECOND        a command that runs its arguments there as root, even behind a firewall, for iptables
    WOCBOTS_TEST_CUT              a command that cuts the link between them
    WOCBOTS_TEST_MEND             a command that mends it
"""

import os
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

from tests.deploy import guides
from tests.deploy.compose import Compose
from tests.deploy.hosts import IMAGE, PARTIES, PARTY_IMAGE, ROOT, Host, run

SECOND_ENGINE = os.environ.get("WOCBOTS_TEST_SECOND_ENGINE")
ADDRESSES = os.environ.get("WOCBOTS_TEST_ADDRESSES", "").split()


@pytest.fixture(scope="session")
def first():
    engine = run("docker", "context", "inspect", "--format={{.Endpoints.docker.Host}}")
    return Host(engine, ADDRESSES[0] if ADDRESSES else "")


@pytest.fixture(scope="session")
def party_image(first):
    first.build_for_parties()
    return PARTY_IMAGE


@pytest.fixture(scope="session")
def second(first, party_image):
    """Only parties run there, so it gets their small image, under the names of the full one."""
    if not SECOND_ENGINE:
        pytest.skip("WOCBOTS_TEST_SECOND_ENGINE names no second engine")
    second = Host(SECOND_ENGINE, ADDRESSES[1])
    if second.docker("images", "--quiet", party_image) != first.docker("images", "--quiet", party_image):
        first.save(party_image, to=("docker", "--host", SECOND_ENGINE, "load"))
    for name in (IMAGE, "wocbots"):
        second.docker("tag", party_image, name)
    return second


@pytest.fixture(scope="session")
def compose(first, tmp_path_factory):
    """The example crowd, from a clean state: `up` builds the image too."""
    compose = Compose(first, tmp_path_factory.mktemp("deploy"))
    compose("down", "--volumes")
    if first.docker("images", "--quiet", IMAGE):
        first.docker("rmi", "--no-prune", IMAGE)
    try:
        compose.terminal(guides.START_AND_ASK[0])
        compose("cp", "prepare:/bundles/operator/operator", compose.folder / "operator")
        yield compose
    finally:
        print(compose("logs", "--tail=6"))
        compose("down", "--volumes")


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """The example crowd's files, and an insurer's, whose one column says something that the others don't know."""
    folder = tmp_path_factory.mktemp("files")
    run(sys.executable, ROOT / "examples/parties/make_files.py", folder)
    known = pd.concat(pd.read_csv(folder / name, dtype=str) for name in ("labels.csv", "outcomes.csv"))
    claims = np.random.default_rng(0).normal(2 * (known["default"] == "yes")).round(2)
    known[["customer"]].assign(claims=claims).to_csv(folder / "insurer.csv", index=False)
    return folder


@pytest.fixture(scope="session")
def outcomes(files):
    """The customers who were not in training, and whether they defaulted."""
    return pd.read_csv(files / "outcomes.csv", dtype=str)


@pytest.fixture(scope="session")
def pooled_auc(files, outcomes):
    """What boosted trees score on those customers, given all three parties' columns."""
    parts = (pd.read_csv(files / f"{party}.csv", index_col=0, dtype={"customer": str}) for party in PARTIES)
    table = pd.get_dummies(pd.concat(parts, axis=1).drop(columns="first_order"))
    labels = pd.read_csv(files / "labels.csv", dtype=str)
    trees = HistGradientBoostingClassifier(max_depth=3).fit(table.loc[labels["customer"]], labels["default"])
    return roc_auc_score(outcomes["default"], trees.predict_proba(table.loc[outcomes["customer"]])[:, 1])
