"""Weighted sums of labels, taken by someone who can't read a label: ElGamal with the label in the exponent.

With a secret x and the public key H = xG, a label y is sent as (rG, rH + yG) for a fresh r. Adding such pairs adds
their labels. The curve is secp256k1, and libsecp256k1 does all of its arithmetic.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isqrt

import numpy as np
from coincurve import PublicKey as Point
from coincurve.utils import GROUP_ORDER_INT as ORDER
from coincurve.utils import get_valid_secret

from wocbots.data.arrays import Floats, Ints
from wocbots.errors import InputError

POINT_BYTES = 33
CIPHERTEXT_BYTES = 2 * POINT_BYTES
# The greatest Euclidean length of one row's coefficients over all sums, and so the most that a label moves them.
LONGEST = 128
BLOCK = 2**15  # rows whose points are unpacked at a time
SHIFT = 2**64  # added before a sum is looked up, since the library has no point for zero


@dataclass(frozen=True)
class Weighting:
    """Some sums, in which a row's coefficients depend on the cell that it is in."""

    cells: Ints  # (rows,)
    coefficients: Ints | Floats  # (cells, sums); only whole numbers can be summed under encryption


def plain_sums(weightings: Sequence[Weighting], labels: Ints | Floats) -> Floats:
    """Return the sums in the clear. The labels may be any numbers, and several outputs' give (outputs, sums)."""
    if labels.ndim > 1:
        return np.array([plain_sums(weightings, each) for each in labels])
    counts = (np.bincount(each.cells, labels, len(each.coefficients)) for each in weightings)
    return np.concatenate([count @ each.coefficients for count, each in zip(counts, weightings, strict=True)])


def longest_row(weightings: Sequence[Weighting]) -> float:
    return float(_lengths(weightings).max())


def without_long_rows(weightings: Sequence[Weighting]) -> list[Weighting]:
    """Return the same sums, but for any row whose coefficients are longer than LONGEST."""
    if not (too_long := _lengths(weightings) > LONGEST).any():
        return list(weightings)
    return [
        Weighting(
            np.where(too_long, len(each.coefficients), each.cells),
            np.pad(each.coefficients.astype(np.int64), ((0, 1), (0, 0))),
        )
        for each in weightings
    ]


def _lengths(weightings: Sequence[Weighting]) -> Floats:
    return np.sqrt(sum(np.square(each.coefficients).sum(axis=1)[each.cells] for each in weightings))


class LabelKey:
    """A key for one training, whose sums are over at most `rows` rows. It is never stored.

    A label is multiplied by its row's weight before it is encrypted, and no product is above `heaviest`.
    """

    def __init__(self, rows: int, heaviest: int = 1) -> None:
        self._secret = _random_scalar()
        self._bound = rows * heaviest * LONGEST
        self._stride = 2 * isqrt(self._bound)  # balances the table's cost against that of the usual searches
        self.public = _times_generator(self._secret).format()

    def encrypt(self, labels: Ints) -> list[bytes]:
        def encrypted(label: int) -> bytes:
            r = _random_scalar()
            return _times_generator(r).format() + _times_generator(r * self._secret + label).format()

        return [encrypted(label) for label in labels.tolist()]

    def decrypt(self, sums: bytes) -> Ints:
        negated, shift = _scalar(-self._secret), _times_generator(SHIFT)
        try:
            points = [_add([masked, mask.multiply(negated), shift]) for mask, masked in _pairs(sums)]
        except ValueError:
            raise InputError("a sum is not a pair of points on the curve") from None
        return np.array([self._logarithm(point) for point in points], np.int64)

    def _logarithm(self, point: Point) -> int:
        """Return the sum that a point stands for, by baby steps and giant steps outward from zero, where most are."""
        (up, down), above, below = self._giant_steps, point, point
        for start in range(0, self._bound + self._stride, self._stride):
            for walked, passed in ((above, start), (below, -start)):
                rest = self._baby_steps.get(walked.format())
                if rest is not None and abs(passed + rest) <= self._bound:
                    return passed + rest
            try:
                above, below = _add([above, down]), _add([below, up])
            except ValueError:  # it has come to zero, which only a sum near -SHIFT does
                break
        raise InputError("a sum decrypts to a number out of range")

    @cached_property
    def _giant_steps(self) -> tuple[Point, Point]:
        return _times_generator(self._stride), _times_generator(-self._stride)

    @cached_property
    def _baby_steps(self) -> dict[bytes, int]:
        point, one, steps = _times_generator(SHIFT), _times_generator(1), {}
        for number in range(self._stride):
            steps[point.format()], point = number, _add([point, one])
        return steps


def encrypted_sums(
    public: bytes, labels: bytes, weightings: Sequence[Weighting], expected: Ints
) -> list[bytes]:
    """Return the encrypted sums, each less what is `expected` of it.

    Each is blinded afresh, or the key's holder could tell which rows are in it.
    """
    try:
        key = Point(public)
        totals = _cell_totals(labels, weightings)
    except ValueError:
        raise InputError("The key or an encrypted label is not made of points on the curve.") from None
    sums = (
        (cells, column)
        for cells, each in zip(totals, weightings, strict=True)
        for column in each.coefficients.T
    )
    return [
        _weighted(key, cells, column.tolist(), less)
        for (cells, column), less in zip(sums, expected.tolist(), strict=True)
    ]


Pair = tuple[Point, Point]


def _cell_totals(labels: bytes, weightings: Sequence[Weighting]) -> list[dict[int, Pair]]:
    """Return, for each weighting, the sum of the labels in each cell that has rows."""
    totals: list[dict[int, Pair]] = [{} for _ in weightings]
    for start in range(0, len(labels) // CIPHERTEXT_BYTES, BLOCK):
        pairs = np.array(list(_pairs(labels[start * CIPHERTEXT_BYTES : (start + BLOCK) * CIPHERTEXT_BYTES])))
        for total, each in zip(totals, weightings, strict=True):
            cells = each.cells[start : start + BLOCK]
            order = np.argsort(cells, kind="stable")
            for rows in np.split(order, np.flatnonzero(np.diff(cells[order])) + 1):
                cell = int(cells[rows[0]])
                before = total.get(cell, ())
                masks, masked = pairs[rows].T.tolist()
                total[cell] = _add([*masks, *before[:1]]), _add([*masked, *before[1:]])
    return totals


def _weighted(key: Point, totals: dict[int, Pair], coefficients: list[int], less: int) -> bytes:
    """Return one blinded sum. Coefficients are small, so repeating a point is quicker than multiplying it."""
    r, halves = get_valid_secret(), []
    starts = [Point.from_valid_secret(r)], [key.multiply(r), *([_times_generator(-less)] if less else [])]
    for half, added in enumerate(starts):
        taken: list[Point] = []
        for cell, pair in totals.items():
            (added if coefficients[cell] > 0 else taken).extend([pair[half]] * abs(coefficients[cell]))
        halves.append(_add([*added, _add(taken).multiply(_scalar(-1))] if taken else added).format())
    return b"".join(halves)


def _pairs(packed: bytes) -> Iterator[Pair]:
    points = (Point(packed[start : start + POINT_BYTES]) for start in range(0, len(packed), POINT_BYTES))
    return zip(points, points, strict=True)


def _add(points: list[Point]) -> Point:
    return Point.combine_keys(points)


def _random_scalar() -> int:
    return int.from_bytes(get_valid_secret())


def _scalar(number: int) -> bytes:
    return (number % ORDER).to_bytes(32)


def _times_generator(number: int) -> Point:
    return Point.from_valid_secret(_scalar(number))
