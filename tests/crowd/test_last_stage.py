"""The aggregator's curves and tables over the opinions."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from pytest import approx

from wocbots.crowd.pooling.last_stage_fitting import MOST_VOICES, fit_last_stage, reweigh_last_stage
from wocbots.crowd.pooling.roster import last_stage_among, weights_among
from wocbots.crowd.pooling.weighing import fit_pool
from wocbots.data.arrays import log_loss, sigmoid

ROWS = 20_000


def cases(seed, joint=1.0, rows=ROWS):
    """Three agents' opinions, the labels and the true log-odds. The first two matter together, and the third bends."""
    random = np.random.default_rng(seed)
    a, b, c = clues = random.normal(size=(3, rows))
    truth = -1 + clues.sum(axis=0) / 2 + joint * 2 * (np.tanh(a) * np.tanh(b) + np.tanh(c) ** 2 - 0.4)
    return (clues / 2 - 1).astype(np.float32)[None], random.random(rows) < sigmoid(truth), truth


def fit(opinions, labels, folds=None):
    evenly, names = np.ones(len(labels)), tuple("abcdefghijklmnopqrst"[: opinions.shape[1]])
    pool = fit_pool(names, opinions, labels, evenly)
    folds = np.arange(len(labels)) % 3 if folds is None else folds
    return pool, fit_last_stage(pool, opinions, labels, evenly, folds)


@cache
def fitted():
    return fit(*cases(0)[:2])


def log_odds(pool, stage, opinions, present="abc"):
    opinions = np.where([[name in present] for name in pool.agents], opinions, np.nan)
    weights = weights_among(pool, present)
    shares = pool.shares(opinions, weights) + last_stage_among(stage, pool, weights).shares(pool, opinions)
    return pool.base + shares.sum(axis=0)


def test_it_finds_what_a_weighted_sum_misses():
    (pool, stage), (opinions, labels, truth) = fitted(), cases(1)
    least = log_loss(truth, labels).mean()
    assert log_loss(pool.log_odds(opinions), labels).mean() > least + 0.05
    assert log_loss(log_odds(pool, stage, opinions), labels).mean() < least + 0.005


def test_idle_second_thoughts_do_not_drown_what_few_rows_say_of_the_first_opinions():
    def with_thoughts(seed, rows):
        first, labels, truth = cases(seed, rows=rows)
        idle = np.random.default_rng(seed + 9).normal(0, 0.05, (2, 3, rows)).astype(np.float32)
        return np.vstack([first, idle]), labels, truth

    (pool, stage), (opinions, labels, truth) = fit(*with_thoughts(0, 1000)[:2]), with_thoughts(50, ROWS)
    assert log_loss(log_odds(pool, stage, opinions), labels).mean() < log_loss(truth, labels).mean() + 0.025


@pytest.mark.parametrize("seed", range(5))
def test_there_is_none_where_a_weighted_sum_is_right(seed):
    assert fit(*cases(seed, joint=0)[:2])[1] is None


def test_it_does_not_learn_the_luck_of_customers_whose_rows_share_a_fold():
    opinions, labels, _ = cases(0, joint=0, rows=150)
    customers = np.arange(150).repeat(20)
    assert fit(opinions[..., customers], labels[customers], customers % 3)[1] is None
    assert fit(opinions[..., customers], labels[customers])[1] is not None


def test_a_curve_goes_to_its_agent_and_a_table_is_halved():
    (pool, stage), neutral = fitted(), np.full((1, 3, 1), -1, np.float32)

    def moved(*by):
        return (stage.shares(pool, neutral + np.array(by)[:, None]) - stage.shares(pool, neutral))[:, 0]

    assert moved(0, 0, 1) == approx([0, 0, 2 * np.tanh(2) ** 2], abs=0.3)
    assert moved(1, 1, 0) == approx([np.tanh(2) ** 2, np.tanh(2) ** 2, 0], abs=0.3)


def test_a_row_gets_the_same_shares_in_any_batch_and_after_a_rounding_error():
    (pool, stage), opinions = fitted(), cases(1, rows=300)[0]
    opinions[0, 1, ::3] = np.nan
    together = stage.shares(pool, opinions)
    assert np.hstack([stage.shares(pool, opinions[..., [row]]) for row in range(300)]) == approx(together)
    assert stage.shares(pool, np.nextafter(opinions, 9)) == approx(together, abs=2e-6)
    assert stage.shares(pool, opinions[..., :0]).shape == (3, 0)


@pytest.mark.parametrize("present", ["ab", "ac", "bc", "a", "c"])
def test_an_outage_leaves_it_calibrated_and_gives_the_absent_no_share(present):
    (pool, stage), (opinions, labels, _) = fitted(), cases(1, rows=40_000)
    chances = sigmoid(log_odds(pool, stage, opinions, present))
    assert chances.mean() == approx(sigmoid(log_odds(pool, stage, opinions)).mean(), abs=0.005)
    assert np.abs(np.bincount((10 * chances).astype(int), chances - labels)).sum() / len(labels) < 0.025
    weights = weights_among(pool, present)
    opinions[:, weights.away] = np.nan
    assert not last_stage_among(stage, pool, weights).shares(pool, opinions)[weights.away].any()


def test_it_is_calibrated_on_the_rows_that_an_agent_lacks():
    def with_gaps(seed, rows):
        opinions, labels, _ = cases(seed, rows=rows)
        lacked = np.random.default_rng(seed + 9).random(rows) < np.where(labels, 0.5, 0.2)
        opinions[0, 2, lacked] = np.nan
        return opinions, labels, lacked

    (pool, stage), (opinions, labels, lacked) = fit(*with_gaps(0, ROWS)[:2]), with_gaps(1, 40_000)
    for present in ("abc", "bc"):
        chances = sigmoid(log_odds(pool, stage, opinions, present))
        for rows in (lacked, ~lacked):
            assert chances[rows].mean() == approx(labels[rows].mean(), abs=0.02)


def test_outcomes_fade_it_when_its_effects_have_gone_and_never_amplify_it():
    pool, stage = fitted()
    weights = [
        reweigh_last_stage(replace(stage, weight=0.5), pool, *cases(1, joint)[:2], np.ones(ROWS)).weight
        for joint in (0, 1, 2)
    ]
    assert weights == [approx(0, abs=0.1), approx(1, abs=0.1), 1]


def test_it_reads_the_voices_that_count_most_and_none_that_never_varies():
    opinions, labels, _ = cases(0)
    noise = np.random.default_rng(5).normal(size=(1, 15, ROWS))
    noise[0, 0], noise[0, 1] = 0.3, np.nan
    voices = fit(np.concatenate([noise, opinions], axis=1), labels)[1].voices.tolist()
    assert len(voices) == MOST_VOICES and {15, 16, 17} < set(voices) and not {0, 1} & set(voices)
    assert fit(noise[:, :2], labels)[1] is None
