from dataclasses import replace

import numpy as np
import pytest

from wocbots.data.arrays import logit
from wocbots.games.bots.strategies import STRATEGIES, SourcesBot, VaeBot, cluster_weights, train_bot
from wocbots.games.bots.vae import UNPLACED, CollapsedError
from wocbots.games.bots.vae_training import fit_vae
from wocbots.games.simulation import Design, draw_team


def team_of(sources, noise=0.05, rounds=110):
    rng = np.random.default_rng(0)
    signals = rng.uniform(0.2, 0.8, (rounds, max(sources) + 1))
    return signals[:, sources] + rng.normal(0, noise, (rounds, len(sources)))


SOURCES = [0] * 5 + [1] * 3 + [2] * 2


@pytest.fixture(scope="module")
def vae():
    return fit_vae(team_of(SOURCES))


def test_vae_finds_the_weather_groups_with_answers_missing():
    team = draw_team(Design(missing=0.2), np.random.default_rng(0))
    vae = fit_vae(team.firsts[:110])
    assert vae.sizes.tolist() == [5, 3, 2]
    assert (
        len({(player.indicator, cluster) for player, cluster in zip(team.players, vae.clusters, strict=True)})
        == 3
    )
    assert vae.units_in_use == 3


@pytest.mark.parametrize("sources", [[0, 0, 0, 1], [0] * 6 + [1] * 4 + [2] * 3 + [3] * 2, [0, 0]])
def test_vae_finds_other_numbers_of_players_and_sources(sources):
    assert fit_vae(team_of(sources), max(sources) + 1).clusters.tolist() == sources


def test_same_seed_gives_the_same_vae_whatever_the_burn_in_held(vae):
    training = team_of(SOURCES)
    training[:10] = 0.99
    assert np.array_equal(fit_vae(training).decoder, vae.decoder)


def test_silent_and_constant_players_are_left_out(vae):
    training = np.column_stack([team_of(SOURCES), np.full(110, np.nan), np.full(110, 0.7)])
    wider = fit_vae(training)
    assert wider.clusters.tolist() == [*SOURCES, UNPLACED, UNPLACED]
    for strategy in STRATEGIES:
        with_them = train_bot(strategy, training, lambda _: wider)
        without = train_bot(strategy, training[:, :10], lambda _: vae)
        assert with_them.forecast(
            np.append(training[-1, :10], [1, 0]), np.random.default_rng(0)
        ) == pytest.approx(without.forecast(training[-1, :10], np.random.default_rng(0)))


def test_players_who_copy_each_other_exactly_are_grouped():
    assert fit_vae(team_of(SOURCES, noise=0)).clusters.tolist() == SOURCES


@pytest.mark.parametrize("training", [np.full((110, 4), 0.5), np.full((110, 4), np.nan), np.empty((0, 4))])
def test_team_with_nothing_to_learn_from_is_reported(training):
    with pytest.raises(CollapsedError, match="0 of 4 players"):
        train_bot("vae", training, fit_vae)


def test_collapsed_vae_is_reported():
    uncorrelated = 0.5 + 0.3 * np.cos(2 * np.pi * np.outer(np.arange(110), np.arange(1, 11)) / 100)
    with pytest.raises(CollapsedError, match="no latent unit is in use"):
        fit_vae(uncorrelated)


def test_clusters_of_players_who_answer_at_random_are_marked_as_chance(vae):
    assert vae.beyond_chance
    assert not fit_vae(np.random.default_rng(0).uniform(size=(110, 10))).beyond_chance


@pytest.mark.parametrize(
    ("gamma", "weights"), [(2, [0.100, 0.277, 0.623]), (0, [1 / 3] * 3), (-1, [0.5, 0.3, 0.2])]
)
def test_gamma_sets_the_clusters_weights(gamma, weights):
    assert cluster_weights(np.array([5, 3, 2]), gamma) == pytest.approx(weights, abs=0.001)


@pytest.mark.parametrize(("gamma", "expected"), [(2, 0.629), (-1, 0.38)])
def test_vae_bot_sides_with_the_minority_as_gamma_says(vae, gamma, expected):
    firsts, rng = np.array([0.2, 0.4, 0.8])[SOURCES], np.random.default_rng(0)
    forecasts = [VaeBot(vae, gamma).forecast(firsts, rng) for _ in range(200)]
    assert np.mean(forecasts) == pytest.approx(expected, abs=0.03)
    assert 0.005 < np.std(forecasts) < 0.06


