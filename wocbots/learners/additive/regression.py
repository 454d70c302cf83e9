"""Bayesian logistic regression from noisy sums of labels.

If the model is right, the sums differ from those of its probabilities by the labels' own chance and by the noise.
Both are close to Gaussian, and are known. Each step makes the model linear where it stands, and solves that.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from wocbots.data.arrays import Floats, Ints, sigmoid
from wocbots.learners.additive.asked import NoisySums
from wocbots.learners.additive.bins import Basis
from wocbots.learners.cancellation import stop_if_cancelled

BLOCK = 8192  # rows at a time
MOST_STEPS = 12
CLOSE_ENOUGH = 0.05  # root mean square of a step, in log-odds
LONGEST_STEP = 1.0
RESIZINGS = 4


@dataclass(frozen=True)
class Fit:
    tables: list[Floats]  # for each basis, the log-odds that it adds in each of its cells
    variances: list[Floats]  # for each basis, how uncertain each shape's coefficient still is
    added: Floats  # (rows,) the sum of the tables


def fit_effects(bases: Sequence[Basis], sums: Sequence[NoisySums], offsets: Floats, conviction: float) -> Fit:
    """Fit the effects that are added to the `offsets`.

    `conviction` is how many coefficients' worth of evidence the expected size of an effect counts for.
    """
    scaled = [basis.shapes * np.sqrt(basis.variances) for basis in bases]
    owners = np.repeat(np.arange(len(bases)), [len(basis.variances) for basis in bases])
    fitted, added = np.zeros(len(owners)), np.zeros(len(offsets))
    doubt: Floats = np.ones(len(owners))
    cohorts = defaultdict(list)  # sums over the same rows share the labels' chance
    for each in sums:
        cohorts[each.rows.tobytes(), each.weights.tobytes()].append(each)

    def tables(coefficients: Floats) -> list[Floats]:
        return [shapes @ coefficients[owners == place] for place, shapes in enumerate(scaled)]

    for number in range(MOST_STEPS if sums else 0):
        precision, evidence = np.zeros((len(owners), len(owners))), np.zeros(len(owners))
        for cohort in cohorts.values():
            stop_if_cancelled()
            slopes, covariance, surplus = _linearised(bases, scaled, cohort, sigmoid(offsets + added))
            weighed = np.linalg.solve(covariance, slopes).T
            precision += weighed @ slopes
            evidence += weighed @ (surplus + slopes @ fitted)
        mean, doubt = _posterior(precision, evidence, owners, conviction)
        moved = sum(table[basis.cells] for table, basis in zip(tables(mean - fitted), bases, strict=True))
        size = np.sqrt(np.mean(np.square(moved)))
        # Heavy noise can ask for what no labels would give, and full steps would then swing to and fro.
        share = min(LONGEST_STEP / (size + 1e-9), 1 if number < MOST_STEPS // 2 else 0.5)
        fitted, added = fitted + share * (mean - fitted), added + share * moved
        if size < CLOSE_ENOUGH:
            break
    variances = [basis.variances * doubt[owners == place] for place, basis in enumerate(bases)]
    return Fit(tables(fitted), variances, added)


def _linearised(
    bases: Sequence[Basis], scaled: Sequence[Floats], cohort: Sequence[NoisySums], chances: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return how the sums move with each coefficient, their covariance, and how far they are above what is expected."""
    rows, weights, kept = cohort[0].rows, cohort[0].weights, min(each.kept for each in cohort)
    weightings = [weighting for each in cohort for weighting in each.weightings]
    rates = np.concatenate([np.full(len(each.values), each.base_rate) for each in cohort])
    surplus, noise = (
        np.concatenate(each) for each in zip(*((s.values, s.variances) for s in cohort), strict=True)
    )
    chances = chances[rows]
    slope = chances * (1 - chances)
    # Rows that have left the training add to the error by how they differed from those that stay.
    spread = np.sqrt(kept * slope + (1 - kept) * (chances - rates[0]) ** 2)
    by_row = np.array([weights, weights * chances, weights * spread, slope / (spread + 1e-12)], np.float32)
    slopes, covariance = np.zeros((1, 1)), np.diag(noise)
    for (weight, expected, spreads, moves), coefficients, shapes in zip(
        np.split(by_row, range(BLOCK, len(rows), BLOCK), axis=1),
        _by_row([each.cells for each in weightings], [each.coefficients for each in weightings]),
        _by_row([each.cells[rows] for each in bases], scaled),
        strict=True,
    ):
        surplus = surplus - expected @ coefficients + rates * (weight @ coefficients)
        coefficients *= spreads[:, None]
        shapes *= moves[:, None]
        slopes, covariance = slopes + coefficients.T @ shapes, covariance + coefficients.T @ coefficients
    return slopes, covariance + 1e-5 * np.diag(covariance.diagonal()), surplus  # the margin is for float32


def _by_row(cells: Sequence[Ints], tables: Sequence[Floats | Ints]) -> Iterator[Floats]:
    """Yield each block's rows of all the tables, side by side."""
    narrow = [table.astype(np.float32) for table in tables]
    for start in range(0, len(cells[0]), BLOCK):
        rows = slice(start, start + BLOCK)
        yield np.hstack([table.take(each[rows], axis=0) for each, table in zip(cells, narrow, strict=True)])


def _posterior(precision: Floats, evidence: Floats, owners: Ints, conviction: float) -> tuple[Floats, Floats]:
    """Return the coefficients' means and variances.

    They start with variance 1, and each effect's are resized by MacKay's evidence updates.
    """
    sizes = np.ones(len(owners))
    for _ in range(RESIZINGS + 1):
        posterior = np.linalg.inv(precision + np.diag(1 / sizes))
        mean = posterior @ evidence
        determined = np.bincount(owners, 1 - posterior.diagonal() / sizes)
        sizes = ((np.bincount(owners, mean**2) + conviction) / (determined + conviction))[owners]
    return mean, posterior.diagonal()
