"""Weighted sums of labels, taken by someone who can't read a label: ElGamal with the label in the exponent.

With a secret x and the public key H = xG, a label y is sent as (rG, rH + yG) for a fresh r. Adding such pairs adds
their labels.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from math import isqrt

import numpy as np
from cachetools import LRUCache

from wocbots.cores import on_all_cores
from wocbots.data.arrays import Floats, Ints
from wocbots.errors import InputError
from wocbots.privacy.curve import (
    COMPRESSED_BYTES,
    Point,
    Points,
    add,
    add_runs,
    as_array,
    generator_multiples,
    negated,
    random_scalar,
    read_points,
    times,
    times_generator,
    unpack,
    write_points,
)

CIPHERTEXT_BYTES = 2 * COMPRESSED_BYTES
# The greatest Euclidean length of one row's coefficients over all sums, and so the most that a label moves them.
LONGEST = 128
BLOCK, LABELS_A_PIECE = (
    12_288,
    1024,
)  # rows or cells that a core sums at a time; rows that it encrypts or reads
LABELS_KEPT = 4_000_000  # by a party, once it has read them. Each takes 128 bytes.
ROWS_A_JOINT_CELL = 16  # at least, on average, since ending a run of additions costs as much as ten of them
MANY_CELLS = 400  # from which it pays to add first those that have the same coefficient
GROUPS_TRIED = 8  # for each weighting
SHIFT = 2**64  # added before a sum is looked up, since the library has no point for zero

Totals = tuple[Ints, Points]  # the cells that have rows, and the sum of each one's labels as (cells, 2)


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
        self._secret = random_scalar()
        self._bound = rows * heaviest * LONGEST
        self._stride = 2 * isqrt(self._bound)  # balances the table's cost against that of the usual searches
        self.public = times_generator(self._secret).format()

    def encrypt(self, labels: Ints) -> list[bytes]:
        starts = range(0, len(labels), LABELS_A_PIECE)
        pieces = ((self._secret, labels[start : start + LABELS_A_PIECE].tolist()) for start in starts)
        return _ciphertexts(b"".join(on_all_cores(_encrypted, pieces)))

    def decrypt(self, sums: bytes) -> Ints:
        shift = times_generator(SHIFT)
        try:
            halves = iter(unpack(sums, COMPRESSED_BYTES))
            pairs = zip(halves, halves, strict=True)
            points = [add([masked, times(mask, -self._secret), shift]) for mask, masked in pairs]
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
                above, below = add([above, down]), add([below, up])
            except ValueError:  # it has come to zero, which only a sum near -SHIFT does
                break
        raise InputError("a sum decrypts to a number out of range")

    @cached_property
    def _giant_steps(self) -> tuple[Point, Point]:
        return times_generator(self._stride), times_generator(-self._stride)

    @cached_property
    def _baby_steps(self) -> dict[bytes, int]:
        point, one, steps = times_generator(SHIFT), times_generator(1), {}
        for number in range(self._stride):
            steps[point.format()], point = number, add([point, one])
        return steps


def _encrypted(secret: int, labels: list[int]) -> bytes:
    numbers = []
    for label in labels:
        numbers += [r := random_scalar(), r * secret + label]
    return write_points(generator_multiples(numbers))


def _ciphertexts(packed: bytes) -> list[bytes]:
    return [packed[start : start + CIPHERTEXT_BYTES] for start in range(0, len(packed), CIPHERTEXT_BYTES)]


class LabelAdder:
    """A party's side of one training. It reads each list of labels once, since every stage sums the same."""

    def __init__(self, public: bytes) -> None:
        self._public = public
        self._read: LRUCache[bytes, Points] = LRUCache(LABELS_KEPT, getsizeof=len)

    def __call__(self, labels: bytes, weightings: Sequence[Weighting], expected: Ints) -> list[bytes]:
        """Return the encrypted sums, each less what is `expected` of it.

        Each is blinded afresh, or the key's holder could tell which rows are in it.
        """
        try:
            pairs = self._pairs(labels)
            blocks = ((pairs[rows], [each.cells[rows] for each in weightings]) for rows in _blocks(pairs))
            by_weighting = zip(*on_all_cores(_block_totals, blocks), strict=True)
            totals = [_totals(*map(np.concatenate, zip(*parts, strict=True))) for parts in by_weighting]
            return _ciphertexts(write_points(self._sums(totals, weightings, expected)))
        except ValueError:
            raise InputError("The key or an encrypted label is not made of points on the curve.") from None

    def _sums(self, totals: Sequence[Totals], weightings: Sequence[Weighting], expected: Ints) -> Points:
        """Weigh each weighting's totals, a block of cells at a time, and add up the blocks' parts of each sum."""
        pieces, places, end = [], [], 0
        for (cells, pairs), weighting in zip(totals, weightings, strict=True):
            own = np.arange(end, end := end + weighting.coefficients.shape[1])
            for block in _blocks(cells):
                less = expected[own] if block.start == 0 else np.zeros_like(own)
                pieces.append((self._public, pairs[block], weighting.coefficients[cells[block]], less))
                places.append(own)
        return _totals(np.concatenate(places), np.concatenate(list(on_all_cores(_weighted, pieces))))[1]

    def _pairs(self, labels: bytes) -> Points:
        """Return the two points of each label, as (rows, 2)."""
        if (pairs := self._read.get(name := sha256(labels).digest())) is None:
            size = LABELS_A_PIECE * CIPHERTEXT_BYTES
            pieces = ([labels[start : start + size]] for start in range(0, len(labels), size))
            pairs = np.concatenate(list(on_all_cores(read_points, pieces))).reshape(-1, 2)
            if len(pairs) <= LABELS_KEPT:
                self._read[name] = pairs
        return pairs


