"""A crowd's certificate authority, and the bundles that it issues."""

import os
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import uuid4

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from wocbots.errors import InputError, did_you_mean
from wocbots.rpc.identity import GRANT_PREFIX, GRANTS, NAME, ROLES, Identity

AUTHORITY_DAYS = 3650
CLOCK_SKEW = timedelta(hours=1)


def make_authority(folder: Path) -> None:
    if (folder / "ca.key").exists():
        raise InputError(
            f"{folder} holds an authority already. A new one would disown every bundle it issued."
        )
    key = ec.generate_private_key(ec.SECP256R1())
    name = _name(f"WoC-Bots authority {uuid4().hex[:8]}")
    draft = _draft(name, name, key, datetime.now(UTC) + timedelta(AUTHORITY_DAYS))
    draft = draft.add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
    _write(folder, {"ca.pem": _pem(draft.sign(key, hashes.SHA256())), "ca.key": _private_pem(key)})


def issue(authority: Path, identity: Identity, out: Path, expires: datetime) -> None:
    """Write a bundle for `identity` into the folder `out`, in place of any that is there."""
    _check(identity)
    try:
        root = x509.load_pem_x509_certificate((authority / "ca.pem").read_bytes())
        root_key = serialization.load_pem_private_key((authority / "ca.key").read_bytes(), password=None)
    except (OSError, ValueError) as error:
        raise InputError(f"{authority} holds no authority. Make one with `wocbots certs init`.") from error
    assert isinstance(root_key, ec.EllipticCurvePrivateKey)
    key = ec.generate_private_key(ec.SECP256R1())
    grants = [x509.UniformResourceIdentifier(GRANT_PREFIX + grant) for grant in sorted(identity.grants)]
    uses = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
    certificate = (
        _draft(_name(identity.host), root.subject, key, expires)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(identity.host), *grants]), critical=False)
        .add_extension(x509.ExtendedKeyUsage(uses), critical=False)
        .sign(root_key, hashes.SHA256())
    )
    _write(out, {"ca.pem": _pem(root), "cert.pem": _pem(certificate), "key.pem": _private_pem(key)})


def _check(identity: Identity) -> None:
    if not NAME.fullmatch(identity.name):
        raise InputError(
            f'"{identity.name}" can\'t be a name. Use up to 40 small letters, digits and hyphens.'
        )
    if identity.role not in ROLES:
        raise InputError(f'There is no role "{identity.role}". {did_you_mean(identity.role, ROLES)}')
    for grant in identity.grants.difference(GRANTS):
        raise InputError(f'There is no grant "{grant}". {did_you_mean(grant, GRANTS)}')
    if identity.grants and identity.role != "client":
        raise InputError(
            "Only a client takes grants. An operator has them all, and a party or service may have none."
        )


def _draft(
    subject: x509.Name, issuer: x509.Name, key: ec.EllipticCurvePrivateKey, expires: datetime
) -> x509.CertificateBuilder:
    begins, serial = min(datetime.now(UTC), expires) - CLOCK_SKEW, x509.random_serial_number()
    return x509.CertificateBuilder(issuer, subject, key.public_key(), serial, begins, expires)


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _pem(certificate: x509.Certificate) -> bytes:
    return certificate.public_bytes(Encoding.PEM)


def _private_pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())


def _write(folder: Path, files: dict[str, bytes]) -> None:
    """Files that only their owner can read, from the moment they exist."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name, content in files.items():
            with open(folder / name, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.write(content)
    except OSError as error:
        raise InputError(f"Can't write to {folder}: {error.strerror}.") from error
