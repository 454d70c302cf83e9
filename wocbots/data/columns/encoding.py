"""A column's cells as a network's inputs: float32, laid out (inputs, rows)."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wocbots.data.arrays import Bools, Floats
from wocbots.data.cells import Categories, Cells
from wocbots.data.columns.days import Cycle, phase
from wocbots.data.columns.interpolation import Interpolator

Z_LIMIT = 4  # so that a wild value can't take a network far from what it was trained on
RANK_TO_SHARE = 0.85  # (1 + tanh(0.85 * rank)) / 2 is within 0.01 of the share of values below that rank
BINS_OF: dict[Cycle, int] = {"day": 24, "week": 7, "month": 31, "year": 24}


class BaseEncoder(ABC):
    @property
    @abstractmethod
    def width(self) -> int:
        """How many inputs a cell becomes."""

    @abstractmethod
    def encode_into(self, inputs: Floats, cells: Cells) -> None:
        """Overwrite all of `inputs` (width, rows)."""

    def encode(self, cells: Cells) -> Floats:
        inputs = np.empty((self.width, len(cells)), np.float32)
        self.encode_into(inputs, cells)
        return inputs


@dataclass(frozen=True)
class RankEncoder(BaseEncoder):
    """A number as its rank among the training values, on the scale of a normal distribution. A blank is 0."""

    knots: Floats
    ranks: Floats
    width = 1

    def encode_into(self, inputs: Floats, cells: Cells) -> None:
        assert not isinstance(cells, Categories)
        inputs[0] = np.where(np.isnan(cells), 0, self.interpolate(cells))

    @cached_property
    def interpolate(self) -> Interpolator:
        return Interpolator(self.knots, self.ranks)


@dataclass(frozen=True)
class NumberEncoder(BaseEncoder):
    """A number as its rank, its z-score, some cosine waves and its bin. A blank sets a flag and nothing else.

    The waves let an effect bend smoothly, and the bins let it jump. From the lowest rank to the highest, the first
    wave makes one turn, and each later one makes half a turn more.
    """

    rank: RankEncoder
    mean: float
    deviation: float
    waves: int
    edges: Floats
    flags_blanks: bool  # only if training saw some; otherwise the flag's weights would be noise

    @cached_property
    def width(self) -> int:
        return 2 + self.waves + (len(self.edges) + 1 if len(self.edges) else 0) + self.flags_blanks

    def encode_into(self, inputs: Floats, cells: Cells) -> None:
        assert not isinstance(cells, Categories)
        blank = np.isnan(cells)
        inputs[0] = self.rank.interpolate(cells)
        with np.errstate(over="ignore"):  # an infinite z-score is clipped like any other
            inputs[1] = ((cells - self.mean) / self.deviation).clip(-Z_LIMIT, Z_LIMIT)
        smooth = 2 + self.waves
        if self.waves:
            np.cos(self._angles * (1 + np.tanh(RANK_TO_SHARE * inputs[0])), out=inputs[2:smooth])
        if np.count_nonzero(blank):
            inputs[:smooth, np.flatnonzero(blank)] = 0
        if len(self.edges):
            within = cells <= self._bounds
            inputs[smooth : smooth + len(within) - 1] = within[1:] > within[:-1]
        if self.flags_blanks:
            inputs[-1] = blank

    @cached_property
    def _angles(self) -> Floats:
        """A column of each wave's angle at the middle rank."""
        return np.pi / 2 * np.arange(2, 2 + self.waves, dtype=np.float32)[:, None]

    @cached_property
    def _bounds(self) -> Floats:
        """A column of the bins' upper bounds, after one that no number is within."""
        return np.concatenate([[np.nan], self.edges, [np.inf]])[:, None]


@dataclass(frozen=True)
class RisingEncoder(NumberEncoder):
    """A number with no input that falls as it grows. It has no waves, and also sets the bins below its own."""

    def encode_into(self, inputs: Floats, cells: Cells) -> None:
        super().encode_into(inputs, cells)
        bins = inputs[2 : self.width - self.flags_blanks][::-1]
        bins[:] = bins.cumsum(axis=0)


