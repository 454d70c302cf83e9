from itertools import product

import numpy as np
import pytest
from pytest import approx
from sklearn.metrics import roc_auc_score

from tests.samples import COLUMN_SETS, features, labels, loans, round_of, runner_of, trained
from wocbots import CrowdClassifier
from wocbots.casting import Role
from wocbots.crowd.arena.policies import Policies
from wocbots.crowd.explain.explanation import explain
from wocbots.crowd.tally import LEVELS, absent_from
from wocbots.data.arrays import logit
from wocbots.errors import AgentError, InputError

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


def test_an_agent_hears_one_by_one_at_most_eight_and_only_those_whom_it_met():
    crowd = trained(agents=20).crowd_
    (hearing,) = crowd.hearings
    heard = {name: set(hearing.stages[1].authors_heard_by(name)) for name in crowd.hearing_of}
    assert all(len(each) == 8 and each <= {name, *crowd.walk.partners[name]} for name, each in heard.items())
    assert len(heard) == 20 and len({frozenset(each) for each in heard.values()}) > 10


def test_an_explanation_shows_each_second_thought_as_it_was_said_and_nothing_else():
    runner = runner_of(trained())
    transcript, _ = round_of(runner, NEW.dropna()[:1])
    story, pools = (
        explain(runner.crowd, transcript, 0, ""),
        [each.pool for each in runner.crowd.hearings[0].stages],
    )
    assert [(each.stage, each.agent) for each in story.changes] == list(
        product((1, 2), transcript.context.roster)
    )
    for change in story.changes:
        heard, said = (
            pools[change.stage - 1].log_odds(transcript.opinions),
            transcript.by_author()[change.agent],
        )
        assert logit(change.after, 0) - heard == approx(said[change.stage], abs=1e-5)


def test_an_agent_abstains_when_all_its_cells_are_blank_or_under_paper_rules_any():
    frame = NEW[:1].assign(age=np.nan, job=None, visits=np.nan, score=1.0, noise=0.5)
    for rules, absent in (("deliberate", ["agent-01"]), ("paper", ["agent-01", "agent-03"])):
        runner = runner_of(trained(rules))
        assert absent_from(runner.crowd, round_of(runner, frame)[0], 0) == dict.fromkeys(
            absent, "blank cells"
        )


def test_with_too_few_present_a_row_gets_no_verdict_and_the_others_go_on():
    runner = runner_of(trained())
    frame = NEW[:2].assign(score=[np.nan, 1.0], noise=[np.nan, 0.5])
    verdicts = round_of(runner, frame, quorum=4)[1].verdicts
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
        (Policies(truth="crash"), 'its truth policy "crash" raised ZeroDivisionError'),
        (Policies(truth="nonsense"), 'its truth policy "nonsense" raised ValueError'),
    ],
)
def test_an_agent_whose_policy_fails_is_named_and_abstains(policies, reason):
    transcript, tallied = round_of(runner_of(trained(), at_1=policies), NEW[:20])
    assert transcript.context.absent == {"agent-02": reason}
    assert np.array_equal(
        tallied.verdicts.probability, probability(runner_of(trained()), NEW[:20], ["agent-02"])
    )


@pytest.mark.parametrize(("kind", "name"), [("truth", "shout"), ("scoring", "overreact")])
def test_an_agent_that_claims_more_than_certainty_abstains(kind, name):
    loud = {f"at_{place}": Policies(**{kind: name}) for place in range(4)}
    absent = round_of(runner_of(trained("paper"), **loud), NEW[:20])[0].context.absent
    assert set(absent.values()) == {f'its {kind} policy "{name}" raised ValueError'}


def test_under_paper_rules_an_agent_that_fails_on_the_walk_abstains():
    transcript, _ = round_of(runner_of(trained("paper"), at_1=Policies(movement="crash")), NEW[:20])
    assert transcript.context.absent == {"agent-02": 'its movement policy "crash" raised ZeroDivisionError'}


def fitted_with(**traits):
    roles, frame = (
        [Role(each, traits=traits if place == 1 else {}) for place, each in enumerate(COLUMN_SETS)],
        loans(300),
    )
    return CrowdClassifier(roles, epochs=5).fit(features(frame), labels(frame))


def test_a_policy_that_fails_on_the_walk_of_a_training_stops_it_by_name():
    with pytest.raises(AgentError, match=r'agent-02.*movement policy "crash"'):
        fitted_with(movement="crash")


def test_an_agent_that_declines_everyone_neither_hears_nor_is_heard_not_even_in_the_pool():
    runner = runner_of(fitted_with(interaction="selective:-1"))
    frame = NEW.dropna()[:20]
    said, own_changed, rest_changed = (
        round_of(runner, each)[0].opinions
        for each in (frame, frame.assign(income=9), frame.assign(age=20, score=3))
    )
    assert not runner.crowd.walk.partners["agent-02"]
    assert np.array_equal(said[:, [0, 2, 3]], own_changed[:, [0, 2, 3]]) and np.array_equal(
        said[:, 1], rest_changed[:, 1]
    )
    assert not np.allclose(said[1, 1], own_changed[1, 1]) and not np.allclose(said[1, 2], rest_changed[1, 2])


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
