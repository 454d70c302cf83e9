"""Bayesian regression with the task's link, from noisy sums of the labels' fractions.

If the model is right, the sums differ from those that it expects by the labels' own chance and by the noise.
Both are close to Gaussian, and are known. Each step makes the model linear where it stands, and solves that.
Several outputs take their steps in turn, each with the others' scores held still.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from wocbots.data.arrays import Floats, Ints
from wocbots.learners.additive.asked import NoisySums
from wocbots.learners.additive.bins import Basis
from wocbots.learners.cancellation import stop_if_cancelled
from wocbots.privacy.encrypted_sums import plain_sums
from wocbots.targets.fractions import Fractions

BLOCK = 2048  # rows at a time
MOST_STEPS = 12
CLOSE_ENOUGH = 0.05  # root mean square of a step in the scores
LONGEST_STEP, LONG_MOVE = 1.0, 0.4
RESIZINGS = 4


@dataclass(frozen=True)
class Fit:
    tables: list[Floats]  # for each basis, the scores (..., cells) that it adds
    variances: list[Floats]  # for each basis, how uncertain each shape's coefficient still is
    added: Floats  # (..., rows) the sum of the tables


@dataclass(frozen=True)
class _Linear:
    """How one cohort's sums depend on the coefficients, near the effects that had been `added` then."""

    added: Floats
    weighed: Floats  # (coefficients, sums) the slopes, over the sums' covariance
    precision: Floats  # (coefficients, coefficients)


class Regression:
    """The effects that one stage adds to the `offsets`. Each fit starts from the last.

    `conviction` is how many coefficients' worth of evidence the expected size of an effect counts for.
    """

    def __init__(
        self, bases: Sequence[Basis], offsets: Floats, conviction: float, fractions: Fractions
    ) -> None:
        self._bases, self._conviction, self._fractions = bases, conviction, fractions
        self._offsets = np.atleast_2d(offsets)
        self._scaled = [basis.shapes * np.sqrt(basis.variances) for basis in bases]
        self._owners = np.repeat(np.arange(len(bases)), [len(basis.variances) for basis in bases])
        self._fitted = np.zeros((len(self._offsets), len(self._owners)))
        self._added = np.zeros(self._offsets.shape)
        self._linear: dict[tuple[int, bytes], _Linear] = {}

    def fit(self, sums: Sequence[NoisySums]) -> Fit:
        cohorts = defaultdict(list)  # sums over the same rows share the labels' chance
        for each in sums:
            cohorts[each.rows.tobytes(), each.weights.tobytes()].append(each)
        doubts = np.ones(self._fitted.shape)
        for number in range(MOST_STEPS if sums else 0):
            # Heavy noise can ask for what no labels would give, and full steps would then swing to and fro.
            most, sizes = 1 if number < MOST_STEPS // 2 else 0.5, np.zeros(len(doubts))
            for output in range(len(doubts)):
                own = [[_of_output(each, output) for each in cohort] for cohort in cohorts.values()]
                sizes[output], doubts[output] = self._step(output, own, most)
            if sizes.max() < CLOSE_ENOUGH:
                break
        doubt, shape = doubts.mean(axis=0), self._fractions.target.shape
        variances = [
            basis.variances * doubt[self._owners == place] for place, basis in enumerate(self._bases)
        ]
        tables = [each.T.reshape(*shape, -1) for each in self._tables(self._fitted.T)]
        return Fit(tables, variances, self._added.reshape(*shape, -1).copy())

    def _step(self, output: int, cohorts: Sequence[Sequence[NoisySums]], most: float) -> tuple[float, Floats]:
        """Take at `most` this part of one output's step. Return the whole step's size, and the coefficients' doubt."""
        expected = self._fractions.expected(self._offsets + self._added)[output]
        linear = [self._linearised(output, cohort, expected) for cohort in cohorts]
        precision, fitted = np.sum([each.precision for each in linear], axis=0), self._fitted[output]
        pulls = (
            each.weighed @ _surplus(cohort, expected) for each, cohort in zip(linear, cohorts, strict=True)
        )
        mean, doubt = _posterior(precision, sum(pulls, precision @ fitted), self._owners, self._conviction)
        step = mean - fitted
        moved = sum(table[basis.cells] for table, basis in zip(self._tables(step), self._bases, strict=True))
        size = np.sqrt(np.mean(np.square(moved)))
        share = min(LONGEST_STEP / (size + 1e-9), most)
        self._fitted[output] += share * step
        self._added[output] += share * moved
        return size, doubt

    def _tables(self, coefficients: Floats) -> list[Floats]:
        return [shapes @ coefficients[self._owners == place] for place, shapes in enumerate(self._scaled)]

    def _linearised(self, output: int, cohort: Sequence[NoisySums], expected: Floats) -> _Linear:
        """Make the model linear where it stands. This is most of the work, so it is redone only after a long move."""
        rows, weights, kept = cohort[0].rows, cohort[0].weights, min(each.kept for each in cohort)
        noise = np.concatenate([each.variances for each in cohort])
        last = self._linear.get(key := (output, rows.tobytes() + weights.tobytes() + noise.tobytes()))
        if last and np.mean(np.square(self._added - last.added)[:, rows]) < LONG_MOVE**2:
            return last
        weightings = [weighting for each in cohort for weighting in each.weightings]
        slope, variance = self._fractions.slopes(expected)[rows], self._fractions.variances(expected)[rows]
        # Rows that have left the training add to the error by how they differed from those that stay.
        spread = np.sqrt(kept * variance + (1 - kept) * (expected[rows] - cohort[0].base_rate) ** 2)
        by_row = np.array([weights * spread, slope / (spread + 1e-12)], np.float32)
        slopes, covariance = np.zeros((1, 1)), np.diag(noise)
        for (spreads, moves), coefficients, shapes in zip(
            np.split(by_row, range(BLOCK, len(rows), BLOCK), axis=1),
            _by_row([each.cells for each in weightings], [each.coefficients for each in weightings]),
            _by_row([each.cells[rows] for each in self._bases], self._scaled),
            strict=True,
        ):
            stop_if_cancelled()
            coefficients *= spreads[:, None]
            shapes *= moves[:, None]
            slopes, covariance = slopes + coefficients.T @ shapes, covariance + coefficients.T @ coefficients
        margin = 1e-5 * np.diag(covariance.diagonal())  # for float32
        weighed = np.linalg.solve(covariance + margin, slopes).T
        self._linear[key] = _Linear(self._added.copy(), weighed, weighed @ slopes)
        return self._linear[key]


def _of_output(sums: NoisySums, output: int) -> NoisySums:
    values, variances = np.atleast_2d(sums.values)[output], np.atleast_2d(sums.variances)[output]
    return replace(
        sums, values=values, variances=variances, base_rate=float(np.ravel(sums.base_rate)[output])
    )


def _surplus(cohort: Sequence[NoisySums], expected: Floats) -> Floats:
    """Return how far the sums are above what these fractions would give."""
    return np.concatenate(
        [
            each.values - plain_sums(each.weightings, each.weights * (expected[each.rows] - each.base_rate))
            for each in cohort
        ]
    )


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
