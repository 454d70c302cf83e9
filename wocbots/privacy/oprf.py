"""Blind id matching, by the verifiable OPRF of RFC 9497 with ristretto255-SHA512. The `voprf` library does all of it.

A party keeps a key, and publishes the *tag* of each id that it holds. Nobody else can work a tag out, except by
having the party evaluate a blinded id, from which it learns nothing. A proof shows that it used the published key.
"""

import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

import numpy as np
from voprf import ristretto

from wocbots.data.arrays import Ints
from wocbots.errors import InputError

T = TypeVar("T")

POINT_BYTES = 32
IDS_A_PROOF = 50  # the library holds the interpreter's lock throughout a proof, which this keeps to 5 ms
LONGEST_INPUT = 2**16 - 1


def new_seed() -> bytes:
    return secrets.token_bytes(32)


def inputs_of(ids: Iterable[str]) -> list[bytes]:
    """Return the OPRF's inputs for canonical ids. They have a prefix, since an id can be empty and an input can't."""
    return [f"id:{each}".encode()[:LONGEST_INPUT] for each in ids]


class Key:
    """A party's secret."""

    def __init__(self, seed: bytes, info: bytes = b"wocbots ids") -> None:
        self._evaluator = ristretto.Evaluator.from_seed(seed, info)
        self.public = self._evaluator.public_key.serialize()

    def tags(self, inputs: Iterable[bytes]) -> Ints:
        return _tags(map(self._evaluator.evaluate_known_input, inputs))

    def evaluate(self, blinded: bytes) -> list[bytes]:
        """Return a message for each `IDS_A_PROOF` blinded points: a proof, and then the evaluated points."""
        with _refusing("A blinded id is not a point of the group, or is its identity."):
            points = [
                ristretto.BlindedInput.deserialize(blinded[start : start + POINT_BYTES])
                for start in range(0, len(blinded), POINT_BYTES)
            ]
        return [self._evaluator.evaluate_batch(each).serialize() for each in _in_groups(points)]


class Blinded:
    """Inputs, each hidden by a fresh random factor that stays here. Several parties may evaluate the same one."""

    def __init__(self, inputs: Iterable[bytes]) -> None:
        self._pairs = [ristretto.Client.blind(each) for each in inputs]

    def points(self, places: Iterable[int]) -> bytes:
        return b"".join(self._pairs[place][1].serialize() for place in places)

    def tags(self, places: Iterable[int], evaluated: Sequence[bytes], public_key: bytes) -> Ints:
        """Return the tags of the inputs at `places`, from a party's evaluation of their `points`."""
        groups = _in_groups(self._pairs[place][0] for place in places)
        with _refusing("Its evaluation of blinded ids is not one that its key gives."):
            key = ristretto.PublicKey.deserialize(public_key)
            return _tags(
                output
                for clients, proved in zip(groups, evaluated, strict=True)
                for output in ristretto.Client.finalize_batch(
                    clients, ristretto.VerifiableBatchOutput.deserialize(proved), key
                )
            )


def _tags(outputs: Iterable[bytes]) -> Ints:
    """Return each output's first 8 bytes. Among a million tags, a stranger's id matches once in 10^13 look-ups."""
    return np.frombuffer(b"".join(each[:8] for each in outputs), "<i8")


def _in_groups(things: Iterable[T]) -> Iterator[list[T]]:
    rest = iter(things)
    while group := list(islice(rest, IDS_A_PROOF)):
        yield group


@contextmanager
def _refusing(message: str) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        # A batch's bad proof makes the library panic, and that class is neither an Exception nor importable.
        if not (isinstance(error, ValueError) or type(error).__name__ == "PanicException"):
            raise
        raise InputError(message) from None
