"""Each task's formulas, against finite differences and scikit-learn."""

import numpy as np
import pytest
import torch
from pytest import approx
from sklearn import metrics

from wocbots.data.columns.column import Labels
from wocbots.learners.networks.stack import TORCH
from wocbots.targets.intervals import Forecasts, fit_intervals
from wocbots.targets.measures import Truth
from wocbots.targets.registry import TASKS, from_fields, target_for, to_fields

ROWS = 400
WEIGHTS = np.random.default_rng(1).uniform(0.5, 2, ROWS)
D2 = {
    "binary": lambda y, figure, details: metrics.d2_log_loss_score(y, figure, sample_weight=WEIGHTS),
    "multiclass": lambda y, figure, details: metrics.d2_log_loss_score(
        y, np.transpose(details), sample_weight=WEIGHTS
    ),
    "regression": lambda y, figure, details: metrics.r2_score(y, figure, sample_weight=WEIGHTS),
    "poisson": lambda y, figure, details: metrics.d2_tweedie_score(y, figure, sample_weight=WEIGHTS, power=1),
    "tweedie": lambda y, figure, details: metrics.d2_tweedie_score(
        y, figure, sample_weight=WEIGHTS, power=1.5
    ),
}


@pytest.fixture(params=TASKS)
def case(request):
    """A fitted target, labels that suit it, and scores."""
    random, target = (
        np.random.default_rng(0),
        target_for(Labels("y", task=request.param, classes=tuple("abc"))),
    )
    values = target.typed(random.integers(0, max(target.outputs, 2) if target.has_classes else 7, ROWS) * 1.0)
    return target.fitted(values, WEIGHTS), values, random.normal(size=(*target.shape, ROWS))


def test_the_gradient_is_the_losss_derivative_in_numpy_and_in_torch(case):
    target, values, scores = case
    encoded, step = target.encode(values), np.random.default_rng(2).normal(size=scores.shape)
    slope = (target.loss(scores + 1e-6 * step, encoded) - target.loss(scores - 1e-6 * step, encoded)) / 2e-6
    gradient = target.gradient(scores, encoded)
    assert np.atleast_2d(gradient * step).sum(axis=0) == approx(slope, abs=1e-6)
    assert target.gradient(torch.tensor(scores), torch.tensor(encoded), TORCH).numpy() == approx(gradient)


def test_the_information_is_the_gradients_derivative_where_labels_are_as_expected(case):
    target, _, scores = case
    evidence, means = np.random.default_rng(2).normal(size=(2, *scores.shape)), target.mean(scores)
    moved = np.array([WEIGHTS * target.gradient(scores + 1e-6 * each, means) / 1e-6 for each in evidence])
    expected = evidence.reshape(2, -1) @ moved.reshape(2, -1).T
    assert target.information(evidence, scores, WEIGHTS) == approx(expected, rel=1e-4)


def test_the_link_undoes_the_mean(case):
    target, _, scores = case
    assert target.link(target.mean(scores)) == approx(target.centred(scores))


def test_balanced_scores_add_up_to_the_labels(case):
    target, values, scores = case
    shift = target.balance(scores + 1, encoded := target.encode(values), WEIGHTS)
    assert target.mean(scores + 1 + shift) @ WEIGHTS == approx(encoded @ WEIGHTS, abs=0.1)


def test_the_deviance_explained_is_scikit_learns(case):
    target, values, scores = case
    figures = target.figures(target.mean(scores))
    measures = Truth(target, values, WEIGHTS).measures(figures)
    assert measures.crowd["d2"] == approx(D2[target.task](values, *figures))
    assert measures.baseline["d2"] == approx(0)


def test_a_target_is_the_same_after_it_was_stored(case):
    assert from_fields(to_fields(case[0])) == case[0]


def test_intervals_follow_errors_that_grow_with_the_prediction():
    random, ones = np.random.default_rng(0), np.ones(4000)
    learned, held, new = (
        Forecasts(figure, ones, figure + figure * random.normal(0, 0.1, 4000), ones)
        for figure in random.uniform(1, 9, (3, 4000))
    )
    target = TASKS["regression"]().fitted(learned.values, ones)
    intervals = fit_intervals(target, learned, held)
    lower, upper = intervals.around(target, new.figure, ones)
    covered = (lower <= new.values) & (new.values <= upper)
    assert [covered[new.figure < 3].mean(), covered[new.figure > 7].mean()] == approx([0.9, 0.9], abs=0.03)
    doubled = new._replace(values=2 * new.values - new.figure)
    assert intervals.correction_for(target, doubled) == approx(2, abs=0.1)


def test_where_claims_are_rare_a_risky_row_still_has_one_within_its_interval():
    random, ones = np.random.default_rng(0), np.ones(20_000)
    figure = np.where(np.arange(20_000) % 10, random.uniform(0.01, 0.02, 20_000), 0.25)
    known = Forecasts(figure, ones, random.poisson(figure) * 1.0, ones)
    target = TASKS["poisson"]().fitted(known.values, ones)
    lower, upper = fit_intervals(target, known, known).around(target, np.array([0.015, 0.25]), ones[:2])
    assert (lower.tolist(), upper.tolist()) == ([0, 0], [0.015, 1])
