"""An authority and bundles as 0.1.0 made them: with no key usage and no key identifiers."""

from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtendedKeyUsageOID

from wocbots.launch.keys import common_name, new_key, private_pem, read_key, write_private

AUTHORITY = common_name("WoC-Bots authority 01234567")


def old_authority(folder, days=3650):
    key = new_key()
    root = _pem(AUTHORITY, key, key, datetime.now(UTC) + timedelta(days), x509.BasicConstraints(True, 0))
    write_private(folder, {"ca.pem": root, "ca.key": private_pem(key)})


def old_bundle(authority, name, role, expires=None):
    key, host = new_key(), f"{name}.{role}.wocbots"
    certificate = _pem(
        common_name(host),
        key,
        read_key(authority / "ca.key"),
        expires or datetime.now(UTC) + timedelta(10),
        x509.BasicConstraints(False, None),
        x509.SubjectAlternativeName([x509.DNSName(host)]),
        x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]),
    )
    root = (authority / "ca.pem").read_bytes()
    write_private(authority / name, {"ca.pem": root, "cert.pem": certificate, "key.pem": private_pem(key)})
    return authority / name


def _pem(subject, key, signer, expires, *extensions):
    begins = min(datetime.now(UTC), expires) - timedelta(hours=1)
    draft = x509.CertificateBuilder(
        AUTHORITY, subject, key.public_key(), x509.random_serial_number(), begins, expires
    )
    for each in extensions:
        draft = draft.add_extension(each, critical=isinstance(each, x509.BasicConstraints))
    return draft.sign(signer, hashes.SHA256()).public_bytes(Encoding.PEM)
