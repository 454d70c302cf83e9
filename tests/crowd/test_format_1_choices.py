"""Whom a choosy agent declines: settled at training, but asked in each round of a crowd of format 1."""

from dataclasses import replace

from tests.samples import loans, round_of, runner_of, trained
from wocbots.crowd.arena.policies import Policies


def declined_by_the_first(right_in_100, *, of_format_1):
    runner = runner_of(trained(), at_0=Policies(interaction="selective:0"))
    crowd = runner.crowd
    first, *others = crowd.trust.records
    records = {name: replace(each, outcomes=100, right=70) for name, each in crowd.trust.records.items()}
    records[first] = replace(records[first], right=right_in_100)
    crowd = replace(crowd, trust=replace(crowd.trust, records=records))
    if of_format_1:
        migrated = (replace(each, declined_peers={}, chooses_each_round=True) for each in crowd.hearings)
        crowd = replace(crowd, hearings=tuple(migrated))
    transcript, _ = round_of(replace(runner, crowd=crowd), loans(5, 1))
    return transcript.context.declined_peers.get(first, ()), tuple(others)


def test_in_format_1_outcomes_change_whom_an_agent_declines():
    assert declined_by_the_first(60, of_format_1=True)[0] == ()
    declined, others = declined_by_the_first(80, of_format_1=True)
    assert declined == others


def test_in_later_formats_outcomes_leave_the_choice_of_training_alone():
    assert declined_by_the_first(80, of_format_1=False)[0] == ()
