"""Changes to a served crowd file, with the order of their turns in the test's hands."""

import asyncio
import logging

import pytest

from tests.samples import labels, loans, round_of, trained
from wocbots.access import Identity
from wocbots.aggregator.aggregator import Aggregator, AggregatorOptions
from wocbots.crowd.answers import Outcome, OutcomeReport
from wocbots.store.crowd.decisions import NewRound, Origin
from wocbots.store.store import Store

ROWS = loans(80, 2)
REPORTS = [
    OutcomeReport({each: Outcome(label)})
    for each, label in zip(ROWS["id"], labels(ROWS).tolist(), strict=True)
]


@pytest.fixture
def store(tmp_path):
    trained().save(tmp_path / "a.crowd")
    transcript, tallied = round_of(trained()._runner, ROWS)
    with Store.open(tmp_path / "a.crowd") as store:
        decided = NewRound(1, ROWS["id"].tolist(), transcript, tallied.verdicts.probability)
        asyncio.run(store.record(Origin("web"), [decided]))
        yield store


def take_together(store, reports, need_approval=False):
    async def take():
        aggregator = Aggregator(store, options=AggregatorOptions(approve_changes=need_approval))
        caller = Identity("web", "operator")
        return await asyncio.gather(*(aggregator.report_outcomes(each, caller) for each in reports))

    return asyncio.run(take())


def test_eighty_reports_that_wait_together_share_one_release(store):
    receipts = take_together(store, REPORTS)
    assert {(each.new, each.release, each.live, each.resumed) for each in receipts} == {(1, 2, True, 0)}
    assert store.crowd.trust.records["agent-01"].outcomes == 80


def test_a_report_that_makes_held_outcomes_count_says_so(store, caplog):
    receipts = [take_together(store, [REPORTS[place]], need_approval=place < 2)[0] for place in range(4)]
    assert [(each.release, each.resumed) for each in receipts] == [(2, 0), (3, 0), (4, 3), (5, 0)]
    assert [each.resumed for each in caplog.records if "count again" in each.message] == [3]


def test_a_program_with_no_log_is_told_by_the_receipt_alone(store, monkeypatch, capsys):
    take_together(store, REPORTS[:1], need_approval=True)
    with monkeypatch.context() as patch:
        patch.setattr(logging.root, "handlers", [])
        (receipt,) = take_together(store, REPORTS[1:2])
    assert (receipt.resumed, capsys.readouterr().err) == (2, "")