@pytest.mark.parametrize("strategy", ["vae", "sources"])
def test_bot_gives_the_usual_forecast_when_no_one_answers(vae, strategy):
    bot = train_bot(strategy, team_of(SOURCES), lambda _: vae)
    assert bot.forecast(np.full(10, np.nan), np.random.default_rng(0)) == pytest.approx(0.5, abs=0.06)


def test_sources_bot_counts_a_source_once_however_many_repeat_it(vae):
    bot, rng = SourcesBot.from_training(team_of(SOURCES), vae), np.random.default_rng(0)

    def log_odds(*departures):
        return logit(bot.forecast(bot.means + np.array(departures)[SOURCES], rng))

    base, alone = log_odds(0, 0, 0), [log_odds(*row) for row in 0.15 * np.eye(3)]
    assert alone == pytest.approx([base + 0.15 * 4] * 3, abs=0.06)
    assert log_odds(0.15, 0, -0.15) == pytest.approx(base, abs=0.06)
    assert log_odds(0.15, 0.15, 0.15) == pytest.approx(sum(alone) - 2 * base)


def test_sources_bot_measures_each_players_loading_and_the_noise(vae):
    training = team_of(SOURCES)
    training[:, 0] = (
        0.5 + (team_of(SOURCES, noise=0)[:, 0] - 0.5) / 2 + (training - team_of(SOURCES, noise=0))[:, 0]
    )
    factors = SourcesBot.from_training(training, replace(vae, means=training[10:].mean(axis=0))).factors
    assert factors.loadings == pytest.approx([0.173 / 2] + [0.173] * 9, abs=0.025)
    assert factors.noise == pytest.approx(0.05**2, rel=0.2)


def test_sources_bot_places_a_player_who_misreads_an_indicator_and_mends_the_vaes_mistakes(vae):
    """The last player forecasts rain at both ends of the scale, and so is not correlated with their partner."""
    training, truth = team_of(SOURCES), team_of(SOURCES, noise=0)
    training[:, 9] += 0.5 - truth[:, 9] + 0.1 * np.cos(2 * np.pi * (truth[:, 9] - 0.2) / 0.6)
    wrong = replace(vae, clusters=np.array([0, 0, 0, 0, 1, 1, 1, 1, 2, 0]), means=training[10:].mean(axis=0))
    assert SourcesBot.from_training(training, wrong).clusters.tolist() == SOURCES


@pytest.mark.parametrize("sources", [[0, 0, 0, 1], [0, 1], [0] * 5 + [1] * 4 + [2]])
def test_sources_bot_leaves_a_source_that_one_player_really_has(sources):
    training = team_of(sources)
    bot = SourcesBot.from_training(training, fit_vae(training, max(sources) + 1))
    assert len(set(zip(bot.clusters, sources, strict=True))) == len(set(bot.clusters)) == len(set(sources))
    assert 0 < bot.forecast(training[-1], None) < 1


@pytest.mark.parametrize("sources", [[0, 0], [0, 1], SOURCES])
def test_sources_bot_follows_a_team_whose_halves_never_answered_together(sources):
    training, nobody = team_of(sources), np.full(len(sources), np.nan)
    training[::2, ::2] = training[1::2, 1::2] = np.nan
    bot = train_bot("sources", training, fit_vae)
    low, usual, high = (bot.forecast(np.append(each, nobody[1:]), None) for each in (0.3, np.nan, 0.7))
    assert usual == pytest.approx(np.nanmean(training), abs=0.02)
    assert 0.25 < low < usual - 0.05 and usual + 0.05 < high < 0.75


def test_random_bot_is_uniform_and_needs_no_training():
    bot, rng = train_bot("random", np.empty((0, 3)), fit_vae), np.random.default_rng(0)
    forecasts = [bot.forecast(np.ones(3), rng) for _ in range(2000)]
    assert np.quantile(forecasts, [0.1, 0.5, 0.9]) == pytest.approx([0.1, 0.5, 0.9], abs=0.03)
