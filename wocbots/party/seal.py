"""Sealing a party's questions about labels, which the aggregator keeps for later trainings and must not read."""

import hmac
import json
import os
import zlib
from hashlib import sha256
from pathlib import Path
from tempfile import NamedTemporaryFile

from cryptography.fernet import Fernet, InvalidToken

from wocbots.errors import InputError, StorageError
from wocbots.learners.additive.asked import Coefficients, Cut, Pooling, Question
from wocbots.store.codec import stored_converter
from wocbots.store.party.store import PartyStore

_converter = stored_converter(
    {
        Question: "cuts tables order step base_rate surplus weight pooling levels",
        Pooling: "pools longest stand_ins",
        Cut: "input names shares",
        Coefficients: "cuts values",
    }
)


class QuestionSeal:
    """Its key is the same for all nodes of a party, and `rotate-key` doesn't change it."""

    def __init__(self, key: bytes) -> None:
        self._key = key

    @property
    def name(self) -> str:
        """A name for the key, by which the aggregator knows who can open a question, and which nodes share a state."""
        return sha256(b"wocbots seal" + self._key).hexdigest()[:16]

    def digest(self, data: bytes) -> str:
        """Return a digest that only a holder of the key can work out."""
        return hmac.new(self._key, b"wocbots digest" + data, sha256).hexdigest()[:16]

    def close(self, question: Question) -> bytes:
        return Fernet(self._key).encrypt(zlib.compress(json.dumps(_converter.unstructure(question)).encode()))

    def open(self, sealed: bytes) -> Question:
        try:
            plain = Fernet(self._key).decrypt(sealed)
        except InvalidToken:
            raise InputError("An earlier question is damaged, or is not this party's.") from None
        return _converter.structure(json.loads(zlib.decompress(plain)), Question)


def seal_of(store: PartyStore) -> QuestionSeal:
    """Return the party's seal. The first node to start makes the key.

    Beside a model file the key is also in a file of its own, so that it outlasts the loss of either.
    """
    if not isinstance(store.location, Path):
        return QuestionSeal(store.settle("seal", Fernet.generate_key()))
    path = store.location.with_suffix(".seal")
    try:
        if path.exists():
            Fernet(key := path.read_bytes().strip())
            return QuestionSeal(store.settle("seal", key, replace=True))
        key = store.settle("seal", Fernet.generate_key())
        with NamedTemporaryFile(dir=path.parent, delete=False) as draft:
            draft.write(key)
            draft.flush()
            os.fsync(draft.fileno())
        Path(draft.name).replace(path)
    except (OSError, ValueError) as error:
        raise StorageError(
            f"{path} can't be used ({error}). Restore it from a backup, or delete it."
        ) from error
    return QuestionSeal(key)
