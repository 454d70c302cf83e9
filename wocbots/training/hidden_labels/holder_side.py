"""The side of the holder of the labels. All that a party is told of them in a training passes through `answer`."""

from collections.abc import Callable
from hashlib import sha256

import numpy as np

from wocbots.data.arrays import Bools, Ints
from wocbots.errors import InputError
from wocbots.learners.additive.messages import MOST_SUMS, EncryptedLabels, Sums
from wocbots.privacy.budget import deviation_for
from wocbots.privacy.encrypted_sums import CIPHERTEXT_BYTES, LONGEST, LabelKey
from wocbots.privacy.noise import with_noise

# From a key, a party, a cost and fresh answers: the answers first stored under that key, once they are on disk.
Ledger = Callable[[bytes, str, float, Ints], Ints]
Noise = Callable[[Ints, float], Ints]  # adds noise of this standard deviation to each sum


class LabelHolder:
    """For one training. `rows` are always places among its rows, and only those that are learned from."""

    def __init__(self, labels: Bools, ledger: Ledger, noise: Noise = with_noise) -> None:
        self._labels = labels
        self._ledger = ledger
        self._noise = noise
        self._key = LabelKey(len(labels))
        self._encrypted: dict[int, bytes] = {}  # each label once, for every party

    def encrypted(self, rows: Ints) -> EncryptedLabels:
        wanted = rows.tolist()
        new = [row for row in wanted if row not in self._encrypted]
        self._encrypted |= dict(zip(new, self._key.encrypt(self._labels[new]), strict=True))
        return EncryptedLabels(self._key.public, b"".join(self._encrypted[row] for row in wanted))

    def decrypted(self, sums: Sums) -> Ints:
        """Return the exact sums, which must never leave. Raise InputError for any that no honest party would send."""
        count, rest = divmod(len(sums.ciphertexts), CIPHERTEXT_BYTES)
        if rest or not count:
            raise InputError(
                f"its sums have {len(sums.ciphertexts):,} bytes, and each must have {CIPHERTEXT_BYTES}"
            )
        if count > MOST_SUMS:
            raise InputError(f"it sent {count:,} sums, and the limit is {MOST_SUMS}")
        return self._key.decrypt(sums.ciphertexts)

    def answer(self, party: str, rows: Ints, question: bytes, exact: Ints, rho: float) -> Ints:
        """Return the sums with noise. The same question about the same labels gets the same answer, and costs nothing.

        The exact sums are no part of what makes it the same. Otherwise a party could change one row's
        coefficients, and read that row's label from whether the answer changed.
        """
        asked = repr((party, question, len(exact), rho, len(rows))).encode()
        key = sha256(asked + np.packbits(self._labels[rows]).tobytes()).digest()
        return self._ledger(key, party, rho, self._noise(exact, deviation_for(rho, LONGEST)))
