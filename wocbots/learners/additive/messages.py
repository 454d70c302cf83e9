"""What the holder of the labels and a party send each other."""

from dataclasses import dataclass

MOST_SUMS = 200  # of one agent at one stage


@dataclass(frozen=True)
class EncryptedLabels:
    key: bytes  # public
    ciphertexts: bytes  # of the rows that the party holds and may learn from


@dataclass(frozen=True)
class Sums:
    """One agent's, at one stage."""

    ciphertexts: bytes
    question: bytes  # a name that is the same whenever it asks for the same sums
