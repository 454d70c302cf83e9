"""Blind matching with nodes that answer wrongly, fail, or have just changed their ids or their key."""

from contextlib import closing
from itertools import count

import grpc
import pandas as pd
import pytest

from tests.cluster import Cluster, eventually
from tests.processes.scripted_node import BlindNode, frame
from tests.samples import loans
from wocbots.privacy.oprf import Key, new_seed
from wocbots.v1.agent_pb2 import ListTagsResponse, LookUpResponse

ROWS = loans(400).fillna({"score": 0})
OPINIONS = ROWS.set_index("id")["score"].to_dict()
TRAIN = {"target": "default", "id_column": "id", "everyone": True}
IDENTITY, OFF_THE_CURVE = bytes(32), b"\xff" * 32
NOT_ITS_KEY = "malformed answer: Its evaluation of blinded ids is not one that its key gives."
unasked = (ROWS[["id"]][place : place + 2] for place in count(300, 2))


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with (
        Cluster(tmp_path_factory.mktemp("blind"), tls=False) as cluster,
        closing(BlindNode(cluster.address, "odd", OPINIONS)) as cluster.odd,
        closing(BlindNode(cluster.address, "sound", OPINIONS)) as cluster.sound,
    ):
        cluster.serve_aggregator()
        cluster.wait_for("odd", "sound")
        with cluster.client(timeout=120) as cluster.asker:
            cluster.asker.train(ROWS[:300], **TRAIN)
            yield cluster


@pytest.fixture
def cluster(served):
    yield served
    served.odd.behave(), served.sound.behave()
    served.wait_for("odd", "sound")


def alter(node, method, kind, change):
    def script(call, answer):
        fields = {field.name: value for field, value in kind.FromString(answer).ListFields()}
        return [frame(call, kind(**fields | change(kind.FromString(answer))).SerializeToString())]

    node.scripts[method] = script


def absent(cluster, rows):
    verdicts = cluster.asker.predict(rows)
    assert verdicts["probability"].notna().all()
    (text,) = set(verdicts["absent"])
    return text


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda proved: [proved[:-32] + IDENTITY], NOT_ITS_KEY),
        (lambda proved: [proved[:-32] + OFF_THE_CURVE], NOT_ITS_KEY),
        (lambda proved: [proved[:-64] + proved[-32:] + proved[-64:-32]], NOT_ITS_KEY),
        (lambda proved: [proved[:-32]], NOT_ITS_KEY),
        (lambda proved: [proved[:5]], NOT_ITS_KEY),
        (lambda proved: [], "its key for matching ids keeps changing"),
    ],
    ids=["the identity", "off the curve", "swapped", "too few", "cut short", "none"],
)
def test_a_party_that_evaluates_wrongly_abstains_and_nothing_of_it_is_kept(cluster, spoil, reason):
    alter(cluster.odd, "LookUp", LookUpResponse, lambda answer: {"evaluated": spoil(answer.evaluated[0])})
    assert absent(cluster, rows := next(unasked)) == f"odd ({reason})"
    cluster.odd.behave()
    assert absent(cluster, rows) == ""


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"tags": b"seven b"}, "malformed answer: Its list of tags"),
        ({"public_key": IDENTITY}, "its key for matching ids keeps changing"),
        ({"edition": 0, "tagged": 1000, "ids": 5000}, "it has tagged 1,000 of 5,000 ids"),
    ],
    ids=["part of a tag", "no key", "not ready"],
)
def test_a_party_that_lists_wrongly_abstains(cluster, change, reason):
    cluster.odd.refresh(OPINIONS)
    alter(cluster.odd, "ListTags", ListTagsResponse, lambda answer: change)
    assert absent(cluster, rows := next(unasked)).startswith(f"odd ({reason}")
    cluster.odd.behave(), cluster.odd.refresh(OPINIONS)
    assert absent(cluster, rows) == ""


def test_a_key_that_changes_during_a_request_is_followed(cluster):
    cluster.odd.key = Key(new_seed())
    cluster.odd.refresh(OPINIONS)
    assert absent(cluster, pd.concat([ROWS[["id"]][:5], next(unasked)])) == ""


def test_one_party_at_its_cap_costs_the_others_no_second_look_up(cluster):
    def once_the_other_has_failed(call, answer):
        eventually(
            lambda: any(each["reason"] == "capped" for each in cluster.entries("aggregator", "agent failed"))
        )
        return [frame(call, answer)]

    capped = grpc.StatusCode.RESOURCE_EXHAUSTED.value[0]
    cluster.odd.scripts["LookUp"] = lambda call, answer: [frame(call, b"capped", status=capped)]
    cluster.sound.scripts["LookUp"] = once_the_other_has_failed
    before = cluster.sound.looked_up
    assert absent(cluster, next(unasked)) == "odd (capped)"
    assert cluster.sound.looked_up - before == 2


def test_a_training_waits_for_the_tags_of_a_table_that_has_just_changed(cluster):
    grown = loans(300).fillna({"score": 0}).assign(id=lambda rows: "later-" + rows["id"])
    opinions = OPINIONS | grown.set_index("id")["score"].to_dict()
    cluster.asker.predict(grown[["id"]])  # so that no look-up will bring word of a new edition
    cluster.sound.refresh(opinions)

    def still_tagging(answer):
        cluster.odd.behave(), cluster.odd.refresh(opinions)
        return {"tagged": 100, "ids": 300}

    alter(cluster.odd, "ListTags", ListTagsResponse, still_tagging)
    report = cluster.asker.train(grown, **TRAIN)
    assert {each.party: each.rows for each in report.parties} == {"odd": 300, "sound": 300}
