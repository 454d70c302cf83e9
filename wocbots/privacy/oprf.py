"""Blind id matching, by the oblivious pseudorandom function 2HashDH (Jarecki, Kiayias and Krawczyk, 2014).

A party keeps a secret k, and publishes K = kG and the *tag* of each id x that it holds, which is a hash of x and kH(x).
Nobody else can work a tag out, except by having the party evaluate a blinded id. The aggregator sends B = H(x) + rG,
which for a fresh r says nothing of x. The party returns E = kB, and E - rK is kH(x).

A challenge shows that the party used its published key, as in the confirmation of Chaum and van Antwerpen (1989).
With each group of ids goes C = sG + Σ wB, for secret weights w and a secret s that hides them. The party returns a hash
of kC, and that point must equal sK + Σ wE. Only the hash is returned, so a challenge can't serve as one more look-up.
"""

import secrets
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from typing import NamedTuple, TypeVar

import numpy as np

from wocbots.cores import on_all_cores
from wocbots.data.arrays import Ints
from wocbots.errors import InputError
from wocbots.privacy.curve import (
    UNCOMPRESSED_BYTES,
    Point,
    add,
    hash_to_point,
    random_scalar,
    times,
    times_generator,
    times_secret,
    uncompressed,
    unpack,
)

S = TypeVar("S", bytes, list[bytes])

IDS_A_GROUP = 125  # which share a challenge, and are one piece of work for a core
GROUP_BYTES = (1 + IDS_A_GROUP) * UNCOMPRESSED_BYTES
CONFIRMATION_BYTES = 32
WEIGHT_BITS = 40  # a wrong evaluation passes the challenge once in 2 ** WEIGHT_BITS tries


def new_seed() -> bytes:
    return secrets.token_bytes(32)


def inputs_of(ids: Iterable[str]) -> list[bytes]:
    """Return the function's inputs for canonical ids."""
    return [each.encode() for each in ids]


def count_ids(blinded: bytes) -> int:
    """Return how many ids are in the `points` of a `Blinded`, beside its challenges."""
    return -(-len(blinded) // UNCOMPRESSED_BYTES) - -(-len(blinded) // GROUP_BYTES)


class Key:
    """A party's secret."""

    def __init__(self, seed: bytes) -> None:
        self._secret = int.from_bytes(sha256(b"wocbots key" + seed).digest())
        self.public = times_generator(self._secret).format()

    def tags(self, inputs: list[bytes]) -> Ints:
        return _numbers(on_all_cores(_own_tags, ((self._secret, each) for each in _cut(inputs, IDS_A_GROUP))))

    def evaluate(self, blinded: bytes) -> list[bytes]:
        """Return a message for each group: the confirmation of its challenge, and then its evaluated points."""
        try:
            return list(
                on_all_cores(_evaluate, ((self._secret, each) for each in _cut(blinded, GROUP_BYTES)))
            )
        except ValueError:
            raise InputError("A blinded id is not a point of the group, or is its identity.") from None


class _Secrets(NamedTuple):
    """What the aggregator keeps of one group."""

    factors: list[int]  # r for each id
    weights: list[int]  # w for each id
    mask: int  # s


class Blinded:
    """Inputs, each hidden by a fresh random factor that stays here. Several parties may evaluate the same `points`."""

    def __init__(self, inputs: list[bytes]) -> None:
        self._inputs = list(_cut(inputs, IDS_A_GROUP))
        groups = list(on_all_cores(_blind, ([each] for each in self._inputs)))
        self._secrets = [kept for _, kept in groups]
        self.points = b"".join(
            points for points, _ in groups
        )  # for each group, its challenge and then its ids

    def tags(self, evaluated: Sequence[bytes], public_key: bytes) -> Ints:
        """Return the inputs' tags from a party's evaluation, or raise InputError if its key did not give that."""
        try:
            groups = zip(self._inputs, self._secrets, evaluated, strict=True)
            return _numbers(on_all_cores(_unblind, [(*each, public_key) for each in groups]))
        except ValueError:
            raise InputError("Its evaluation of blinded ids is not one that its key gives.") from None


def _own_tags(secret: int, inputs: list[bytes]) -> bytes:
    return b"".join(_tag(each, times_secret(_point_of(each), secret)) for each in inputs)


def _blind(inputs: list[bytes]) -> tuple[bytes, _Secrets]:
    weights = [1 + secrets.randbits(WEIGHT_BITS) for _ in inputs]
    kept = _Secrets([random_scalar() for _ in inputs], weights, random_scalar())
    points = [add([_point_of(x), times_generator(r)]) for x, r in zip(inputs, kept.factors, strict=True)]
    challenge = add([times_generator(kept.mask), *map(times, points, weights)])
    return uncompressed([challenge, *points]), kept


def _evaluate(secret: int, group: bytes) -> bytes:
    challenge, *points = (times_secret(each, secret) for each in unpack(group, UNCOMPRESSED_BYTES))
    return _confirmation(challenge) + b"".join(points)


def _unblind(inputs: list[bytes], kept: _Secrets, answer: bytes, public_key: bytes) -> bytes:
    if len(answer) != CONFIRMATION_BYTES + len(inputs) * UNCOMPRESSED_BYTES:
        raise ValueError("The answer has too many points, or too few.")
    key, points = Point(public_key), unpack(answer[CONFIRMATION_BYTES:], UNCOMPRESSED_BYTES)
    expected = add([times(key, kept.mask), *map(times, points, kept.weights)])
    if answer[:CONFIRMATION_BYTES] != _confirmation(expected.format(compressed=False)):
        raise ValueError("The answer fails its challenge.")
    return b"".join(
        _tag(x, add([point, times(key, -r)]).format(compressed=False))
        for x, point, r in zip(inputs, points, kept.factors, strict=True)
    )


def _point_of(value: bytes) -> Point:
    return hash_to_point(b"wocbots id" + value)


def _tag(value: bytes, product: bytes) -> bytes:
    """Return 8 bytes. Among a million tags, a stranger's id then matches once in 10^13 look-ups."""
    return sha256(b"wocbots tag" + product + value).digest()[:8]


def _confirmation(product: bytes) -> bytes:
    return sha256(b"wocbots confirmation" + product).digest()


def _numbers(tags: Iterable[bytes]) -> Ints:
    return np.frombuffer(b"".join(tags), "<i8")


def _cut(whole: S, size: int) -> Iterator[S]:
    return (whole[start : start + size] for start in range(0, len(whole), size))
