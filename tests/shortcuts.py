"""Shortcuts through the cryptography, for tests that match or sum thousands of rows on their way to something else.

Everything that is learned or counted stays the same. The tests of each subject use the real thing.
"""

import secrets
from contextlib import contextmanager
from hashlib import blake2b
from unittest.mock import patch

import numpy as np

from benchmarks.privacy.hidden_labels import CLEAR
from wocbots.privacy import oprf
from wocbots.privacy.encrypted_sums import LabelKey


def _hashes(public_key, inputs):
    return np.frombuffer(
        b"".join(blake2b(public_key + each, digest_size=8).digest() for each in inputs), "<i8"
    )


def _blind(blinded, inputs):
    blinded.points, blinded.inputs = secrets.token_bytes(oprf.POINT_BYTES * len(inputs)), inputs


def _unblind(blinded, evaluated, public_key):
    assert list(evaluated) == [public_key + blinded.points], "the real proof would not hold"
    return _hashes(public_key, blinded.inputs)


@contextmanager
def ids_hashed():
    """Have the parties in this process tag ids with a hash under their public key, which takes a hundredth of the time.

    The same calls are made. Files that are written meanwhile can't be served by other processes.
    """
    with (
        patch.multiple(oprf.Blinded, __init__=_blind, tags=_unblind),
        patch.object(oprf.Key, "tags", lambda key, inputs: _hashes(key.public, inputs)),
        patch.object(oprf.Key, "evaluate", lambda key, points: [key.public + points]),
    ):
        yield


class _ClearKey(LabelKey):
    def encrypt(self, labels):
        return CLEAR.encrypt(labels)

    def decrypt(self, sums):
        found = CLEAR.decrypt(sums)
        assert (np.abs(found) <= self._bound).all(), "the real key could not read it"
        return found


@contextmanager
def labels_unencrypted():
    """Have the parties in this process sum labels in the clear. The noise and the ledger are as ever."""
    with (
        patch("wocbots.aggregator.train.hidden_labels.LabelKey", _ClearKey),
        patch("wocbots.party.training.LabelAdder", lambda public: CLEAR.add_up),
    ):
        yield
