"""Sealing a party's questions about labels, which the aggregator keeps for later trainings and must not read."""

import hmac
import json
import os
import zlib
from contextlib import suppress
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from tempfile import NamedTemporaryFile

from cryptography.fernet import Fernet, InvalidToken

from wocbots.errors import InputError, StorageError
from wocbots.learners.additive.asked import Coefficients, Cut, Pooling, Question
from wocbots.store.codec import stored_converter

_converter = stored_converter(
    {
        Question: "cuts tables order step base_rate surplus weight pooling levels",
        Pooling: "pools longest",
        Cut: "input names shares",
        Coefficients: "cuts values",
    }
)


class QuestionSeal:
    """The key is in a file of its own, so that it outlasts a lost model file and `rotate-key`."""

    def __init__(self, path: Path) -> None:
        self._path = path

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

    @cached_property
    def _key(self) -> bytes:
        try:
            if not self._path.exists():
                with NamedTemporaryFile(dir=self._path.parent) as draft, suppress(FileExistsError):
                    draft.write(Fernet.generate_key())
                    draft.flush()
                    os.fsync(draft.fileno())
                    os.link(draft.name, self._path)  # which fails if another node was first
            Fernet(key := self._path.read_bytes().strip())
        except (OSError, ValueError) as error:
            raise StorageError(
                f"{self._path.name} can't be used ({error}). Restore it from a backup."
            ) from error
        return key
