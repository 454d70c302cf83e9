"""Short digests of ids and of groups' names. They are stored, so they must never change."""

import hmac
from collections.abc import Iterable
from hashlib import blake2b

import numpy as np

from wocbots.data.arrays import Ints

SALTED_BYTES = 32


def salted_digest(salt: bytes, row_id: str) -> bytes:
    """Return what stands for an id once it has been forgotten."""
    return hmac.digest(salt, row_id.encode(), "sha256")


def digests(names: Iterable[str]) -> Ints:
    return np.frombuffer(b"".join(blake2b(name.encode(), digest_size=8).digest() for name in names), "<i8")


def persons_by_group(ids: Ints, groups: Ints | None) -> Ints:
    """Name each row's person where the groups' own names are not known: by the least digest of the group's ids.

    Its bits are flipped, or group 17 would later be taken for the one whose least id is 17.
    """
    if groups is None:
        return ids
    least = np.full(len(ids), np.iinfo(np.int64).max)
    np.minimum.at(least, numbers := np.unique(groups, return_inverse=True)[1], ids)
    return ~least[numbers]
