"""Private keys, and the files that hold them."""

import os
from hashlib import sha256
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
    load_pem_private_key,
)
from cryptography.x509.oid import NameOID

from wocbots.errors import InputError

PrivateKey = ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey
PublicKey = ec.EllipticCurvePublicKey | rsa.RSAPublicKey


def new_key() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP256R1())


def read_key(path: Path) -> PrivateKey:
    try:
        key = load_pem_private_key(path.read_bytes(), password=None)
    except OSError as error:
        raise InputError(f"Can't read the key {path}: {error.strerror}.") from error
    except (TypeError, ValueError):
        key = None
    if not isinstance(key, PrivateKey):
        raise InputError(
            f"{path} is not an EC or RSA key in PEM, with no passphrase. Restore it from a copy."
        )
    return key


def private_pem(key: PrivateKey) -> bytes:
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())


def fingerprint(key: PublicKey) -> str:
    """Return the first 128 bits of the key's SHA-256, in groups that two people can read to each other."""
    return sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).digest()[:16].hex("-", 2)


def common_name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


def write_private(folder: Path, files: dict[str, bytes], append: bool = False) -> None:
    """Write files that only their owner can read, from the moment they exist. An existing file keeps its owner."""
    mode = "ab" if append else "wb"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name, content in files.items():
            with open(folder / name, mode, opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.write(content)
    except OSError as error:
        raise InputError(f"Can't write to {folder}: {error.strerror}.") from error
