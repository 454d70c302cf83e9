from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from sklearn.metrics import roc_auc_score

from tests.samples import labels, loans, round_of, runner_of, trained
from wocbots.crowd.explanation import explain
from wocbots.crowd.local_runner import LocalRunner
from wocbots.crowd.policies import Policies
from wocbots.crowd.tally import LEVELS, absent_from, tally
from wocbots.errors import InputError
from wocbots.tables.arrays import logit
from wocbots.tables.parsing import parse

CROWDS = {
    "deliberate": {},
    "paper": {"rules": "paper"},
    "swarm": {"rules": "paper", "agents": 12, "vote": "swarm"},
}
NEW = loans(2000, seed=1)


@pytest.fixture(params=CROWDS)
def runner(request):
    return runner_of(trained(**CROWDS[request.param]))


def probability(runner, frame, without=()):
    return round_of(runner, frame, without)[1].verdicts.probability


def test_verdict_is_the_same_in_any_batch(runner):
    frame = NEW[:200]
    together, order = probability(runner, frame), np.random.default_rng(0).permutation(200)
    assert probability(runner, frame.iloc[order]) == approx(together[order], abs=1e-6)
    assert [probability(runner, frame[row : row + 1])[0] for row in range(25)] == approx(
        together[:25], abs=1e-6
    )


def test_the_shares_add_up_to_the_verdict(runner):
    frame = NEW.dropna()[:60].reset_index()
    frame.loc[::7, ["age", "job"]] = np.nan
    for without in ((), ["agent-02"]):
        transcript, tallied = round_of(runner, frame, without)
        for row in range(0, 60, 3):
            story, given = explain(runner.crowd, transcript, row, ""), tallied.verdicts.probability[row]
            cast = sum(abs(agent.share) for agent in story.agents)
            assert story.total == approx(
                logit(given, 0) if story.rules == "deliberate" else (2 * given - 1) * cast, abs=1e-6
            )
            assert all(agent.share == 0 for agent in story.agents if agent.absent)


def test_second_thoughts_find_an_effect_that_spans_two_agents():
    runner = runner_of(trained(rows=5000))
    transcript, tallied = round_of(runner, NEW)
    first_alone = np.nansum(transcript.opinions[0], axis=0)
    assert (
        roc_auc_score(labels(NEW), tallied.verdicts.probability)
        > roc_auc_score(labels(NEW), first_alone) + 0.03
    )


def test_under_the_default_rules_the_order_of_meetings_cannot_change_a_verdict():
    runner = runner_of(trained())
    reseeded = LocalRunner(
        replace(runner.crowd, settings=replace(runner.crowd.settings, seed=5)), runner.models
    )
    (one, first), (other, second) = round_of(runner, NEW[:50]), round_of(reseeded, NEW[:50])
    assert one.context.walk.meetings != other.context.walk.meetings
    assert np.array_equal(first.shares, second.shares)


def test_an_agent_sits_out_when_all_its_cells_are_blank_or_under_paper_rules_any():
    frame = NEW[:1].assign(age=np.nan, job=None, visits=np.nan, score=1.0, noise=0.5)
    for rules, absent in (("deliberate", ["agent-01"]), ("paper", ["agent-01", "agent-03"])):
        runner = runner_of(trained(rules))
        assert absent_from(runner.crowd, round_of(runner, frame)[0], 0) == dict.fromkeys(
            absent, "blank cells"
        )


def test_with_too_few_present_a_row_gets_no_verdict_and_the_others_go_on():
    runner = runner_of(trained())
    frame = NEW[:2].assign(score=[np.nan, 1.0], noise=[np.nan, 0.5])
    verdicts = tally(
        runner.crowd, runner.hold_round(parse(frame, runner.crowd.columns), 2, {}, quorum=4)
    ).verdicts
    assert np.isnan(verdicts.probability).tolist() == [True, False]
    assert (LEVELS[verdicts.level[0]], verdicts.absent.names) == (
        "no verdict",
        ("agent-04 (blank cells); fewer than the quorum of 4 spoke",),
    )


def test_with_everyone_left_out_no_row_gets_a_verdict(runner):
    assert np.isnan(probability(runner, NEW[:3], [agent.name for agent in runner.crowd.agents])).all()


@pytest.mark.parametrize(
    ("policies", "reason"),
    [
        (Policies(movement="crash"), 'its movement policy "crash" raised ZeroDivisionError'),
        (Policies(truth="crash"), 'its truth policy "crash" raised ZeroDivisionError'),
        (Policies(truth="nonsense"), 'its truth policy "nonsense" raised ValueError'),
    ],
)
def test_an_agent_whose_policy_fails_is_named_and_sits_out(policies, reason):
    transcript, tallied = round_of(runner_of(trained(), at_1=policies), NEW[:20])
    assert transcript.context.absent == {"agent-02": reason}
    assert np.array_equal(
        tallied.verdicts.probability, probability(runner_of(trained()), NEW[:20], ["agent-02"])
    )


@pytest.mark.parametrize(("kind", "name"), [("truth", "shout"), ("scoring", "overreact")])
def test_an_agent_that_claims_more_than_certainty_sits_out(kind, name):
    loud = {f"at_{place}": Policies(**{kind: name}) for place in range(4)}
    absent = round_of(runner_of(trained("paper"), **loud), NEW[:20])[0].context.absent
    assert set(absent.values()) == {f'its {kind} policy "{name}" raised ValueError'}


def test_a_selective_agent_declines_meetings_and_thinks_without_those_it_shuns():
    choosy = runner_of(trained(), at_1=Policies(interaction="selective:-1"))
    transcript, ordinary = round_of(choosy, NEW[:20])[0], round_of(runner_of(trained()), NEW[:20])[0]
    meetings = transcript.context.walk.meetings
    assert transcript.context.declined == tuple(
        n for n, each in enumerate(meetings) if "agent-02" in (each.caller, each.guest)
    )
    assert not np.allclose(transcript.opinions[1, 1], ordinary.opinions[1, 1])
    assert np.array_equal(transcript.opinions[1, 0], ordinary.opinions[1, 0])


def test_an_unknown_policy_lists_the_known_ones():
    with pytest.raises(
        InputError, match=r'no movement policy "fly"\. The known ones are: step, teleport, .*hug-the-wall'
    ):
        Policies(movement="fly").check()


def test_an_explanation_follows_each_agent_from_its_first_opinion_to_its_last(runner):
    story = explain(runner.crowd, round_of(runner, NEW[:1])[0], 0, "first")
    assert story.changes
    for agent in story.agents:
        own = [change for change in story.changes if change.agent == agent.name]
        assert [agent.first_opinion, *(each.after for each in own)] == [
            *(each.before for each in own),
            agent.last_opinion,
        ]
