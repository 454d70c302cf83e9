"""Bayesian regression with the task's link, from noisy sums of the labels' fractions.

If the model is right, the sums differ from those that it expects by the labels' own chance and by the noise.
Both are close to Gaussian, and are known. Each step makes the model linear where it stands, and solves that.
Several outputs take their steps in turn, each with the others' scores held still.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg.blas import dtrmm
from scipy.linalg.lapack import dtrtri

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
    details: Floats  # for each basis, the variance that its details turned out to have, over that which was expected


@dataclass(frozen=True)
class _Linear:
    """How one cohort's sums depend on the coefficients, near the effects that had been `added` then."""

    added: Floats
    whitening: Floats  # (sums, sums) which makes their errors independent, with variance 1
    slopes: Floats  # (sums, coefficients) of the whitened sums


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
        # A strong effect may be smooth, and a weak one jagged, so each one's details have a size of their own.
        self._groups = 2 * self._owners + np.concatenate([basis.is_detail for basis in bases])
        self._fitted = np.zeros((len(self._offsets), len(self._owners)))
        self._added = np.zeros(self._offsets.shape)
        self._linear: dict[tuple[int, bytes], _Linear] = {}
        self.was_fitted = False

    def fit(self, sums: Sequence[NoisySums]) -> Fit:
        self.was_fitted = True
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
        squares, groups = np.square(self._fitted).mean(axis=0) + doubt, 2 * len(self._bases)
        counts = np.bincount(self._groups, minlength=groups)
        sizes = np.divide(
            np.bincount(self._groups, squares, groups), counts, out=np.ones(groups), where=counts > 0
        )
        return Fit(tables, variances, self._added.reshape(*shape, -1).copy(), details=sizes[1::2])

    def _step(self, output: int, cohorts: Sequence[Sequence[NoisySums]], most: float) -> tuple[float, Floats]:
        """Take at `most` this part of one output's step. Return the whole step's size, and the coefficients' doubt."""
        expected = self._fractions.expected(self._offsets + self._added)[output]
        linear = [self._linearised(output, cohort, expected) for cohort in cohorts]
        slopes, fitted = np.vstack([each.slopes for each in linear]), self._fitted[output]
        surplus = np.concatenate(
            [
                each.whitening @ _surplus(cohort, expected)
                for each, cohort in zip(linear, cohorts, strict=True)
            ]
        )
        mean, doubt = _posterior(slopes, slopes @ fitted + surplus, self._groups, self._conviction)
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
            coefficients *= spreads
            shapes *= moves
            slopes, covariance = slopes + coefficients @ shapes.T, covariance + coefficients @ coefficients.T
        margin = 1e-5 * np.diag(covariance.diagonal())  # for float32
        whitening = _whitening(covariance + margin)
        self._linear[key] = _Linear(self._added.copy(), whitening, whitening @ slopes)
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
    """Yield all the tables' values for each block of rows, as (values, rows). Each block overwrites the last."""
    narrow = [np.ascontiguousarray(table.T, np.float32) for table in tables]
    ends = np.cumsum([len(table) for table in narrow])
    memory = np.empty(ends[-1] * min(BLOCK, len(cells[0])), np.float32)
    for start in range(0, len(cells[0]), BLOCK):
        rows = min(BLOCK, len(cells[0]) - start)
        block = memory[: ends[-1] * rows].reshape(-1, rows)
        for each, table, part in zip(cells, narrow, np.split(block, ends[:-1]), strict=True):
            table.take(each[start : start + rows], axis=1, out=part, mode="clip")  # this mode makes no copy
        yield block


def _whitening(covariance: Floats) -> Floats:
    """Return the lower triangular matrix that makes values with this covariance independent, with variance 1."""
    inverse: Floats = dtrtri(np.linalg.cholesky(covariance).T, overwrite_c=True)[0]
    return inverse.T


def _posterior(slopes: Floats, sums: Floats, groups: Ints, conviction: float) -> tuple[Floats, Floats]:
    """Return the coefficients' means and variances, given sums that are `slopes @ coefficients` plus errors.

    They start with variance 1, and each group's are resized by MacKay's evidence updates.
    The equations that are solved are as many as the sums, of which a small table has few.
    """
    if len(sums) > len(groups):  # one sum for each coefficient can say as much
        fewer = np.asarray(np.linalg.qr(np.column_stack([slopes, sums]), mode="r"))
        slopes, sums = fewer[:, :-1], fewer[:, -1]
    sizes = np.ones(len(groups))
    for _ in range(RESIZINGS + 1):
        scaled = slopes * np.sqrt(sizes)
        whitening = _whitening(np.eye(len(sums)) + scaled @ scaled.T)
        gains = dtrmm(1.0, whitening.T, scaled.T, side=1, overwrite_b=True).T  # whitening @ scaled, in place
        known = np.einsum("ij,ij->j", gains, gains)  # the share of each variance that the sums remove
        mean, variances = np.sqrt(sizes) * (whitening @ sums @ gains), sizes * (1 - known).clip(0)
        determined = np.bincount(groups, known)
        sizes = ((np.bincount(groups, mean**2) + conviction) / (determined + conviction))[groups]
    return mean, variances
