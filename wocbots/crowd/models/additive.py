"""The model of an agent that never saw a label: small tables of scores, which are looked up and added."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wocbots.data.arrays import Bools, Floats, Ints

FEW = 256  # rows, up to which all tables are looked up at once; more are quicker table by table
NARROW = 128  # bins, up to which comparing a value with every edge is quicker than searching


@dataclass(frozen=True)
class Axis:
    """One of the model's inputs, cut into bins. A value is in the bin that counts the edges below it."""

    input: int
    edges: Floats

    @property
    def bins(self) -> int:
        return len(self.edges) + 1

    def bin_of(self, values: Floats) -> Ints:
        if self.bins > NARROW:
            return np.searchsorted(self.edges, values)
        return _count(values > self.edges[:, None])


@dataclass(frozen=True)
class Effects:
    """A table for each pair of axes. An axis with one bin makes a table of the other alone."""

    width: int  # how many inputs it reads
    axes: tuple[Axis, ...]
    pairs: Ints  # (tables, 2) places in `axes`
    values: Floats  # (..., cells) for each output: every table's cells, row by row and end to end

    def log_odds(self, inputs: Floats) -> Floats:
        """Return the scores (..., rows) for inputs (rows, inputs). It is quickest if each input is contiguous."""
        if len(inputs) <= FEW:  # `sum` would add one row's tables in another order than many rows'
            return self._looked_up(inputs.T).cumsum(axis=-2)[..., -1, :]
        bins = [axis.bin_of(inputs[:, axis.input]) for axis in self.axes]
        (*_, strides, starts) = self._layout
        total = np.zeros((*self.values.shape[:-1], len(inputs)), np.float32)
        for (one, other), (stride,), (start,) in zip(self.pairs, strides, starts, strict=True):
            total += self.values[..., start:].take(bins[one] * stride + bins[other], axis=-1)
        return total

    def _looked_up(self, inputs: Floats) -> Floats:
        """Return each table's value for each row (..., tables, rows)."""
        read, edges, strides, starts = self._layout
        bins = _count(inputs.take(read, axis=0) > edges).astype(np.uint16)
        for place, axis in self._wide.items():
            bins[place] = axis.bin_of(inputs[axis.input])
        both = bins.take(self.pairs, axis=0)
        return self.values.take(both[:, 0] * strides + both[:, 1] + starts, axis=-1)

    @cached_property
    def _wide(self) -> dict[int, Axis]:
        return {place: axis for place, axis in enumerate(self.axes) if axis.bins > NARROW}

    @cached_property
    def _layout(self) -> tuple[Ints, Floats, Ints, Ints]:
        """Lay all axes and tables side by side, so that a row costs a few calls however many there are."""
        bins = np.array([axis.bins for axis in self.axes])
        edges = np.full((bins[bins <= NARROW].max(initial=1) - 1, len(bins), 1), np.inf, np.float32)
        for place, axis in enumerate(self.axes):
            if axis.bins <= NARROW:
                edges[: len(axis.edges), place, 0] = axis.edges
        sizes = bins[self.pairs].prod(axis=1, keepdims=True)
        strides = bins[self.pairs[:, 1:]].astype(np.uint16)
        return np.array([axis.input for axis in self.axes]), edges, strides, sizes.cumsum(axis=0) - sizes


def _count(flags: Bools) -> Ints:
    """Return how many are true along the first axis, which must be under 256. Bytes are summed with no conversion."""
    counts: Ints = np.add.reduce(flags.view(np.uint8), 0, np.uint8)
    return counts
