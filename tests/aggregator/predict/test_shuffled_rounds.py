"""Neither rounds nor look-ups follow the order of the caller's rows."""

import asyncio
from dataclasses import replace
from unittest.mock import AsyncMock, Mock

import numpy as np
import pytest

from tests.samples import loans, runner_of, trained
from wocbots.aggregator.nodes import id_matching
from wocbots.aggregator.nodes.known_tags import Published
from wocbots.aggregator.nodes.node import Node
from wocbots.aggregator.predict.shuffled_rounds import hold_shuffled
from wocbots.crowd.answers import Batch
from wocbots.crowd.explain.reasons import reasons_for, reasons_of
from wocbots.crowd.transcript import RoundContext, transcript_of
from wocbots.data.columns.parsing import parse

ROWS = 5000
NUMBERED = Batch(ROWS, [f"{row:04}" for row in range(ROWS)], times=np.arange(ROWS, dtype=float))


def assert_in_no_order(ids):
    """By chance, the correlation has a standard deviation of 0.014."""
    assert sorted(ids) == NUMBERED.ids
    assert abs(np.corrcoef(np.array(ids, int), np.arange(ROWS))[0, 1]) < 0.1


def echo(part, absent, lacking=()):
    """Each agent's opinion is the row's time."""
    roster = {name: "" for name in ("bank", "shop") if name not in absent}
    context = RoundContext(roster, absent, (), None, lacking=lacking)
    return transcript_of(context, np.tile(part.times, (1, len(roster), 1)))


@pytest.mark.parametrize("rows_a_round", [ROWS, 1500])
def test_rounds_follow_no_order_and_their_answers_come_back_in_the_callers(rows_a_round):
    sent = []

    async def hold(part, absent):
        assert part.rows <= rows_a_round and np.array(part.ids, int).tolist() == part.times.tolist()
        sent.extend(part.ids)
        return echo(part, absent)

    said = asyncio.run(hold_shuffled(NUMBERED, rows_a_round, hold))
    assert_in_no_order(sent)
    assert (said.opinions == NUMBERED.times).all()


def test_the_rows_of_one_id_are_sent_alike_in_any_order():
    batch, sent = replace(NUMBERED, ids=["7"] * ROWS), []

    async def hold(part, absent):
        sent.append([f"{time:04.0f}" for time in part.times])
        return echo(part, absent)

    for each in (batch, batch.take(slice(None, None, -1))):
        asyncio.run(hold_shuffled(each, ROWS, hold))
    assert sent[0] == sent[1]
    assert_in_no_order(sent[0])


def test_an_agent_that_fails_a_later_round_is_absent_from_the_whole_request():
    rounds = []

    async def hold(part, absent):
        rounds.append(part)
        return echo(part, {"shop": "past its cap"}, ("shop",)) if len(rounds) == 2 else echo(part, absent)

    said = asyncio.run(hold_shuffled(NUMBERED, 2000, hold))
    assert (said.context.absent, said.context.lacking) == ({"shop": "past its cap"}, ("shop",))
    assert said.opinions.tolist() == [[NUMBERED.times.tolist()]]


@pytest.mark.parametrize("rules", ["deliberate", "paper"])
@pytest.mark.parametrize("has_parties", [True, False])
def test_several_rounds_say_what_one_round_would(rules, has_parties):
    runner, frame = runner_of(trained(rules)), loans(90, 3)
    frame.loc[7, "job"] = "judge"
    batch = replace(Batch(90, frame["id"].tolist(), parse(frame, runner.crowd.schema.columns)), reasons=3)

    async def hold(part, absent):
        return runner.hold_round(part)

    parted, whole = asyncio.run(hold_shuffled(batch, 40, hold, has_parties)), runner.hold_round(batch)
    for name in ("opinions", "beliefs"):
        np.testing.assert_allclose(getattr(parted, name), getattr(whole, name), atol=1e-6)
    assert np.flatnonzero(parted.unseen["job"]).tolist() == [7]
    ours, expected = (reasons_for(runner.crowd, each, 0.5, 3) for each in (parted, whole))
    assert all(reasons_of(ours, row) == reasons_of(expected, row) for row in range(90))


def test_look_ups_follow_no_order(monkeypatch):
    sent = []

    async def look_up(node, agent, key, ids, seconds):
        sent.extend(ids)
        return np.array(ids, int)

    async def match():
        node = Node("id", "", None, None, {"bank": None}, published=Published(1, b"", np.arange(10)))
        matcher = id_matching.IdMatcher(Mock(parties=AsyncMock(**{"find_tags.return_value": []})))
        return (await matcher.begin({node: "bank"}, NUMBERED.ids, 1).held())[node]

    monkeypatch.setattr(id_matching, "blind", AsyncMock(side_effect=lambda ids: ids))
    monkeypatch.setattr(id_matching, "look_up", look_up)
    assert np.flatnonzero(asyncio.run(match())).tolist() == list(range(10))
    assert_in_no_order(sent)
