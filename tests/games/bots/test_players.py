from dataclasses import replace

import numpy as np
import pytest

from wocbots.games.bots.agent import AgentPlayer
from wocbots.games.bots.logistic import fit_posterior
from wocbots.games.bots.simulated import draw_player
from wocbots.games.world import draw_world

NAN = np.nan


def player(**options):
    return replace(draw_player("humidity", np.random.default_rng(0), **options), revision_rate=0.5)


def test_simulated_player_learns_its_indicator():
    early, late = (np.diff(player().belief(number, [0.1, 0.9])).item() for number in (1, 110))
    assert abs(early) < 0.15
    assert late > 0.3


def test_simulated_player_learns_as_much_in_a_short_game():
    assert player(training_rounds=11).belief(11, 0.9) == pytest.approx(player().belief(110, 0.9))


def test_live_forecast_is_the_belief_plus_noise():
    rng = np.random.default_rng(1)
    forecasts = [player().forecast(50, 0.5, rng) for _ in range(400)]
    assert (np.mean(forecasts), np.std(forecasts)) == pytest.approx(
        (player().belief(50, 0.5), 0.1), abs=0.015
    )


@pytest.mark.parametrize(
    ("bounded", "first", "others", "final"),
    [
        (False, 0.2, [0.3, 0.9, NAN], 0.4),
        (True, 0.2, [0.3, 0.9, NAN], 0.25),
        (True, 0.2, [0.9], 0.2),
        (False, 0.2, [NAN], 0.2),
        (False, NAN, [0.3, 0.9], 0.6),
        (False, NAN, [], NAN),
    ],
)
def test_revision_moves_toward_those_heeded(bounded, first, others, final):
    assert player(bounded=bounded).revise(first, np.array(others)) == pytest.approx(final, nan_ok=True)


@pytest.mark.parametrize(
    ("indicator", "wet", "dry"), [("temperature", [0.05], 0.95), ("wind", [0.05, 0.95], 0.5)]
)
def test_agent_learns_its_indicator_from_feedback(indicator, wet, dry):
    world, agent = draw_world(300, np.random.default_rng(0)), AgentPlayer()
    assert agent.forecast(dry) == 0.5
    for reading, rained in zip(world.readings[indicator], world.rained, strict=True):
        agent.learn(reading, rained)
    assert agent.forecast(dry) < 0.42
    assert min(map(agent.forecast, wet)) > 0.58


@pytest.mark.parametrize(
    ("first", "other", "final"),
    [
        (0.6, 0.8, 0.6 + 0.4 * 0.25 * 0.8),
        (0.3, 0.1, 0.3 - 0.3 * 0.25 * 0.9),
        (0.55, 0.0, 0.55 - 0.45 * 0.25),
        (0.6, NAN, 0.6),
    ],
)
def test_agent_revises_by_the_papers_equations(first, other, final):
    assert AgentPlayer().revise(first, np.array([other])) == pytest.approx(final)


def test_agent_heeds_the_seat_that_has_been_right():
    agent = AgentPlayer()
    for rained in [True, False] * 5:
        agent.learn(0.5, rained, np.array([0.9, 0.1] if rained else [0.1, 0.9]))
    assert agent.revise(0.6, np.array([0.2, NAN])) == pytest.approx(0.6 - 0.4 * 0.8 * 1.3)
    assert agent.revise(0.6, np.array([NAN, 0.2])) == pytest.approx(0.6)


def test_logistic_fit_recovers_from_a_confidently_wrong_start():
    inputs, outcomes = np.full((20, 1), 5.0), np.arange(20) % 2 == 0
    assert fit_posterior(inputs, outcomes, offset=8.0).weights == pytest.approx([-1.587], abs=0.001)
