"""Bayesian logistic regression from noisy sums of labels.

If the model is right, the sums differ from those of its probabilities by the labels' own chance and by the noise.
Both are close to Gaussian, and are known. Each step makes the model linear where it stands, and solves that.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from wocbots.data.arrays import Floats, Ints, sigmoid
from wocbots.learners.additive.bins import Basis
from wocbots.learners.cancellation import stop_if_cancelled
from wocbots.privacy.encrypted_sums import Weighting

BLOCK = 8192  # rows at a time
MOST_STEPS = 12
CLOSE_ENOUGH = 0.05  # root mean square of a step, in log-odds
LONGEST_STEP = 1.0
RESIZINGS = 4


@dataclass(frozen=True)
class NoisySums:
    weightings: Sequence[Weighting]
    values: Floats | Ints
    variances: Floats  # of the noise on each

    def __add__(self, other: "NoisySums") -> "NoisySums":
        values, variances = np.r_[self.values, other.values], np.r_[self.variances, other.variances]
        return NoisySums([*self.weightings, *other.weightings], values, variances)


NO_SUMS = NoisySums((), np.zeros(0), np.zeros(0))


def fit_effects(bases: Sequence[Basis], sums: NoisySums, offsets: Floats, conviction: float) -> list[Floats]:
    """Return, for each basis, the log-odds that it adds to the `offsets` in each of its cells.

    `conviction` is how many coefficients' worth of evidence the expected size of an effect counts for.
    """
    scaled = [basis.shapes * np.sqrt(basis.variances) for basis in bases]
    owners = np.repeat(np.arange(len(bases)), [len(basis.variances) for basis in bases])
    fitted, added = np.zeros(len(owners)), np.zeros(len(offsets))

    def tables(coefficients: Floats) -> list[Floats]:
        return [shapes @ coefficients[owners == place] for place, shapes in enumerate(scaled)]

    for number in range(MOST_STEPS):
        stop_if_cancelled()
        slopes, covariance, surplus = _linearised(bases, scaled, sums, sigmoid(offsets + added))
        step = _posterior_mean(slopes, covariance, surplus + slopes @ fitted, owners, conviction) - fitted
        moved = sum(table[basis.cells] for table, basis in zip(tables(step), bases, strict=True))
        size = np.sqrt(np.mean(np.square(moved)))
        # Heavy noise can ask for what no labels would give, and full steps would then swing to and fro.
        share = min(LONGEST_STEP / (size + 1e-9), 1 if number < MOST_STEPS // 2 else 0.5)
        fitted, added = fitted + share * step, added + share * moved
        if size < CLOSE_ENOUGH:
            break
    return tables(fitted)


def _linearised(
    bases: Sequence[Basis], scaled: Sequence[Floats], sums: NoisySums, chances: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return how the sums move with each coefficient, their covariance, and how far they are above what is expected."""
    asked = _by_row([each.cells for each in sums.weightings], [each.coefficients for each in sums.weightings])
    slopes, covariance, surplus = np.zeros((1, 1)), np.diag(sums.variances), sums.values.astype(np.float64)
    blocks = np.split(chances.astype(np.float32), range(BLOCK, len(chances), BLOCK))
    for chance, coefficients, shapes in zip(
        blocks, asked, _by_row([each.cells for each in bases], scaled), strict=True
    ):
        surplus = surplus - chance @ coefficients
        spread = np.sqrt(chance * (1 - chance))[:, None]
        coefficients *= spread
        shapes *= spread
        slopes, covariance = slopes + coefficients.T @ shapes, covariance + coefficients.T @ coefficients
    return slopes, covariance + 1e-5 * np.diag(covariance.diagonal()), surplus  # the margin is for float32


def _by_row(cells: Sequence[Ints], tables: Sequence[Floats | Ints]) -> Iterator[Floats]:
    """Yield each block's rows of all the tables, side by side."""
    narrow = [table.astype(np.float32) for table in tables]
    for start in range(0, len(cells[0]), BLOCK):
        rows = slice(start, start + BLOCK)
        yield np.hstack([table.take(each[rows], axis=0) for each, table in zip(cells, narrow, strict=True)])


def _posterior_mean(
    slopes: Floats, covariance: Floats, seen: Floats, owners: Ints, conviction: float
) -> Floats:
    """Fit the coefficients. They start with variance 1, and each effect's are resized by MacKay's evidence updates."""
    weighed = np.linalg.solve(covariance, slopes).T
    precision, evidence, sizes = weighed @ slopes, weighed @ seen, np.ones(len(owners))
    for _ in range(RESIZINGS + 1):
        posterior = np.linalg.inv(precision + np.diag(1 / sizes))
        mean = posterior @ evidence
        determined = np.bincount(owners, 1 - posterior.diagonal() / sizes)
        sizes = ((np.bincount(owners, mean**2) + conviction) / (determined + conviction))[owners]
    return mean
