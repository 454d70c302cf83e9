"""Each equation against a case worked by hand."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from tests.samples import loans, round_of, runner_of, trained
from wocbots.crowd.arena.policies import Policies, PolicyRunner
from wocbots.crowd.arena.talking import Stance, influence, persuaded
from wocbots.crowd.arena.walk import Meeting, Walk
from wocbots.crowd.crowd import Settings
from wocbots.crowd.pooling.trust import Advice, ConfidenceWeights, Record, Trust, first_record
from wocbots.crowd.rules.paper import equations as paper
from wocbots.crowd.rules.paper.debate import (
    Debater,
    TrustSnapshot,
    closing_stances,
    hold_meetings,
    meet,
    trust_snapshot,
)
from wocbots.crowd.rules.paper.rules import committed
from wocbots.crowd.tally import LEVELS, tally
from wocbots.crowd.transcript import round_context, transcript_of


def stance(belief, trust=1.0, confidence=1.0, prior_performance=1.0):
    return Stance(np.array([belief]), np.array([trust]), confidence, prior_performance)


B = {"trust": 0.8, "confidence": 0.7, "prior_performance": 1.1}


def test_equation_1_acceptance_is_what_certainty_leaves():
    assert influence(stance(0.6), stance(1.0)) == approx(0.4)


def test_equation_2_influence_takes_confidence_trust_and_certainty():
    assert influence(stance(0.6), stance(-0.75, trust=0.8, confidence=0.7)) == approx(0.168)


def test_equation_3_prior_performance_corrects_the_influence():
    assert influence(stance(0.6), stance(-0.75, **B)) == approx(0.1848)


def test_equation_4_agreement_raises_certainty_and_disagreement_lowers_it():
    assert persuaded(stance(0.6), stance(0.75, **B)) == approx(0.7848)
    assert persuaded(stance(-0.9), stance(0.75, **B)) == approx(-0.8538)


def test_equation_5_an_agent_under_half_certain_changes_sides():
    assert persuaded(stance(0.6), stance(-0.75, **B)) == approx(-0.5848)


def test_equation_6_votes_average_accuracy_and_trust():
    assert paper.trust_weighted_votes(0.8, np.array([0.6])) == approx(70)


def test_equation_7_trust_follows_agreement_and_past_advice():
    assert paper.trust_change(Advice(heard=10, right=8), 1.1, np.array([1, -1, 0])) == approx(
        [0.044, -0.044, 0]
    )


def test_equation_7_needs_past_advice_and_moves_at_most_five_points():
    assert paper.trust_change(Advice(), 1.1, np.array([1])) == 0
    assert paper.trust_change(Advice(4, 4), 1.3, np.array([1])) == approx(0.05)
    assert paper.adjusted(np.array([0.98, 0.01]), np.array([0.05, -0.05])) == approx([1, 0])


def test_table_2_from_held_out_rows():
    record = first_record(np.array([1, 1, 1, -1, -1, np.nan]), np.array([1, 1, 0, 1, 1, 0], bool))
    assert (record.accuracy, record.precision, record.recall, record.trust) == approx(
        (0.4, 2 / 3, 0.5, 2 / 3)
    )
    assert paper.confidence(record, ConfidenceWeights()) == approx(0.12 + 1 / 3 + 0.1)


def test_certainty_starts_from_the_record_and_prior_performance_after_five_outcomes():
    record = Record(accuracy=0.8, precision=0.6, recall=0.5, trust=0.6, outcomes=4, right=4)
    assert paper.first_belief(np.array([2.0, -1.0]), record) == approx([0.7, -0.7])
    assert paper.first_belief(np.array([2.0]), replace(record, outcomes=5)) == approx(0.7 * 1.18)


def test_an_agent_that_abstains_neither_moves_nor_is_moved():
    assert persuaded(stance(0.6), stance(np.nan)) == approx(0.6)
    assert np.isnan(persuaded(stance(np.nan), stance(0.6)))


def two_debaters(policies):
    records = {"a": Record(0.6, 0.6, 0.6, trust=0.5), "b": Record(0.75, 0.75, 0.5, trust=0.8)}
    snapshot = TrustSnapshot(1, records, ConfidenceWeights(), {"a": Advice(2, 1), "b": Advice(4, 4)})
    return Debater(PolicyRunner("a", Policies()), snapshot, np.array([1.0])), Debater(
        PolicyRunner("b", policies), snapshot, np.array([-1.0])
    )


def test_both_sides_of_a_meeting_use_the_state_from_before_it():
    a, b = two_debaters(Policies())
    meet(a, b)
    assert a.belief == approx(-(1 - (0.6 - 0.4 * 0.7 * 0.8 * 0.75)))
    assert b.belief == approx(-(0.75 - 0.25 * 0.6 * 0.5 * 0.6))
    assert (a.trust, b.trust) == (approx(0.475), approx(0.75))


def test_a_deceiver_shows_the_other_side_and_keeps_its_own():
    a, b = two_debaters(Policies(truth="deceiving", scoring="stubborn", updates_trust=False))
    meet(a, b)
    assert (a.belief, b.belief, a.trust) == (approx(0.768), approx(-0.75), approx(0.5))


def voting(vote, first, meetings=()):
    crowd = trained("paper").crowd_
    agents = crowd.agents[: len(first)]
    given = [Record(0.9, 0.9, 0.9, 0.9), Record(0.6, 0.6, 0.6, 0.1), Record(0.55, 0.6, 0.6, 0.15)]
    records = {agent.name: record for agent, record in zip(agents, given, strict=False)}
    crowd = replace(crowd, agents=agents, settings=Settings("paper", vote=vote), trust=Trust(records))
    walk = Walk(crowd.settings.venue(agents).plan, {}, meetings)
    context = replace(round_context(crowd, {}), walk=walk)
    return crowd, hold_meetings(crowd, transcript_of(context, np.array(first, np.float32)[None, :, None]))


@pytest.mark.parametrize(
    ("vote", "votes"),
    [("unweighted", [100, -100, -100]), ("accuracy", [90, -60, -55]), ("trust", [90, -35, -35])],
)
def test_the_three_votes(vote, votes):
    tallied = tally(*voting(vote, [1, -1, -1]))
    assert tallied.shares[:, 0] == approx(votes)
    assert tallied.verdicts.probability == approx(votes[0] / sum(map(abs, votes)))


def test_a_tied_vote_reaches_the_positive_threshold_with_low_confidence():
    verdicts = tally(*voting("unweighted", [1, -1])).verdicts
    assert (verdicts.probability[0], LEVELS[verdicts.level[0]]) == (0.5, "low")


def test_an_outcome_makes_its_rows_trust_lasting_and_counts_the_advice():
    crowd, transcript = voting("trust", [1, 1], (Meeting(1, "agent-01", "agent-02"),))
    once = replace(crowd, trust=committed(crowd, crowd, transcript, np.array([True])))
    assert once.trust.advice["agent-01"] == {"agent-02": Advice(1, 1)}
    assert once.trust.records["agent-02"] == Record(0.6, 0.6, 0.6, 0.1, outcomes=1, right=1)
    assert committed(once, once, transcript, np.array([True])).records["agent-02"].trust == approx(0.15)


def test_the_aggregator_derives_the_trust_that_the_agents_themselves_reached():
    runner = runner_of(trained("paper", agents=12))
    transcript, _ = round_of(runner, loans(50, 1))
    crowd = replace(
        runner.crowd, trust=committed(runner.crowd, runner.crowd, transcript, np.arange(50) % 3 == 0)
    )
    debaters = {
        name: Debater(
            PolicyRunner(name, Policies()), trust_snapshot(crowd, name, crowd.trust.records), said[0]
        )
        for name, said in transcript.by_author().items()
    }
    for meeting in transcript.context.walk.meetings:
        meet(debaters[meeting.caller], debaters[meeting.guest])
    stances = closing_stances(crowd, hold_meetings(crowd, transcript))
    assert any(np.ptp(each.trust) > 0 for each in stances.values())
    for name, debater in debaters.items():
        assert stances[name].trust == approx(debater.trust)
