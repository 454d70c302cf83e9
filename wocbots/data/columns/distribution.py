"""A few values that stand for a column's training cells. A column's effect is drawn and averaged over them."""

from dataclasses import dataclass

import numpy as np

from wocbots.data.arrays import Floats
from wocbots.data.cells import Categories, Cells
from wocbots.data.columns.encoding import BinEncoder, CategoryEncoder, Encoder, NumberEncoder, TimeEncoder

MOST_ROWS = 10_000
MOST_VALUES = 40
MOST_NAMES = 20  # that each stand for themselves alone. Any later one stands for the names about as common.
UNKNOWN = -1  # the place of a name that the encoder doesn't have


@dataclass(frozen=True)
class Distribution:
    # Rising, with NaN last for a blank. A category's are places among its encoder's names, so no name is kept here.
    values: Floats
    shares: Floats  # of the rows, that are nearest to each value


def distribution_of(cells: Cells, encoder: Encoder, weights: Floats | None = None) -> Distribution:
    rows = np.random.default_rng(0).choice(len(cells), min(len(cells), MOST_ROWS), replace=False)
    if isinstance(cells, Categories):
        assert isinstance(encoder, CategoryEncoder)
        places = {name: place for place, name in enumerate((*encoder.common, *encoder.rare))}
        numbers = np.array([*(places.get(name, UNKNOWN) for name in cells.names), np.nan])[cells.codes[rows]]
        numbers[numbers >= MOST_NAMES] = _rounded(numbers[numbers >= MOST_NAMES])
    else:
        numbers = _rounded(cells[rows])
    values, nearest = np.unique(numbers, return_inverse=True)
    totals = np.bincount(nearest, None if weights is None else weights[rows])
    return Distribution(values, totals / (totals.sum() or 1))


def distribution_known_to(encoder: Encoder) -> Distribution:
    """Return the values that an encoder tells apart, as if all were equally common."""
    if isinstance(encoder, CategoryEncoder):
        values = np.array([place for place, name in enumerate(encoder.common) if name] or [UNKNOWN], float)
    elif isinstance(encoder, BinEncoder):
        values = np.r_[encoder.edges[0] - 1 if len(encoder.edges) else 0, encoder.edges]
    else:
        number = encoder.number if isinstance(encoder, TimeEncoder) else encoder
        values = (number.rank if isinstance(number, NumberEncoder) else number).knots
    kept, counts = np.unique(_rounded(values), return_counts=True)
    return Distribution(kept, counts / len(values))


def names_of(distribution: Distribution, encoder: CategoryEncoder) -> list[str]:
    """Return the name at each of a category's values, or "" where there is none."""
    names = dict(enumerate((*encoder.common, *encoder.rare)))
    return [
        names.get(place, "") for place in np.nan_to_num(distribution.values, nan=UNKNOWN).astype(int).tolist()
    ]


def _rounded(numbers: Floats) -> Floats:
    """Move each number to the nearest of a few. Half of those follow the distinct numbers, to cover a sparse tail."""
    distinct = np.unique(filled := numbers[~np.isnan(numbers)])
    if len(distinct) <= MOST_VALUES:
        return numbers
    levels = np.linspace(0.01, 0.99, MOST_VALUES // 2)
    kept = np.unique([np.quantile(each, levels, method="nearest") for each in (filled, distinct)])
    return np.where(np.isnan(numbers), np.nan, kept[np.searchsorted(kept[:-1] / 2 + kept[1:] / 2, numbers)])
