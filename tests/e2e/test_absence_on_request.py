"""Two verdicts on one id, with a party and without, give its opinion away. A plain client can't order the second."""

import signal
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from tests.cluster import NO_NOISE, Cluster, eventually
from tests.samples import loans
from tests.scripted_node import BlindNode

pytestmark = pytest.mark.slow

ROWS = loans(500).dropna()
TRAINED, ASKED = ROWS[["id", "default"]][:300], ROWS[["id"]][300:320]
CAP = 1000
HASTY = 8  # seconds, of which an agent is given two


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    opinions = dict(zip(ROWS["id"], ROWS["spend"] - ROWS["spend"].mean(), strict=True))
    with Cluster(tmp_path_factory.mktemp("absence")) as cluster:
        ROWS[["id", "score"]].to_csv(cluster.file_of("bureau"), index=False)
        cluster.serve_party("bureau", f"--look-ups-a-day={CAP}")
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
    return ask


def assert_withheld(verdicts, why):
    assert verdicts["probability"].isna().all() and not verdicts["reason_1"].fillna("").any()
    assert verdicts["absent"].str.contains(f"{why}.* needs --grant explain").all()


def test_new_ids_past_a_cap_dont_take_a_party_out_of_the_verdicts_on_others(cluster, ask):
    padded = pd.concat([ASKED, pd.DataFrame({"id": [f"new-{each}" for each in range(CAP + 1)]})])
    assert_withheld(withheld := ask(padded), "bureau .new ids would pass its cap")
    with cluster.client() as operator:
        assert operator.explain(decision=withheld["decision"].iloc[0]).lacking == ("bureau",)
    assert ask(padded, ["explain"])["probability"][: len(ASKED)].notna().all()
    assert ask(ASKED)["probability"].notna().all()


def test_a_near_deadline_doesnt_take_out_a_party_that_is_only_slow(cluster, ask):
    released = cluster.shop.hold("Truth")
    for _ in range(2):  # the second may find it already marked as silent
        assert_withheld(ask(ASKED, timeout=HASTY), "shop .no answer in time")
    assert ask(ASKED, ["explain"], HASTY)["probability"].notna().all()
    released.set()
    assert (ask(ASKED, timeout=HASTY)["absent"] == "").all()


def test_reasons_beside_a_clients_own_cells_are_ranked_exactly_only_with_the_grant(cluster, ask):
    rows = ROWS[["id"]][300:320].merge(pd.DataFrame({"income": np.linspace(-2, 2, 41)}), how="cross")
    with cluster.client(timeout=120) as operator, cluster.client("web", "client") as plain:
        operator.train(ROWS[:300], target="default", id_column="id", epsilon=NO_NOISE, own=["income"])
        given, true = (each.predict(rows, reasons=3, what_if=True) for each in (plain, operator))
        assert given["probability"].equals(true["probability"])
        assert 0.6 < (given["reason_1"] == true["reason_1"]).mean() < 1
        decided = plain.predict(rows, reasons=3)
        row = (given["reason_1"] != true["reason_1"]).argmax()
        assert operator.explain(decision=decided["decision"][row]).reasons[0] == given["reason_1"][row]


def test_a_frozen_party_costs_a_hasty_client_no_verdict_once_its_heartbeats_are_missed(cluster, ask):
    cluster.running["bureau"].process.send_signal(signal.SIGSTOP)
    eventually(lambda: cluster.states()["bureau"].state != "present")
    verdicts = ask(ROWS[["id", "income"]][300:320], timeout=HASTY)
    cluster.kill("bureau")
    assert verdicts["probability"].notna().all() and verdicts["absent"].str.contains("bureau").all()
