"""Fitting the last stage: a ridge regression on top of the pool, whose penalty is chosen by cross-validation."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from wocbots.crowd.pooling.last_stage import SHAPES, LastStage
from wocbots.crowd.pooling.pool import Pool
from wocbots.crowd.pooling.regression import regress
from wocbots.data.arrays import Floats, Ints
from wocbots.targets.target import Values

MOST_VOICES = 12  # those that count most in the pool; the work grows with the fourth power of this
MOST_ROWS = 30_000
TABLE_SHAPES = 3  # the first ones; a curve uses them all
RIDGES = (3000, 1000, 300, 100, 30, 10, 3, 1)
# How big a coefficient is expected to be beside a table's: that of a straight line, and for each second thought in it.
LINE_SIZE, THOUGHT_SIZE = 3.0, 0.45
LEAST_GAIN = 2e-4  # in a row's loss, below which a last stage is not worth its time
LEAST_DEVIATION = 1e-3  # in log-odds; a voice that varies less says nothing

# From the rows' log-odds: each row's weighted loss, and its gradient and curvature.
Loss = Callable[[Floats], tuple[Floats, Floats, Floats]]


def fit_last_stage(
    pool: Pool, opinions: Floats, labels: Values, weights: Floats, folds: Ints
) -> LastStage | None:
    """Return a last stage for opinions (stages, agents, rows), or None if none helps on rows that it left out.

    `folds` number the rows' folds from 0. Rows that resemble each other, such as one customer's, share a fold.
    """
    rows = np.sort(np.random.default_rng(0).permutation(len(labels))[: MOST_ROWS // pool.target.outputs])
    opinions, labels, weights, folds = opinions[..., rows], labels[rows], weights[rows], folds[rows]
    unfitted = _unfitted(pool, opinions)
    if not len(unfitted.voices):
        return None

    target, encoded = pool.target, pool.target.encode(labels)

    def loss(flat: Floats) -> tuple[Floats, Floats, Floats]:
        scores = flat.reshape(encoded.shape)
        losses = np.pad(weights * target.loss(scores, encoded), (0, len(flat) - len(weights)))
        gradient, curvature = weights * target.gradient(scores, encoded), weights * target.curvature(scores)
        return losses, gradient.ravel(), curvature.ravel()

    pooled, folds = pool.log_odds(opinions).ravel(), np.tile(folds, target.outputs)
    sizes = np.where(unfitted.voices < len(pool.agents), 1, THOUGHT_SIZE)
    form = _fitted_form(unfitted.shapes(pool, opinions), sizes, pooled, loss, folds)
    return replace(unfitted, form=form) if form.any() else None


def reweigh_last_stage(
    stage: LastStage, pool: Pool, opinions: Floats, labels: Values, weights: Floats
) -> LastStage:
    """Return the last stage with its weight fitted on top of this pool. Outcomes can fade it, but not amplify it."""
    added = replace(stage, weight=1.0).shares(pool, opinions).sum(axis=0, keepdims=True)
    (weight,) = regress(
        added, pool.target.encode(labels), weights, pool.log_odds(opinions), 1, np.ones(1), target=pool.target
    )
    return replace(stage, weight=min(float(weight), 1.0))


def _unfitted(pool: Pool, opinions: Floats) -> LastStage:
    """Return a last stage that has its voices, and no form yet."""
    evidence = np.ma.masked_invalid(pool.evidence(opinions).reshape(len(pool.weights), -1))
    means, deviations = evidence.mean(axis=1).filled(0), evidence.std(axis=1).filled(0)
    # Monotonic voices are left out, since a curve or a table could turn them round.
    deviations[pool.monotonic_voices] = 0
    by_sway = np.argsort(-pool.weights * deviations, kind="stable")
    voices = np.sort(by_sway[deviations[by_sway] > LEAST_DEVIATION][:MOST_VOICES])
    return LastStage(voices, means[voices], deviations[voices], form=np.zeros(0))


def _fitted_form(shapes: Floats, sizes: Floats, pooled: Floats, loss: Loss, folds: Ints) -> Floats:
    """Return the quadratic form in the shapes (shapes, voices, rows) that best corrects the `pooled` log-odds.

    Each feature is the product of two shapes. The shapes are centred, and then so is each product, so that a curve or
    a table that is dropped for want of an opinion leaves the mean where it was. `sizes` are those that each voice's
    effects are expected to have. Most features are of second thoughts, which would otherwise drown the others.
    """
    _, voices, rows = shapes.shape
    shapes, curvature = shapes.reshape(-1, rows).astype(np.float32), loss(pooled)[2].astype(np.float32)
    own = np.tile(np.arange(voices), SHAPES)  # each shape's voice, which is also the place of that voice's 1s
    # This is the weight of the rows on which two voices spoke.
    both = (shapes[:voices] * curvature) @ shapes[:voices].T + 1e-9
    centring, varying = np.eye(len(shapes), dtype=np.float32), np.arange(voices, len(shapes))
    centring[varying, own[varying]] = -(shapes[varying] @ curvature) / both.diagonal()[own[varying]]
    centred = centring @ shapes
    one, other = _products(voices)
    features = np.empty((len(one) + 1, rows), np.float32)
    means = ((centred * curvature) @ centred.T)[one, other] / both[own[one], own[other]]
    expected = sizes[own[one]] * np.where(one < voices, 1, sizes[own[other]])
    expected[other >= (SHAPES - 1) * voices] *= LINE_SIZE
    for feature, first, second, mean, size in zip(features, one, other, means, expected, strict=False):
        np.multiply(centred[first], centred[second], out=feature)
        feature -= mean * shapes[own[first]] * shapes[own[second]]
        feature *= size
    features[-1] = shapes[:voices].mean(axis=0)  # an intercept, of which each voice has a part
    coefficients = _cross_validated(features, pooled, loss, folds)
    coefficients[:-1] *= expected
    form = np.zeros(centring.shape)
    form[one, other] = coefficients[:-1]
    np.subtract.at(form, (own[one], own[other]), coefficients[:-1] * means)
    form[range(voices), range(voices)] += coefficients[-1] / voices
    uncentred: Floats = centring.T @ (form + form.T) @ centring / 2
    return uncentred


def _products(voices: int) -> tuple[Ints, Ints]:
    """Return the places of the two shapes in each feature. In a curve's, one is the same voice's 1s."""
    one, other = np.triu_indices(SHAPES * voices, 1)
    is_curve = (one < voices) & (one == other % voices)
    is_table = (one >= voices) & (other < TABLE_SHAPES * voices) & (one % voices != other % voices)
    return one[is_curve | is_table], other[is_curve | is_table]


def _cross_validated(features: Floats, offsets: Floats, loss: Loss, folds: Ints) -> Floats:
    """Return coefficients for the features (features, rows), which are all 0 unless some do better on folds left out.

    Penalties are tried from the strongest down, each with one Newton step, until the gain stops growing.
    """
    before, gradient, curvature = loss(offsets)
    parts = [folds == fold for fold in np.unique(folds)]
    sums = [_newton_sums(features[:, rows], gradient[rows], curvature[rows]) for rows in parts]
    slope, bend = (np.sum(each, axis=0) for each in zip(*sums, strict=True))
    identity, best, ridge, last = np.eye(len(slope)), LEAST_GAIN * np.count_nonzero(before), 0, -np.inf
    for trial in RIDGES:
        steps = [np.linalg.solve(bend - its + trial * identity, own - slope) for own, its in sums]
        gain = np.sum(
            before - loss(offsets + (np.array(steps, np.float32) @ features * parts).sum(axis=0))[0]
        )
        if gain < last:
            break
        if (last := gain) > best:
            best, ridge = gain, trial
    if not ridge:
        return np.zeros(len(slope))
    first = -np.linalg.solve(bend + ridge * identity, slope)
    slope, bend = _newton_sums(features, *loss(offsets + first.astype(np.float32) @ features)[1:])
    second: Floats = first - np.linalg.solve(bend + ridge * identity, slope + ridge * first)
    return second


def _newton_sums(features: Floats, gradient: Floats, curvature: Floats) -> tuple[Floats, Floats]:
    """Return the loss's gradient and Hessian in the coefficients, from its gradient and curvature in each row."""
    scaled = features * np.sqrt(curvature, dtype=np.float32)
    return (features @ gradient.astype(np.float32)).astype(float), (scaled @ scaled.T).astype(float)
