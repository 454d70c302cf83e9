"""A column's cells as a network's inputs: float32, laid out (inputs, rows)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wocbots.tables.arrays import Floats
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
    """One input for each name in `common`, where "" stands for a blank, and one more for a `target_encoding`."""

    common: tuple[str, ...]
    rare: tuple[str, ...]
    target_encoding: Floats | None = None  # how far each name, common then rare, moves the log-odds

    def encode(self, cells: Cells) -> Floats:
        assert isinstance(cells, Categories)
        places = np.array([self._places.get(name, -1) for name in (*cells.names, "")])
        own_input = np.where(places < len(self.common), places, -1).astype(np.int8)
        flags = own_input[cells.codes] == np.arange(max(len(self.common), 1), dtype=np.int8)[:, None]
        if self.target_encoding is None:
            return flags.astype(np.float32)
        encoded = np.where(places < 0, 0, self.target_encoding[places])
        return np.vstack([flags, encoded[cells.codes]], dtype=np.float32)

    def unseen(self, cells: Categories) -> int:
        """How many cells hold a name that training never met."""
        strangers = [name not in self._places for name in cells.names]
        return int(np.array([*strangers, False])[cells.codes].sum()) if any(strangers) else 0

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate((*self.common, *self.rare))}


Encoder = RankEncoder | NumberEncoder | CategoryEncoder
