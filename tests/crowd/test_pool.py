import numpy as np
import pytest
from pytest import approx
from scipy.optimize import minimize

from wocbots.crowd.pooling.pool import gaps
from wocbots.crowd.pooling.regression import regress
from wocbots.crowd.pooling.weighing import fit_pool
from wocbots.data.arrays import log_loss, logit

ROWS = 20_000
random = np.random.default_rng(0)
LABELS = random.random(ROWS) < 0.3
# The exact log-odds from each of two clues that are independent within a class.
ONE, OTHER = (logit(0.3) + random.normal(LABELS, 1) - 0.5 for _ in range(2))


def pooled(*opinions):
    stacked = np.array(opinions, np.float32)[None]
    return fit_pool(tuple(map(str, range(len(opinions)))), stacked, LABELS, np.ones(ROWS)), stacked


def test_five_who_know_the_same_thing_count_once():
    weights = pooled(ONE, ONE, ONE, ONE, ONE, OTHER)[0].weights
    assert (weights[:5].sum(), weights[5]) == approx((1, 1), abs=0.06)


def test_an_agent_who_is_always_wrong_gets_no_weight_and_never_a_negative_one():
    assert pooled(ONE, -OTHER)[0].weights[1] == 0


def test_a_twin_stands_in_for_an_absent_agent_and_a_stranger_does_not():
    pool, opinions = pooled(ONE, ONE, OTHER)
    full = pool.shares(opinions)
    no_twin, no_stranger = (
        pool.shares(np.where(np.arange(3)[:, None] == gone, np.nan, opinions)) for gone in (1, 2)
    )
    assert no_twin[0] == approx(2 * full[0], rel=0.03, abs=0.01) and not no_twin[1].any()
    assert no_stranger[:2] == approx(full[:2], rel=0.03, abs=0.01)


def test_an_extreme_opinion_counts_as_the_strongest_seen_in_training():
    pool, _ = pooled(ONE, OTHER)
    assert pool.log_odds(np.array([[[1e30], [0]]])) == approx(pool.log_odds(np.array([[[ONE.max()], [0]]])))


def test_an_agent_whose_odds_are_all_too_high_does_not_skew_the_pool():
    (honest, said), (biased, shifted) = pooled(ONE, OTHER), pooled(ONE + 2, OTHER)
    assert biased.log_odds(shifted) == approx(honest.log_odds(said), abs=0.01)


def test_the_regression_finds_the_optimum_that_scipy_finds():
    evidence = np.array([ONE + 1, OTHER + 1, ONE + OTHER, -ONE, np.sin(np.arange(ROWS))])[:, :2000]
    found = regress(evidence, LABELS[:2000], np.ones(2000), -0.8, 3, np.zeros(5))
    best = minimize(
        lambda w: log_loss(w @ evidence - 0.8, LABELS[:2000]).sum() + 1.5 * w @ w,
        np.zeros(5),
        bounds=[(0, None)] * 5,
    )
    assert found == approx(best.x, abs=2e-3)


def test_a_second_thought_does_not_stand_in_for_a_first_opinion_that_it_never_heard():
    echo = np.array([[ONE, OTHER], [0 * ONE, ONE / 10]], np.float32)
    pool = fit_pool(("one", "other"), echo, LABELS, np.ones(ROWS))
    one_away = np.array([[[np.nan], [pool.neutral[1]]], [[np.nan], [0.1]]])
    assert pool.completed(one_away)[0] == approx(0, abs=1e-6)


@pytest.mark.parametrize("things", [1, 8, 21])
@pytest.mark.parametrize("rate", [0, 0.05, 0.5, 1])
@pytest.mark.parametrize("rows", [0, 1, 300])
def test_gaps_group_the_incomplete_rows_by_what_they_lack(things, rate, rows):
    missing, expected = np.random.default_rng(0).random((things, rows)) < rate, {}
    for row in np.flatnonzero(missing.any(axis=0)):
        expected.setdefault(tuple(missing[:, row]), []).append(row)
    assert [(tuple(lacking), list(group)) for lacking, group in gaps(missing)] == sorted(expected.items())


@pytest.mark.parametrize("alike", [False, True])
def test_each_row_is_completed_and_shared_out_by_the_regression_on_the_voices_that_it_has(alike):
    random = np.random.default_rng(0)
    said = (random.normal(size=(2, 4, ROWS)) + np.array([[ONE], [OTHER]])).astype(np.float32)
    pool = fit_pool(tuple("abcd"), said, LABELS, np.ones(ROWS))
    opinions = np.where(random.random((2, 4, 1 if alike else 200)) < 0.4, np.nan, said[..., :200])
    evidence, weights = pool.evidence(opinions).reshape(opinions.shape), pool.weights.reshape(2, 4)
    completed, shares = np.zeros(opinions.shape), np.zeros((4, 200))
    for stage, row in np.ndindex(2, 200):
        has, covariance = ~np.isnan(opinions[stage, :, row]), pool.covariance[stage]
        parts = covariance[:, has] @ np.linalg.inv(covariance[has][:, has]) * evidence[stage, has, row]
        completed[stage, :, row] = parts.sum(axis=1)
        shares[has, row] += weights[stage] @ parts
    assert pool.completed(opinions) == approx(completed.reshape(8, -1), abs=1e-9)
    assert pool.shares(opinions) == approx(shares, abs=1e-9)
