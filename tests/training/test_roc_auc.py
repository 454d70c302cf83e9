"""The ROC AUC's interval holds the truth 95 times in 100, whatever groups and weights the rows have."""

import numpy as np
import pytest
from pytest import approx
from sklearn.metrics import roc_auc_score

from wocbots.data.arrays import sigmoid
from wocbots.training.roc_auc import roc_auc_difference, roc_auc_interval
from wocbots.training.scores import score


def sample(random, customers, months=1, spread=0.0, strength=1.5):
    """Probabilities, labels, weights and groups. A customer's rows are nearly alike."""
    groups = np.arange(customers).repeat(months)
    risk, luck = strength * random.normal(size=customers), random.logistic(size=customers)
    now = risk[groups] + 0.2 * random.normal(size=len(groups))
    return sigmoid(now), luck[groups] < now, random.lognormal(0, spread, len(groups)), groups


def coverage(interval, customers, **world):
    random = np.random.default_rng(0)
    probability, labels, weights, _ = sample(random, 50_000, **world)
    truth = roc_auc_score(labels, probability, sample_weight=weights)
    found = np.array([interval(*sample(random, customers, **world)) for _ in range(500)])
    return ((found[:, 0] <= truth) & (truth <= found[:, 1])).mean()


@pytest.mark.parametrize("world", [{}, {"months": 10}, {"spread": 1.0}, {"strength": 6.0}], ids=str)
def test_the_interval_holds_the_true_auc_about_95_times_in_100(world):
    assert 0.93 <= coverage(roc_auc_interval, 100, **world) <= 0.995


def test_an_interval_that_ignored_the_groups_would_not():
    assert coverage(lambda *rows: roc_auc_interval(*rows[:2]), 100, months=10) < 0.6


def test_copies_in_one_group_narrow_no_interval():
    new, labels, _, _ = sample(np.random.default_rng(0), 200)
    old, copies = new.round(), np.arange(200).repeat(5)
    assert roc_auc_interval(new[copies], labels[copies], None, copies) == approx(
        roc_auc_interval(new, labels)
    )
    copied = roc_auc_difference(new[copies], old[copies], labels[copies], None, copies)
    assert vars(copied) == approx(vars(roc_auc_difference(new, old, labels)))


def test_a_perfect_score_on_few_rows_is_not_certain():
    low, high = roc_auc_interval(np.arange(20) / 20, np.arange(20) >= 10)
    assert low < 0.9 and high == approx(1)


def test_one_group_gives_no_interval():
    assert roc_auc_interval(np.arange(20) / 20, np.arange(20) >= 10, None, np.zeros(20, int)) is None


def test_weighted_scores_are_those_of_repeated_rows():
    probability, labels, _, _ = sample(random := np.random.default_rng(0), 200)
    counts = random.integers(1, 9, 200)
    copies = np.arange(200).repeat(counts)
    weighted = score(probability, labels, 0.5, weights=counts)
    repeated = score(probability[copies], labels[copies], 0.5, groups=copies)
    assert vars(weighted) | {"rows": 0} == approx(vars(repeated) | {"rows": 0})
