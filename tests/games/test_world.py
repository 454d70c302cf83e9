from collections import Counter

import numpy as np
import pytest

from wocbots.data.arrays import sigmoid
from wocbots.errors import InputError
from wocbots.games.world import INDICATORS, assign_indicators, draw_world, ideal_log_odds


@pytest.fixture(scope="module")
def world():
    return draw_world(40_000, np.random.default_rng(0))


def test_indicators_weigh_the_same_in_the_chance_of_rain():
    world = draw_world(160, np.random.default_rng(0))
    for z_scores in world.z_scores.values():
        assert (z_scores.mean(), z_scores.std()) == pytest.approx((0, 1))
    assert world.chance == pytest.approx(sigmoid(sum(world.z_scores.values())))


@pytest.mark.parametrize(
    ("indicator", "wettest_to_driest"), [("humidity", [2, 1, 0]), ("temperature", [0, 1, 2])]
)
def test_rain_follows_humidity_and_opposes_temperature(world, indicator, wettest_to_driest):
    thirds = (world.readings[indicator] * 3).astype(int)
    rates = [world.rained[thirds == third].mean() for third in wettest_to_driest]
    assert rates == pytest.approx([0.64, 0.5, 0.36], abs=0.02)


def test_both_calm_and_storm_bring_rain(world):
    wind = world.readings["wind"]
    assert world.rained[wind < 0.1].mean() > 0.65 < world.rained[wind > 0.9].mean()
    assert world.rained[abs(wind - 0.5) < 0.1].mean() < 0.38


def test_oracle_is_calibrated(world):
    oracle = sigmoid(ideal_log_odds(world.readings))
    for rounds in (oracle < 0.3, oracle > 0.7):
        assert world.rained[rounds].mean() == pytest.approx(oracle[rounds].mean(), abs=0.015)


def test_any_indicator_may_go_to_the_majority():
    teams = [Counter(assign_indicators((5, 3, 2), np.random.default_rng(seed))) for seed in range(20)]
    assert {tuple(sorted(team.values())) for team in teams} == {(2, 3, 5)}
    assert {team.most_common(1)[0][0] for team in teams} == set(INDICATORS)


@pytest.mark.parametrize("sizes", [(), (4, 3, 2, 1), (5, 0)])
def test_impossible_groups_are_refused(sizes):
    with pytest.raises(InputError, match="1 to 3 groups"):
        assign_indicators(sizes, np.random.default_rng(0))


def test_one_round_is_a_world():
    assert draw_world(1, np.random.default_rng(0)).chance == pytest.approx([0.5])
