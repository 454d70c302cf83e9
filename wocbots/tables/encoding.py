"""A column's cells as a network's inputs: float32, laid out (inputs, rows)."""

from dataclasses import dataclass

import numpy as np

from wocbots.arrays import Floats
from wocbots.tables.cells import Categories, Cells

Z_LIMIT = 4  # so that a wild value can't take a network far from what it was trained on


@dataclass(frozen=True)
class RankEncoder:
    """A number as its rank among the training values, on the scale of a normal distribution. A blank is 0."""

    knots: Floats
    ranks: Floats

    def encode(self, cells: Cells) -> Floats:
        assert not isinstance(cells, Categories)
        return np.where(np.isnan(cells), 0, np.interp(cells, self.knots, self.ranks)).astype(np.float32)[None]


@dataclass(frozen=True)
class NumberEncoder:
    """A number as its rank, its z-score and its bin between `edges`. A blank sets a flag and nothing else."""

    rank: RankEncoder
    mean: float
    deviation: float
    edges: Floats
    flags_blanks: bool  # only if training saw some; otherwise the flag's weights would be noise

    def encode(self, cells: Cells) -> Floats:
        assert not isinstance(cells, Categories)
        blank, bins = np.isnan(cells), len(self.edges) + 1 if len(self.edges) else 0
        inputs = np.empty((2 + bins + self.flags_blanks, len(cells)), np.float32)
        inputs[0] = np.interp(cells, self.rank.knots, self.rank.ranks)
        inputs[1] = ((cells - self.mean) / self.deviation).clip(-Z_LIMIT, Z_LIMIT)
        if bins:
            inputs[2], inputs[3 : 2 + bins] = 1, cells > self.edges[:, None]
            inputs[2 : 1 + bins] -= inputs[3 : 2 + bins]
        inputs[2 + bins :] = 0
        if blank.any():
            inputs[: 2 + bins, blank], inputs[2 + bins :, blank] = 0, 1
        return inputs


@dataclass(frozen=True)
class CategoryEncoder:
    """One input for each name in `common`, where "" stands for a blank. Any other name sets none."""

    common: tuple[str, ...]
    rare: tuple[str, ...]

    def encode(self, cells: Cells) -> Floats:
        assert isinstance(cells, Categories)
        places = {name: place for place, name in enumerate(self.common)}
        place_of_code = np.array([places.get(name, -1) for name in (*cells.names, "")], np.int8)
        inputs = np.arange(max(len(places), 1), dtype=np.int8)[:, None]
        return (place_of_code[cells.codes] == inputs).astype(np.float32)

    def unseen(self, cells: Categories) -> int:
        """How many cells hold a name that training never met."""
        known = {*self.common, *self.rare}
        strangers = [name not in known for name in cells.names]
        return int(np.array([*strangers, False])[cells.codes].sum()) if any(strangers) else 0


Encoder = RankEncoder | NumberEncoder | CategoryEncoder
