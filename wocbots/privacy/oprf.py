"""Blind id matching, by the verifiable OPRF of RFC 9497 with ristretto255-SHA512. The `voprf` library does all of it.

A party keeps a key, and publishes the *tag* of each id that it holds. Nobody else can work a tag out, except by
having the party evaluate a blinded id, from which it learns nothing. A proof shows that it used the published key.
"""

import secrets
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar
from uuid import UUID, uuid4

import numpy as np
from voprf import ristretto

from wocbots.cores import Core, on_all_cores, small_requests
from wocbots.data.arrays import Ints
from wocbots.errors import InputError

S = TypeVar("S", bytes, list[Any])

POINT_BYTES = 32
IDS_A_PROOF = 50  # the library holds the interpreter's lock throughout a proof, which this keeps to 5 ms
LONGEST_INPUT = 2**16 - 1

_factors: dict[UUID, list[ristretto.Client]] = {}  # of each `Blinded` that this process works for


def new_seed() -> bytes:
    return secrets.token_bytes(32)


def inputs_of(ids: Iterable[str]) -> list[bytes]:
    """Return the OPRF's inputs for canonical ids. They have a prefix, since an id can be empty and an input can't."""
    return [f"id:{each}".encode()[:LONGEST_INPUT] for each in ids]


def count_ids(blinded: bytes) -> int:
    return -(-len(blinded) // POINT_BYTES)


class Key:
    """A party's secret."""

    def __init__(self, seed: bytes, info: bytes = b"wocbots ids") -> None:
        self._secret = seed, info
        self.public = ristretto.Evaluator.from_seed(seed, info).public_key.serialize()

    def tags(self, inputs: list[bytes]) -> Ints:
        pieces = ((*self._secret, each) for each in _cut(inputs, IDS_A_PROOF))
        return np.frombuffer(b"".join(on_all_cores(_own_tags, pieces)), "<i8")

    def evaluate(self, blinded: bytes) -> list[bytes]:
        """Return a message for each `IDS_A_PROOF` blinded points: a proof, and then the evaluated points."""
        pieces = ((*self._secret, each) for each in _cut(blinded, IDS_A_PROOF * POINT_BYTES))
        return list(on_all_cores(_evaluate, pieces))


class Blinded:
    """Inputs, each hidden by a fresh random factor. Several parties may evaluate the same `points`.

    The library can't send the factors to another process, so they stay on one core until this object is dropped.
    """

    def __init__(self, inputs: list[bytes]) -> None:
        self._core, self._name = Core(is_small=len(inputs) <= IDS_A_PROOF), uuid4()
        self.points = self._core.run(_blind, self._name, inputs)
        weakref.finalize(self, self._core.start, _drop, self._name).atexit = False

    def tags(self, evaluated: Sequence[bytes], public_key: bytes) -> Ints | None:
        """Return the inputs' tags from a party's evaluation, or None if the factors were lost with their process."""
        tags = self._core.run(_finalise, self._name, list(evaluated), public_key)
        return None if tags is None else np.frombuffer(tags, "<i8")


def _own_tags(seed: bytes, info: bytes, inputs: list[bytes]) -> bytes:
    return _tags(map(ristretto.Evaluator.from_seed(seed, info).evaluate_known_input, inputs))


def _evaluate(seed: bytes, info: bytes, blinded: bytes) -> bytes:
    with _refusing("A blinded id is not a point of the group, or is its identity."):
        points = [ristretto.BlindedInput.deserialize(each) for each in _cut(blinded, POINT_BYTES)]
    return ristretto.Evaluator.from_seed(seed, info).evaluate_batch(points).serialize()


def _blind(name: UUID, inputs: list[bytes]) -> bytes:
    pairs = [ristretto.Client.blind(each) for each in inputs]
    _factors[name] = [client for client, _ in pairs]
    return b"".join(point.serialize() for _, point in pairs)


def _finalise(name: UUID, evaluated: list[bytes], public_key: bytes) -> bytes | None:
    if (clients := _factors.get(name)) is None:
        return None
    with _refusing("Its evaluation of blinded ids is not one that its key gives."):
        key, outputs = ristretto.PublicKey.deserialize(public_key), list[bytes]()
        for group, proved in zip(_cut(clients, IDS_A_PROOF), evaluated, strict=True):
            if outputs:
                small_requests.give_way()
            outputs += ristretto.Client.finalize_batch(
                group, ristretto.VerifiableBatchOutput.deserialize(proved), key
            )
        return _tags(outputs)


def _drop(name: UUID) -> None:
    _factors.pop(name, None)


def _tags(outputs: Iterable[bytes]) -> bytes:
    """Return each output's first 8 bytes. Among a million tags, a stranger's id matches once in 10^13 look-ups."""
    return b"".join(each[:8] for each in outputs)


def _cut(whole: S, size: int) -> Iterator[S]:
    return (whole[start : start + size] for start in range(0, len(whole), size))


@contextmanager
def _refusing(message: str) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        # A batch's bad proof makes the library panic, and that class is neither an Exception nor importable.
        if not (isinstance(error, ValueError) or type(error).__name__ == "PanicException"):
            raise
        raise InputError(message) from None
