"""The intervals on the difference between two releases' scores hold the truth 95 times in 100."""

import numpy as np
import pytest
from pytest import approx

from wocbots.data.arrays import sigmoid
from wocbots.training.estimates import accuracy_difference, log_loss_difference
from wocbots.training.roc_auc import roc_auc_difference
from wocbots.training.scores import score

MEASURES = "roc_auc", "log_loss", "accuracy"
TRIALS = 600


def sample(random, rows, offset=0.0, noises=(0.5, 1.0)):
    """Two forecasts, which see the same risk through more or less noise, and the labels."""
    risk = offset + 1.5 * random.normal(size=rows)
    new, old = (sigmoid(risk + noise * random.normal(size=rows)) for noise in noises)
    return new, old, random.random(rows) < sigmoid(risk)


def intervals(new, old, labels):
    accuracy = accuracy_difference((new >= 0.5) == labels, (old >= 0.5) == labels)
    return roc_auc_difference(new, old, labels), log_loss_difference(new, old, labels), accuracy


def true_differences(new, old, labels):
    scores = [score(each, labels, 0.5) for each in (new, old)]
    return [getattr(scores[0], name) - getattr(scores[1], name) for name in MEASURES]


def coverage(rows, trials=TRIALS, **world):
    random = np.random.default_rng(0)
    truth = true_differences(*sample(random, 400_000, **world))
    found = (intervals(*sample(random, rows, **world)) for _ in range(trials))
    held = [[each.low <= true <= each.high for each, true in zip(row, truth, strict=True)] for row in found]
    return np.mean(held, axis=0)


@pytest.mark.parametrize(
    ("rows", "world"),
    [(100, {}), (500, {"offset": -3.0}), (500, {"noises": (0.1, 0.1)})],
    ids=["few", "rare", "alike"],
)
def test_each_interval_holds_the_true_difference_about_95_times_in_100(rows, world):
    assert all(0.92 <= each <= 0.985 for each in coverage(rows, **world))


def test_the_differences_are_those_of_the_printed_scores_even_with_ties():
    new, old, labels = sample(np.random.default_rng(1), 300)
    pair = new.round(1), old.round(1), labels
    assert [each.difference for each in intervals(*pair)] == approx(true_differences(*pair))


def test_too_few_rows_give_no_interval_or_a_wide_one():
    auc, loss, accuracy = intervals(np.array([0.9]), np.array([0.1]), np.array([True]))
    assert (auc, loss, accuracy.sign, accuracy.difference) == (None, None, 0, 1)
