"""Which sums of labels to ask for. The noise on each is fixed, so the coefficients go where they teach most."""

from collections.abc import Sequence

import numpy as np

from wocbots.data.arrays import Floats
from wocbots.learners.additive.asked import Pooling
from wocbots.learners.additive.bins import Basis
from wocbots.privacy.encrypted_sums import Weighting, longest_row

FOR_THE_CONSTANT = 0.08  # of the greatest other share, since the aggregator corrects a base rate anyway
FULLEST = 4.0  # the most that a cell's coefficients are scaled up to use its part of a row's length
PRECISION = 1000  # the length of an average row before it is scaled


def choose_sums(bases: Sequence[Basis], information: float, deviation: float, most: int) -> list[Weighting]:
    """Choose from one sum to `most`. `deviation` is that of the noise, where a row's coefficients have length 1.

    There is a weighting for each basis. The first basis is the constant, and `information` is the rows' about it.
    """
    variances = np.concatenate([basis.variances for basis in bases])
    shares = np.eye(1, len(variances))[0]
    if len(variances) > 1 and variances[1:].max() > 1e-8:
        shares[1:] = _shares(variances[1:], information, deviation**2, max(most - 1, 1))
        shares[0] = FOR_THE_CONSTANT * shares[1:].max() if most > 1 else 0
    each_basis = np.split(shares, np.cumsum([len(basis.variances) for basis in bases])[:-1])
    return [
        Weighting(basis.cells, (basis.shapes * np.sqrt(own))[:, own > 0])
        for basis, own in zip(bases, each_basis, strict=True)
    ]


def scaled_by_row(chosen: Sequence[Weighting], longest: float) -> tuple[list[Weighting], Pooling]:
    """Return whole-number tables, and the pooling that then scales each row's coefficients to `longest`.

    The longest row sets the noise for all. So a row that is ordinary in one column can say more about another.
    """
    tables = _rounded(chosen, PRECISION)
    asked = [each for each in tables if each.coefficients.size]
    return tables, Pooling.of(asked, sum(each.coefficients.shape[1] for each in asked), longest)


def scaled_by_table(chosen: Sequence[Weighting], longest: float) -> tuple[list[Weighting], None]:
    """Return whole-number tables in which each cell has about one length, and no row is longer than `longest`.

    That teaches less than scaling by row. But rows that share a cell are added up once for all of a table's sums.
    """
    exact = [Weighting(each.cells, _evened(each)) for each in chosen]
    scale = longest / longest_row(exact)
    while longest_row(rounded := _rounded(exact, scale)) > longest:
        scale *= 0.98
    return rounded, None


def _shares(variances: Floats, information: float, noise: float, most: int) -> Floats:
    """Return each shape's part of a row's squared length, such that the posterior variances are least.

    With a share s, a coefficient is measured with variance 1 / information + noise / (s * information ** 2).
    """
    chosen, shares = np.argsort(-variances, kind="stable")[:most], np.zeros(len(variances))
    wanted, floor = variances[chosen], noise / information**2
    parts = 1 / (wanted + 1 / information)
    # The shares rise together with a level, and the greatest variances begin first. At this level they add up to 1.
    level = np.min((1 + floor * parts.cumsum()) / (wanted * parts).cumsum())
    shares[chosen] = np.maximum(wanted * level - floor, 0) * parts
    return shares


def _evened(table: Weighting) -> Floats:
    """Return each cell's coefficients, scaled to the length that the rows have on average."""
    squares = np.square(table.coefficients).sum(axis=1)
    scales = np.sqrt(squares[table.cells].mean() / (squares + 1e-18))
    return table.coefficients * np.minimum(scales, FULLEST)[:, None]


def _rounded(exact: Sequence[Weighting], scale: float) -> list[Weighting]:
    whole = (Weighting(each.cells, np.rint(scale * each.coefficients).astype(np.int64)) for each in exact)
    return [Weighting(each.cells, each.coefficients[:, each.coefficients.any(axis=0)]) for each in whole]
