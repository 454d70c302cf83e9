import numpy as np
import pytest

from tests.samples import loans, round_of, runner_of, trained
from wocbots.crowd.answers import Batch, Decision, describe
from wocbots.crowd.arena.floor_plan import FloorPlan, Passage, Room
from wocbots.crowd.crowd import Settings
from wocbots.crowd.explain.explanation import explain
from wocbots.crowd.rules.paper.debate import trust_snapshot
from wocbots.data.cells import Categories
from wocbots.data.columns.column import Column
from wocbots.errors import InputError
from wocbots.rpc.address import Address
from wocbots.rpc.messages.fields import (
    from_message,
    pack_batch,
    pack_decisions,
    to_message,
    unpack_batch,
    unpack_decision,
    unpack_record,
)
from wocbots.rpc.messages.plain import to_plain
from wocbots.v1 import agent_pb2, aggregator_pb2, crowd_pb2, explanation_pb2


def test_values_survive_the_round_trip():
    runner = runner_of(trained())
    crowd = runner.crowd
    plan = FloorPlan((Room("a", 2, 2), Room("b", 2, 2, -1, 0, 1)), (Passage((0, 0, 0), (0, 0, 1)),))
    for value, kind in [
        (crowd.agents[0], crowd_pb2.Agent),
        (Settings("paper", 3, plan=plan, vote="swarm"), crowd_pb2.Settings),
        (Settings(), crowd_pb2.Settings),
        (Column("when", "date", ",", ";", True, False), crowd_pb2.Column),
        (crowd.settings.venue(crowd.agents), agent_pb2.Venue),
        (trust_snapshot(crowd, "agent-01", ["agent-02"]), agent_pb2.Standing),
        (describe(crowd, {}), aggregator_pb2.DescribeResponse),
        (explain(crowd, round_of(runner, loans(1), ["agent-02"])[0], 0, "x"), explanation_pb2.Explanation),
    ]:
        wire = kind.FromString(to_message(value, kind).SerializeToString())
        assert to_plain(from_message(wire, type(value))) == to_plain(value)


def test_a_batch_carries_only_the_category_names_that_it_uses():
    table = {"job": Categories(("a", "b", "c"), np.array([2, -1, 2])), "age": np.array([1.5, np.nan, 3])}
    back = unpack_batch(pack_batch(Batch(3, ["x", "y", "z"], table))).table
    assert (back["job"].names, back["job"].codes.tolist()) == (("c",), [0, -1, 0])
    assert np.array_equal(back["age"], table["age"], equal_nan=True)


@pytest.mark.parametrize(
    ("text", "loopback"),
    [
        ("127.0.0.1:1", True),
        ("grpc://localhost:1", True),
        ("[::1]:1", True),
        ("0.0.0.0:1", False),
        ("127.0.0.1.example.com:1", False),
    ],
)
def test_only_this_machine_is_loopback(text, loopback):
    assert Address.parse(text).is_loopback == loopback


@pytest.mark.parametrize("text", ["localhost", "grpc://:5", "a:b", "a:99999", "http://a:1"])
def test_a_malformed_address_is_refused(text):
    with pytest.raises(InputError, match="HOST:PORT"):
        Address.parse(text)


@pytest.mark.parametrize(
    "given",
    [
        {},
        {"threshold": 0.3, "probability": 0.0, "reasons": ("late", "young"), "as_of": "2030-01-31"},
        {"probability": 0.5, "probabilities": {"a": 0.5, "b": 0.25, "c": 0.25}, "task": "multiclass"},
        {"value": 0.0, "lower": -1.5, "upper": 1.5, "task": "regression", "quantity": ""},
    ],
)
def test_a_decision_comes_back_as_it_was_sent(given):
    sent = Decision(2**53 + 1, "", "2030-01-31 12:00:00", "web", 3, "", "low", "", "", "f0", **given)
    assert list(map(unpack_decision, pack_decisions([sent]).decisions)) == [sent]


def test_cells_of_a_row_keep_their_types_and_one_with_no_value_is_blank():
    cells = {"text": "a", "empty": "", "number": 2.5, "zero": 0.0, "yes": True, "no": False, "null": None}
    (row,) = aggregator_pb2.PredictRequest(rows=[cells]).rows
    row.fields.get_or_create("unset")
    found = unpack_record(row)
    assert found == cells | {"unset": None}
    assert [type(found[name]) for name in cells] == list(map(type, cells.values()))
