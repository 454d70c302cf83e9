"""The group in which labels are summed: secp256k1. libsecp256k1 does all of its arithmetic.

Every function raises ValueError for bytes that are no point, and for a sum of zero, for which the library has no point.
Some call the library through coincurve's private binding, since coincurve wraps neither them nor arrays of points.
"""

import numpy as np
from coincurve import PublicKey
from coincurve._libsecp256k1 import ffi, lib  # type: ignore[import-not-found]
from coincurve.context import GLOBAL_CONTEXT
from coincurve.utils import GROUP_ORDER_INT, get_valid_secret
from numpy.typing import NDArray

from wocbots.data.arrays import Ints

Point = PublicKey
Points = NDArray[np.void]  # in the library's own form, which may be copied and is never sent or stored

COMPRESSED_BYTES = 33
_POINT = np.dtype(f"V{ffi.sizeof('secp256k1_pubkey')}")


def random_scalar() -> int:
    return int.from_bytes(get_valid_secret())


def unpack(packed: bytes, size: int) -> list[Point]:
    return [Point(packed[start : start + size]) for start in range(0, len(packed), size)]


def add(points: list[Point]) -> Point:
    if not points:  # on which the library would end the process
        raise ValueError("There are no points to add.")
    return Point.combine_keys(points)


def times_generator(number: int) -> Point:
    return Point.from_valid_secret(_scalar(number))


def times(point: Point, number: int) -> Point:
    """Multiply in a time that depends on the number, which must therefore not be a lasting secret."""
    return point.multiply(_scalar(number))


def read_points(packed: bytes) -> Points:
    """Return compressed points as an array, which is much quicker to sort and add than a list."""
    points = np.zeros(-(-len(packed) // COMPRESSED_BYTES), _POINT)
    first = ffi.from_buffer("secp256k1_pubkey[]", points)
    for place in range(len(points)):
        one = packed[place * COMPRESSED_BYTES : (place + 1) * COMPRESSED_BYTES]
        if not lib.secp256k1_ec_pubkey_parse(GLOBAL_CONTEXT.ctx, first + place, one, len(one)):
            raise ValueError("These bytes are no point.")
    return points


def add_runs(points: Points, lengths: Ints) -> Points:
    """Cut the points into runs of these lengths, and return the sum of each run."""
    if points.dtype != _POINT or points.shape != (lengths.sum(),) or (lengths < 1).any():
        raise ValueError("Every point must be in one run, and no run may be empty.")
    points, sums = np.ascontiguousarray(points), np.zeros(len(lengths), _POINT)
    addresses = points.ctypes.data + _POINT.itemsize * np.arange(len(points), dtype=np.uintp)
    run, first = (
        ffi.from_buffer("secp256k1_pubkey *[]", addresses),
        ffi.from_buffer("secp256k1_pubkey[]", sums),
    )
    for place, length in enumerate(lengths.tolist()):
        if not lib.secp256k1_ec_pubkey_combine(GLOBAL_CONTEXT.ctx, first + place, run, length):
            raise ValueError("The sum is zero.")
        run += length
    return sums


def add_array(points: Points) -> Point:
    total = ffi.new("secp256k1_pubkey *")
    ffi.memmove(total, add_runs(points, np.array([len(points)])).tobytes(), _POINT.itemsize)
    return Point(total)


def _scalar(number: int) -> bytes:
    return (number % GROUP_ORDER_INT).to_bytes(32)