def _blocks(rows: Points | Ints) -> Iterator[slice]:
    return (slice(start, start + BLOCK) for start in range(0, len(rows), BLOCK))


def _totals(cells: Ints, pairs: Points) -> Totals:
    filled, counts = np.unique(cells, return_counts=True)
    in_order = pairs.take(cells.argsort(), axis=0)
    return filled, np.stack([add_runs(half, counts) for half in in_order.T], axis=1)


def _block_totals(pairs: Points, cells_of_each: Sequence[Ints]) -> list[Totals]:
    """Return each weighting's totals. Rows that share their cells in several weightings are added once for all."""
    totals: dict[int, Totals] = {}
    for joint, places in _groups(cells_of_each):
        rows, sums = np.arange(len(pairs)), pairs
        if len(places) > 1:
            rows, sums = np.unique(joint, return_index=True)[1], _totals(joint, pairs)[1]
        totals |= {place: _totals(cells_of_each[place][rows], sums) for place in places}
    return [totals[place] for place in range(len(totals))]


def _groups(cells_of_each: Sequence[Ints]) -> list[tuple[Ints, list[int]]]:
    """Return groups of weightings that together fill few cells: each row's joint cell, and the weightings' places."""
    groups: list[tuple[Ints, list[int]]] = []
    for place, cells in enumerate(cells_of_each):
        for joint, places in groups[-GROUPS_TRIED:]:
            finer = joint * (int(cells.max()) + 1) + cells
            is_filled = np.bincount(finer) > 0
            if ROWS_A_JOINT_CELL * np.count_nonzero(is_filled) <= len(cells):
                joint[:] = is_filled.cumsum()[finer] - 1
                places.append(place)
                break
        else:
            groups.append((cells.astype(np.int64), [place]))
    return groups


def _weighted(public: bytes, pairs: Points, coefficients: Ints, expected: Ints) -> Points:
    """Return the blinded sums (sums, 2) of some cells' totals, each less what is `expected` of it."""
    key, sums = Point(public), []
    for column, less in zip(coefficients.T, expected.tolist(), strict=True):
        r = random_scalar()
        masked = add([times(key, r), times_generator(-less)]) if less else times(key, r)
        terms = np.vstack([as_array([times_generator(r), masked]), _terms(pairs, column)])
        sums.append([add_runs(half, np.array([len(terms)])) for half in terms.T])
    return np.array(sums).reshape(-1, 2)


def _terms(pairs: Points, factors: Ints) -> Points:
    """Return a few hundred pairs that add up to the weighted sum of these. Adding is much quicker than multiplying.

    The pairs whose factors have a binary digit in common are added once, and that total is repeated.
    """
    used = np.flatnonzero(factors)
    factors, pairs = factors[used].astype(np.int64), pairs[used]
    if len(used) > MANY_CELLS:
        factors, pairs = _totals(factors, pairs)
    pairs[factors < 0] = negated(pairs[factors < 0])
    digits = np.arange(int(abs(factors).max(initial=0)).bit_length())
    digit_of, places = np.nonzero((abs(factors) >> digits[:, None]) & 1)
    powers, totals = _totals(digit_of, pairs[places])
    return totals.repeat(2**powers, axis=0)
