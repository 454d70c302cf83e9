"""What a party that never saw a label is sent as the crowd around it changes. The tests go on in order."""

from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from tests.cluster import Cluster, eventually
from tests.samples import loans
from tests.scripted_node import BlindNode
from tests.wiretap import Wiretap
from wocbots.errors import InputError

pytestmark = [pytest.mark.real_noise, pytest.mark.slow]

EVERYONE = loans(700).assign(score=lambda rows: rows["score"].fillna(0))
LABELS, NEW = EVERYONE[:600], EVERYONE[600:]
TRAIN = {"target": "default", "id_column": "id"}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with (
        Cluster(tmp_path_factory.mktemp("later"), tls=False) as cluster,
        cluster.client(timeout=200) as client,
    ):
        cluster.serve_aggregator()
        cluster.asker, cluster.tap = client, Wiretap(cluster.address)
        yield cluster


def scripted(cluster, name, rows):
    node = BlindNode(cluster.address, name, dict.fromkeys(rows["id"], 0.0))
    cluster.wait_for(name)
    return closing(node)


def heard_by_the_bank(cluster, **options):
    cluster.asker.predict(NEW, **options)
    return [request.heard for method, request in cluster.tap.calls() if method == "UpdatePrediction"][-2:]


def test_a_party_that_holds_only_held_back_rows_is_named(cluster):
    dated = LABELS.assign(day=pd.date_range("2020-01-01", periods=len(LABELS)).astype(str))
    with (
        scripted(cluster, "late", LABELS[-100:]),
        pytest.raises(InputError, match="late holds only rows that are held"),
    ):
        cluster.asker.train(dated, **TRAIN, time="day")
    eventually(lambda: cluster.states()["late"].notes)


def test_own_columns_are_trained_though_the_only_party_is_left_out(cluster):
    with scripted(cluster, "cheat", LABELS) as node:
        node.sums_of = lambda labels: bytes(66)
        report = cluster.asker.train(LABELS, **TRAIN, own=["spend"], candidate=True)
    assert (report.trained, report.epsilon) == (("own",), None)
    assert any(note.startswith("cheat was left out") for note in report.notes)
    eventually(lambda: cluster.states()["cheat"].notes)


def test_a_release_names_all_who_were_trained_with_or_without_labels(cluster):
    for party, columns in {"bank": ["income", "age"], "bureau": ["score"]}.items():
        EVERYONE[["id", *columns]].to_csv(cluster.file_of(party), index=False)
    cluster.serve_party("bureau")
    cluster.serve_party("bank", f"--join={cluster.tap.address}")
    cluster.wait_for("bureau", "bank")
    cluster.asker.train(LABELS, **TRAIN, own=["spend"], epsilon=3)
    assert "trained bank, bureau, own on 600 rows" in [each.change for each in cluster.asker.releases()]


def test_the_same_rows_in_another_order_get_the_same_answers_and_a_smaller_epsilon_is_kept(cluster):
    for rows in (
        LABELS.sort_values("default"),
        LABELS.iloc[np.random.default_rng(0).permutation(len(LABELS))],
    ):
        report = cluster.asker.train(rows, **TRAIN, everyone=True)
        assert (report.epsilon, report.label_budget.epsilon) == (0, pytest.approx(3))


def test_a_party_that_comes_back_in_house_is_not_heard_under_its_old_name(cluster):
    assert heard_by_the_bank(cluster) != heard_by_the_bank(cluster, without=["bureau"])
    cluster.asker.remove("bureau")
    cluster.kill("bureau")
    cluster.kill("aggregator")
    cluster.serve_aggregator("--in-house=bureau")
    cluster.serve_party("bureau")
    cluster.wait_for("bureau", "bank")
    assert cluster.asker.train(LABELS, **TRAIN).trained == ("bureau",)
    assert heard_by_the_bank(cluster) == heard_by_the_bank(cluster, without=["bureau"])


def test_the_total_outlasts_a_kill_a_rollback_and_forgetting(cluster):
    cluster.asker.promote(cluster.asker.status().trust_version - 1)
    cluster.asker.forget(*LABELS["id"][:5])
    cluster.restart("aggregator")
    cluster.wait_for("bank")
    assert cluster.asker.status().label_budget.epsilon == pytest.approx(3)
