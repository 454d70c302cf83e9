"""A column's cells as a network's inputs. Every input is 0 for a typical or unknown cell."""

from dataclasses import dataclass

import numpy as np

from wocbots.arrays import Floats
from wocbots.tables.cells import Categories, Cells

Z_LIMIT = 4  # so that a wild value can't take a network far from what it was trained on


@dataclass(frozen=True)
class RankEncoder:
    """A number as its rank among the training values: from -2 to 2 or, under paper rules, as a normal score."""

    knots: Floats
    ranks: Floats

    def encode(self, cells: Cells) -> Floats:
        assert not isinstance(cells, Categories)
        return np.nan_to_num(np.interp(cells, self.knots, self.ranks))[:, None]


@dataclass(frozen=True)
class NumberEncoder:
    """A number as its rank, its z-score and its bin between `edges`; a blank has a bin of its own."""

    rank: RankEncoder
    mean: float
    deviation: float
    edges: Floats

    def encode(self, cells: Cells) -> Floats:
        assert not isinstance(cells, Categories)
        inputs = np.zeros((len(cells), len(self.edges) + 4))
        inputs[:, :1] = self.rank.encode(cells)
        inputs[:, 1] = np.nan_to_num(np.clip((cells - self.mean) / self.deviation, -Z_LIMIT, Z_LIMIT))
        bins = np.where(np.isnan(cells), len(self.edges) + 1, np.searchsorted(self.edges, cells))
        inputs[np.arange(len(cells)), 2 + bins] = 1
        return inputs


@dataclass(frozen=True)
class CategoryEncoder:
    """One input for each name in `common`, and one for a blank. Any other name sets none."""

    common: tuple[str, ...]
    rare: tuple[str, ...]

    def encode(self, cells: Cells) -> Floats:
        assert isinstance(cells, Categories)
        blank, other = len(self.common), len(self.common) + 1
        places = {name: place for place, name in enumerate(self.common)}
        place_of_code = np.array([*(places.get(name, other) for name in cells.names), blank])
        return np.eye(other + 1, other)[place_of_code[cells.codes]]

    def unseen(self, cells: Categories) -> int:
        """How many cells hold a name that training never met."""
        known = {*self.common, *self.rare}
        return int(np.array([*(name not in known for name in cells.names), False])[cells.codes].sum())


Encoder = RankEncoder | NumberEncoder | CategoryEncoder
