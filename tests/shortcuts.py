"""Shortcuts through the cryptography, for tests that match or sum thousands of rows on their way to something else.

Everything that is learned, stored or counted stays the same. The tests of each subject use the real thing.
"""

import secrets
from collections import defaultdict
from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np

from benchmarks.privacy.hidden_labels import CLEAR
from wocbots.aggregator.nodes import look_ups
from wocbots.party import tagging
from wocbots.privacy import oprf
from wocbots.privacy.encrypted_sums import LabelKey

_lists = {}  # of inputs, by the random points that were sent in their place
_tags = defaultdict(dict)  # by a public key, and then by an input


class _Listed:
    def __init__(self, inputs):
        self.points = secrets.token_bytes(oprf.POINT_BYTES * len(inputs))
        _lists[self.points] = inputs

    def tags(self, evaluated, public_key):
        return np.frombuffer(b"".join(evaluated), "<i8")


class _Key(oprf.Key):
    def tags(self, inputs):
        tags = super().tags(inputs)
        _tags[self.public].update(zip(inputs, tags.tolist(), strict=True))
        return tags

    def evaluate(self, blinded):
        if (inputs := _lists.get(blinded)) is None:
            return super().evaluate(blinded)
        known = _tags[self.public]
        self.tags([each for each in inputs if each not in known])
        return [np.array([known[each] for each in inputs], "<i8").tobytes()]


def _blinded(inputs):
    return _Listed(inputs) if len(inputs) > oprf.IDS_A_PROOF else oprf.Blinded(inputs)


@contextmanager
def long_lists_unblinded():
    """Have the parties in this process answer a long list of ids with their true tags, with no blinding or proof.

    Those take five sixths of a look-up's time. A list that fits in one proof is still blinded.
    """
    quick = SimpleNamespace(**vars(oprf) | {"Blinded": _blinded, "Key": _Key})
    with patch.object(look_ups, "oprf", quick), patch.object(tagging, "oprf", quick):
        yield
    _lists.clear()
    _tags.clear()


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
