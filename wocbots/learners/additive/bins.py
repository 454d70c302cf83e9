"""Cutting columns and opinions into bins without a label, and the shapes that an effect over them is likely to have."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from wocbots.crowd.models.additive import Axis
from wocbots.data.arrays import Bools, Floats, Ints
from wocbots.data.cells import Categories, Cells
from wocbots.data.columns.column import Kind
from wocbots.data.columns.days import DAYS_OF, phase
from wocbots.data.columns.encoding import BinEncoder, PlaceEncoder
from wocbots.learners.additive.limits import most_names
from wocbots.learners.category_names import shared_names
from wocbots.learners.encoders import CYCLES, FEWEST_TURNS

FINE = 96  # bins of a number on its own
COARSE = 8  # bins of either side of a pair
# The prior variance of an effect: of a straight trend, of a bend, of a step, of one bin, of a blank, of a name.
TREND, BEND, STEP, SPIKE, BLANK, NAME = 0.5, 0.3, 0.05, 0.04, 0.7, 1.4
DETAIL = 0.08  # of the greatest variance among an effect's shapes, below which a shape is one of its details


@dataclass(frozen=True)
class Basis:
    """Shapes of an effect over some cells. Over the rows they are uncorrelated, with mean 0 and variance 1."""

    cells: Ints  # (rows,)
    shapes: Floats  # (cells, shapes)
    variances: Floats  # (shapes,) a priori, of each one's coefficient

    @property
    def is_detail(self) -> Bools:
        """Which shapes are expected to matter little, such as the ups and downs from one bin to the next."""
        return self.variances < DETAIL * self.variances.max(initial=0)

    def sized(self, size: float, of_details: float) -> "Basis":
        """Return the basis with its variances multiplied by `size`, and those of its details by `of_details`."""
        return Basis(self.cells, self.shapes, self.variances * np.where(self.is_detail, of_details, size))

    def crossed(self, other: "Basis") -> "Basis":
        cells = self.cells * np.uint16(len(other.shapes)) + other.cells
        shapes = self.shapes[:, None, :, None] * other.shapes[:, None]  # as np.kron, which is much slower
        variances = np.outer(self.variances, other.variances).ravel()
        return Basis(cells, shapes.reshape(len(self.shapes) * len(other.shapes), len(variances)), variances)

    def on(self, rows: Ints, variances: Floats) -> "Basis":
        """Return the shapes over only these rows, centred and scaled anew, with their coefficients' `variances`."""
        cells, shapes = self.cells[rows], self.shapes
        if len(shapes) > 1:  # or else it is the constant
            shares = np.bincount(cells, minlength=len(shapes)) / len(cells)
            shapes = shapes - shares @ shapes
            squares = shares @ shapes**2 + 1e-9
            shapes, variances = shapes / np.sqrt(squares), variances * squares
        return Basis(cells, shapes, variances)


def fit_bins(cells: Cells, kind: Kind, ids: Ints) -> BinEncoder | PlaceEncoder:
    """Fit a column's encoder. `ids` numbers each row's id, since a name that few ids have is not kept."""
    if not isinstance(cells, Categories):
        values = cells[~np.isnan(cells)]
        covered = [
            each
            for each in CYCLES.get(kind, ())
            if len(values) and np.ptp(values) >= FEWEST_TURNS * DAYS_OF[each]
        ]
        return BinEncoder(
            _edges(values, FINE), tuple(each for each in covered if np.ptp(phase(values, each)))
        )
    names, most = shared_names(cells, ids), most_names(len(cells))
    return PlaceEncoder(tuple(names[:most]), tuple(names[most:]))


def named_axis(place: int, values: Floats, most: int) -> tuple[Axis, Basis]:
    """Cut the input of a `PlaceEncoder` into bins. The rarer names share the last bin."""
    axis = Axis(place, np.arange(min(values.max() + 1, most - 1), dtype=np.float32))
    return axis, _basis(axis.bin_of(values), NAME * np.eye(axis.bins))


def ordered_axis(place: int, values: Floats, most: int, blank: float = -np.inf) -> tuple[Axis, Basis]:
    """Cut an input into bins, of which the first is for blanks. A trend follows the rows' ranks, ties and all."""
    starts = _edges(values[values > blank], most)
    axis = Axis(place, np.r_[blank, np.nextafter(starts, -np.inf)].astype(np.float32))
    counts = np.bincount(bins := axis.bin_of(values), minlength=axis.bins)[1:] + 0.01
    trend, even = ndtri((counts.cumsum() - counts / 2) / counts.sum()), np.linspace(-1, 1, len(counts))
    gap = np.abs(even[:, None] - even)
    prior = BLANK * np.eye(axis.bins)
    prior[1:, 1:] = TREND * np.outer(trend, trend) + BEND * np.exp(-2 * gap**2) + STEP * np.exp(-gap / 0.15)
    prior[1:, 1:] += SPIKE * (gap == 0)
    return axis, _basis(bins, prior)


def made_monotonic(table: Floats, basis: Basis, direction: int) -> Floats:
    """Return the nearest table of an ordered axis that follows the direction. The bin of blanks is left as it is."""
    from scipy.optimize import isotonic_regression  # slow to load, and few columns have a direction

    counts = np.bincount(basis.cells, minlength=len(table))[1:] + 0.01
    return np.r_[table[0], isotonic_regression(table[1:], weights=counts, increasing=direction > 0).x]


def _edges(values: Floats, most: int) -> Floats:
    """Return the least value of each bin but the first. Bins are about equally full, and a common value has its own."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= most:
        return distinct[1:]
    common = counts > len(values) / most
    others = np.where(common, 0, counts).cumsum()
    quantiles = np.linspace(0, others[-1], max(2, most - common.sum()) + 1)[1:-1]
    starts = np.r_[
        np.searchsorted(others, quantiles, "right"), np.flatnonzero(common), np.flatnonzero(common) + 1
    ]
    return distinct[np.unique(starts.clip(1, len(distinct) - 1))]


def _basis(bins: Ints, prior: Floats) -> Basis:
    """Return the principal components of effects with this prior covariance, as the rows are spread over the bins."""
    shares = np.bincount(bins, minlength=len(prior)) / len(bins)
    centring, roots = np.eye(len(prior)) - shares, np.sqrt(shares)[:, None]
    centred = centring @ prior @ centring.T
    variances, vectors = np.linalg.eigh(roots * centred * roots.T)
    real = variances > 1e-6
    return Basis(
        bins.astype(np.uint16), centred @ (roots * vectors[:, real]) / variances[real], variances[real]
    )
