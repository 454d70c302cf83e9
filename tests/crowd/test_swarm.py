import numpy as np

from tests.samples import loans, round_of, runner_of, trained
from wocbots.crowd.rules.paper import Stance
from wocbots.crowd.rules.paper.votes import swarm_votes
from wocbots.crowd.tally import LEVELS


def swarm(beliefs, trust=0.8, seed=0):
    stances = [Stance(np.array([each]), np.array([trust]), 0.7, 1.0) for each in beliefs]
    votes, levels = swarm_votes(stances, seed)
    return votes[:, 0], LEVELS[levels[0]]


def test_a_unanimous_first_pass_is_very_high():
    votes, level = swarm([-0.7] * 12)
    assert (votes.tolist(), level) == ([-1] * 12, "very high")


def test_an_even_split_that_nobody_can_move_is_low_and_weighted_by_certainty():
    votes, level = swarm([0.9] * 125 + [-0.6] * 125, trust=0.0)
    assert (votes.tolist(), level) == ([0.9] * 125 + [-0.6] * 125, "low")


def test_a_clear_majority_is_high_and_a_narrower_one_medium():
    assert swarm([0.8] * 85 + [-0.8] * 15, trust=0.0)[1] == "high"
    assert swarm([0.8] * 200 + [-0.8] * 100, trust=0.0)[1] == "medium"


def test_agents_that_sit_out_cast_no_vote():
    votes, level = swarm([0.7] * 10 + [np.nan] * 2)
    assert (votes.tolist(), level) == ([1] * 10 + [0, 0], "very high")


def test_under_ten_agents_the_vote_is_trust_weighted():
    frame = loans(100, 1)
    swarming, weighted = (
        round_of(runner_of(trained("paper", vote=vote)), frame)[1] for vote in ("swarm", "trust")
    )
    assert np.array_equal(swarming.shares, weighted.shares)
