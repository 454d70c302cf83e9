"""A faster `np.interp`. On unsorted values, numpy spends most of its time on the branches of a binary search."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wocbots.data.arrays import Floats, Ints

FEWEST_VALUES = 1000  # for fewer, one call of `np.interp` is quicker than the dozen that are made here
LARGEST_KNOT = 1e38  # so that the distance between two knots fits a float32
BUCKETS = 2**16


@dataclass(frozen=True)
class Interpolator:
    """Straight lines between sorted knots, and level beyond them.

    A value's bucket is its distance from the middle knot, cut to the top 16 bits of a float32. Whatever the
    scale or the tails, few knots share a bucket, so a table by bucket leaves a step or two of the search.
    """

    knots: Floats
    heights: Floats

    def __call__(self, values: Floats) -> Floats:
        """Return the height at each value. The result for a NaN is undefined."""
        if len(values) < FEWEST_VALUES or self._slopes is None:
            return np.interp(values, self.knots, self.heights)
        values = values.clip(self.knots[0], self.knots[-1])
        places = self._search(values)
        values -= self.knots.take(places)
        values *= self._slopes.take(places)
        values += self.heights.take(places)
        return values

    def _search(self, values: Floats) -> Ints:
        """Return the place of the last knot that is no greater than each value."""
        starts, steps = self._table
        places = starts.take(self._buckets(values)).astype(np.intp)
        beyond = np.append(self.knots, np.inf)
        for step in steps:
            places += (values >= beyond[step:].take(places, mode="clip")) * step
        return places

    def _buckets(self, values: Floats) -> Ints:
        return (values - self.knots[len(self.knots) // 2]).astype(np.float32).view(np.uint32) >> 16

    @cached_property
    def _table(self) -> tuple[Ints, Ints]:
        """The last knot below each bucket, and the steps of a binary search that can cross the fullest bucket."""
        distances = (np.arange(BUCKETS, dtype=np.uint32) << 16).view(np.float32)
        of_knots = distances[self._buckets(self.knots)]
        fullest = int(np.unique(of_knots, return_counts=True)[1].max())
        small = np.min_scalar_type(len(self.knots))
        starts = np.searchsorted(of_knots[1:], distances)
        return starts.astype(small), 2 ** np.arange(fullest.bit_length(), dtype=small)[::-1]

    @cached_property
    def _slopes(self) -> Floats | None:
        """The slope from each knot to the next, or None if the knots are too large or close for this arithmetic."""
        with np.errstate(all="ignore"):
            slopes = np.append(np.diff(self.heights) / np.diff(self.knots), 0)
        return slopes if np.isfinite(slopes).all() and np.abs(self.knots).max() < LARGEST_KNOT else None
