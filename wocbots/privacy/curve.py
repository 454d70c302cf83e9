"""The group in which labels are summed: secp256k1. libsecp256k1 does all of its arithmetic.

Every function raises ValueError for bytes that are no point, and for a sum of zero, for which the library has no point.
Some call the library through coincurve's private binding, since coincurve wraps neither them nor arrays of points.
"""

from typing import Any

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
_CONTEXT = GLOBAL_CONTEXT.ctx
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
    first = _pointer(points)
    for place in range(len(points)):
        one = packed[place * COMPRESSED_BYTES : (place + 1) * COMPRESSED_BYTES]
        if not lib.secp256k1_ec_pubkey_parse(_CONTEXT, first + place, one, len(one)):
            raise ValueError("These bytes are no point.")
    return points


def write_points(points: Points) -> bytes:
    packed, size = bytearray(points.size * COMPRESSED_BYTES), ffi.new("size_t *", COMPRESSED_BYTES)
    out, first = ffi.from_buffer("unsigned char[]", packed), _pointer(points.ravel())
    for place in range(points.size):
        at = out + place * COMPRESSED_BYTES
        lib.secp256k1_ec_pubkey_serialize(_CONTEXT, at, size, first + place, lib.SECP256K1_EC_COMPRESSED)
    return bytes(packed)


def as_array(points: list[Point]) -> Points:
    return np.frombuffer(b"".join(ffi.buffer(each.public_key) for each in points), _POINT)


def generator_multiples(numbers: list[int]) -> Points:
    """Return what `times_generator` does for each number. Both take constant time."""
    points = np.zeros(len(numbers), _POINT)
    first = _pointer(points)
    for place, number in enumerate(numbers):
        if not lib.secp256k1_ec_pubkey_create(_CONTEXT, first + place, _scalar(number)):
            raise ValueError("The multiple is zero.")
    return points


def negated(points: Points) -> Points:
    first = _pointer(negatives := points.flatten())
    for place in range(points.size):
        lib.secp256k1_ec_pubkey_negate(_CONTEXT, first + place)
    return negatives.reshape(points.shape)


def add_runs(points: Points, lengths: Ints) -> Points:
    """Cut the points into runs of these lengths, and return the sum of each run."""
    if points.dtype != _POINT or points.shape != (lengths.sum(),) or (lengths < 1).any():
        raise ValueError("Every point must be in one run, and no run may be empty.")
    starts, long = lengths.cumsum() - lengths, np.flatnonzero(lengths > 1)
    first = _pointer(sums := points[starts])  # which a run of one already is
    addresses = points.ctypes.data + points.strides[0] * np.arange(len(points), dtype=np.intp)
    runs = ffi.from_buffer("secp256k1_pubkey *[]", addresses)
    for place, start, length in zip(
        long.tolist(), starts[long].tolist(), lengths[long].tolist(), strict=True
    ):
        if not lib.secp256k1_ec_pubkey_combine(_CONTEXT, first + place, runs + start, length):
            raise ValueError("The sum is zero.")
    return sums


def _pointer(points: Points) -> Any:
    """Return the address of the array's first point. It keeps the array alive."""
    return ffi.from_buffer("secp256k1_pubkey[]", points)


def _scalar(number: int) -> bytes:
    return (number % GROUP_ORDER_INT).to_bytes(32)