@dataclass(frozen=True)
class CategoryEncoder(BaseEncoder):
    """One input for each name in `common`, where "" stands for a blank, and one more for a `target_encoding`."""

    common: tuple[str, ...]
    rare: tuple[str, ...]
    # How far each name, common then rare, moves the score. With several outputs it has a row and an input for each.
    target_encoding: Floats | None = None

    @property
    def width(self) -> int:
        encoded = 0 if self.target_encoding is None else len(np.atleast_2d(self.target_encoding))
        return max(len(self.common), 1) + encoded

    def encode_into(self, inputs: Floats, cells: Cells) -> None:
        assert isinstance(cells, Categories)
        names, codes = cells.spelled()
        places = np.array([self._places.get(name, -1) for name in names], np.intp)
        own_input = np.where(places < len(self.common), places, -1).astype(np.int8)
        inputs[:] = own_input.take(codes) == np.arange(len(inputs), dtype=np.int8)[:, None]
        if self.target_encoding is not None:
            by_name = np.where(places < 0, 0, self.target_encoding[..., places])
            inputs[max(len(self.common), 1) :] = by_name.take(codes, axis=-1)

    def unseen(self, cells: Categories) -> Bools | None:
        """Return which cells hold a name that training never saw, or None if no cell does."""
        names, codes = cells.spelled()
        strangers = [bool(name) and name not in self._places for name in names]
        return rows if any(strangers) and (rows := np.array(strangers)[codes]).any() else None

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate((*self.common, *self.rare))}


@dataclass(frozen=True)
class CycleEncoder(BaseEncoder):
    """A moment's phase in one cycle, as a point on a circle and as its bin between `edges`. A blank is 0."""

    cycle: Cycle
    edges: Floats

    @property
    def width(self) -> int:
        return 2 + len(self.edges) + 1

    def encode_into(self, inputs: Floats, cells: Cells) -> None:
        assert not isinstance(cells, Categories)
        turns = phase(cells, self.cycle)
        inputs[0], inputs[1] = np.sin(2 * np.pi * turns), np.cos(2 * np.pi * turns)
        inputs[2:] = np.searchsorted(self.edges, turns) == np.arange(len(self.edges) + 1)[:, None]
        inputs[:, np.isnan(cells)] = 0


@dataclass(frozen=True)
class TimeEncoder(BaseEncoder):
    """A date or a time as a number, and as its phase in each cycle that the labels follow."""

    number: NumberEncoder
    cycles: tuple[CycleEncoder, ...]

    @cached_property
    def width(self) -> int:
        return self.number.width + sum(each.width for each in self.cycles)

    def encode_into(self, inputs: Floats, cells: Cells) -> None:
        for encoder in (self.number, *self.cycles):
            encoder.encode_into(inputs[: encoder.width], cells)
            inputs = inputs[encoder.width :]


@dataclass(frozen=True)
class BinEncoder(BaseEncoder):
    """A number as the count of `edges` that it has reached, and its bin in each of the `cycles`. A blank is -1."""

    edges: Floats
    cycles: tuple[Cycle, ...] = ()

    @property
    def width(self) -> int:
        return 1 + len(self.cycles)

    def encode_into(self, inputs: Floats, cells: Cells) -> None:
        assert not isinstance(cells, Categories)
        inputs[0] = self.edges.searchsorted(cells, "right")
        for place, cycle in enumerate(self.cycles, 1):
            inputs[place] = np.floor(phase(cells, cycle) * BINS_OF[cycle] + 1e-6)
        np.copyto(inputs, -1, where=np.isnan(cells))


@dataclass(frozen=True)
class PlaceEncoder(CategoryEncoder):
    """A name as its place in `common`. Any other name comes after those."""

    width = 1

    def encode_into(self, inputs: Floats, cells: Cells) -> None:
        assert isinstance(cells, Categories)
        other, (names, codes) = len(self.common), cells.spelled()
        places = [min(self._places.get(name, other), other) for name in names]
        inputs[0] = np.array(places, np.float32).take(codes)


Encoder = (
    RankEncoder | NumberEncoder | RisingEncoder | CategoryEncoder | TimeEncoder | BinEncoder | PlaceEncoder
)
