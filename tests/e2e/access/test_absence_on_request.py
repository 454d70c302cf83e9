"""A plain client can't use a near deadline to order a verdict without a party, which would give its opinion away."""

import signal
from contextlib import closing

import pytest

from tests.cluster import NO_NOISE, Cluster, eventually
from tests.processes.scripted_node import BlindNode
from tests.samples import loans

ROWS = loans(500).dropna()
TRAINED, ASKED = ROWS[["id", "default"]][:300], ROWS[["id"]][300:320]
HASTY = 8  # seconds, of which an agent is given two


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    opinions = dict(zip(ROWS["id"], ROWS["spend"] - ROWS["spend"].mean(), strict=True))
    with Cluster(tmp_path_factory.mktemp("absence")) as cluster:
        ROWS[["id", "score"]].to_csv(cluster.file_of("bureau"), index=False)
        cluster.serve_party("bureau")
        cluster.serve_aggregator("--patience=20")
        with (
            closing(
                BlindNode(cluster.address, "shop", opinions, cluster.bundle("shop", "party"))
            ) as cluster.shop,
            cluster.client(timeout=120) as operator,
        ):
            cluster.wait_for("bureau", "shop")
            operator.train(TRAINED, target="default", id_column="id", epsilon=NO_NOISE)
            assert operator.predict(ASKED)["probability"].notna().all()
            yield cluster


@pytest.fixture
def ask(cluster):
    def ask(rows, grants=(), timeout=120):
        with cluster.client(f"web{len(grants)}", "client", grants, timeout) as client:
            return client.predict(rows, reasons=1)

    cluster.shop.behave()
    cluster.wait_for("bureau", "shop")
    return ask


def assert_withheld(verdicts, why):
    assert verdicts["probability"].isna().all() and not verdicts["reason_1"].fillna("").any()
    assert verdicts["absent"].str.contains(f"{why}.* needs --grant explain").all()


def test_a_near_deadline_doesnt_take_out_a_party_that_is_only_slow(cluster, ask):
    released = cluster.shop.hold("Truth")
    for _ in range(2):  # the second may find it already marked as silent
        assert_withheld(ask(ASKED, timeout=HASTY), "shop .no answer in time")
    assert ask(ASKED, ["explain"], HASTY)["probability"].notna().all()
    released.set()
    assert (ask(ASKED, timeout=HASTY)["absent"] == "").all()


def test_a_frozen_party_costs_a_hasty_client_no_verdict_once_its_heartbeats_are_missed(cluster, ask):
    cluster.running["bureau"].process.send_signal(signal.SIGSTOP)
    eventually(lambda: cluster.states()["bureau"].state != "present")
    verdicts = ask(ASKED, timeout=HASTY)
    cluster.restart("bureau")
    assert verdicts["probability"].notna().all() and verdicts["absent"].str.contains("bureau").all()
