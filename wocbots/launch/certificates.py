"""A crowd's certificate authority, and the certificates and tokens that it signs."""

import json
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import uuid4

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtendedKeyUsageOID

from wocbots.access import GRANT_PREFIX, GRANTS, ROLES, SERIAL_DIGITS, TOKEN, Identity
from wocbots.errors import InputError, did_you_mean
from wocbots.launch.certificate_requests import Request, require_name
from wocbots.launch.keys import PublicKey, common_name, new_key, private_pem, read_key, write_private
from wocbots.rpc.security.identity import identity_in
from wocbots.rpc.security.tls import is_signed_by
from wocbots.rpc.security.tokens import claims_of, identity_from, signed_token

AUTHORITY_DAYS = 3650
CLOCK_SKEW = timedelta(hours=1)
RECORD = "issued.pem"  # every certificate that was signed, oldest first
TOKEN_RECORD = "tokens.jsonl"  # the claims of every token, without the signature that would let them be used


def make_authority(folder: Path) -> None:
    if (folder / "ca.key").exists():
        raise InputError(
            f"{folder} holds an authority already. A new one would disown every bundle it issued."
        )
    key, name, now = new_key(), common_name(f"WoC-Bots authority {uuid4().hex[:8]}"), datetime.now(UTC)
    root = _root(name, key, now - CLOCK_SKEW, now + timedelta(AUTHORITY_DAYS))
    write_private(folder, {"ca.pem": _pem(root), "ca.key": private_pem(key)})


def issue(authority: Path, identity: Identity, out: Path, expires: datetime) -> Identity:
    """Make a key here, and write a whole bundle into the folder `out`, in place of any that is there."""
    _check(identity)
    key = new_key()
    files = _certify(authority, identity, key.public_key(), expires)
    write_private(out, files | {"key.pem": private_pem(key)})
    return identity_in(files["cert.pem"])


def sign(
    authority: Path, request: Request, identity: Identity, out: Path, expires: datetime, replace: bool = False
) -> Identity:
    """Write ca.pem and cert.pem into `out`. A name goes to another key or role only with `replace`."""
    _check(identity)
    request.require_for(identity)
    if not replace:
        _require_holder(authority, identity, request.key)
    if (out / "key.pem").exists() and read_key(out / "key.pem").public_key() != request.key:
        raise InputError(
            f"{out} holds a key that is not the request's, and would no longer be a bundle. "
            "Delete that folder if nothing uses it, or name another with --out."
        )
    write_private(out, files := _certify(authority, identity, request.key, expires))
    return identity_in(files["cert.pem"])


def issued(authority: Path) -> list[Identity]:
    """Return the authority's certificates, oldest first."""
    return [identity_in(_pem(each)) for each in _signed(authority)]


def issue_token(authority: Path, identity: Identity, expires: datetime) -> tuple[str, Identity]:
    """Sign and record a bearer token. Return it, and the identity that it states."""
    _check(identity)
    root, root_key = _open(authority)
    serial = f"{x509.random_serial_number():0{SERIAL_DIGITS}X}"
    expires = min(expires, root.not_valid_after_utc)
    stated = Identity(identity.name, identity.role, identity.grants, serial, expires, TOKEN)
    write_private(authority, {TOKEN_RECORD: f"{json.dumps(claims_of(stated))}\n".encode()}, append=True)
    return signed_token(stated, root_key), stated


def issued_tokens(authority: Path) -> list[Identity]:
    """Return what the authority's tokens state, oldest first."""
    path = authority / TOKEN_RECORD
    try:
        lines = path.read_text().splitlines() if path.exists() else []
        return [identity_from(json.loads(line)) for line in lines]
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged. Restore it from a copy, or move it away.") from error


def _check(identity: Identity) -> None:
    require_name(identity.name)
    if identity.role not in ROLES:
        raise InputError(f'There is no role "{identity.role}". {did_you_mean(identity.role, ROLES)}')
    for grant in identity.grants.difference(GRANTS):
        raise InputError(f'There is no grant "{grant}". {did_you_mean(grant, GRANTS)}')
    if identity.grants and identity.role != "client":
        raise InputError(
            "Only a client takes grants. An operator has them all, and a party or service may have none."
        )


def _require_holder(authority: Path, identity: Identity, key: PublicKey) -> None:
    """Refuse a key or role other than the name's latest, so that a key that was replaced can't renew itself."""
    earlier = [each for each in _signed(authority) if identity_in(_pem(each)).name == identity.name]
    if not earlier:
        return
    if (role := identity_in(_pem(earlier[-1])).role) != identity.role:
        raise InputError(
            f'The name "{identity.name}" has the role {role}. Give --role {role}, or --replace to change it.'
        )
    if earlier[-1].public_key() != key:
        raise InputError(
            f'The name "{identity.name}" belongs to another key than this request\'s. '
            "If its owner tells you that the request is theirs, give --replace."
        )


def _certify(authority: Path, identity: Identity, key: PublicKey, expires: datetime) -> dict[str, bytes]:
    """Sign and record a certificate, and return the public files of its bundle."""
    root, root_key = _open(authority)
    expires = min(expires, root.not_valid_after_utc)
    begins = min(datetime.now(UTC), expires) - CLOCK_SKEW
    grants = [x509.UniformResourceIdentifier(GRANT_PREFIX + grant) for grant in sorted(identity.grants)]
    uses = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
    certificate = (
        _draft(common_name(identity.host), root.subject, key, begins, expires, is_root=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(root_key.public_key()), False)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(identity.host), *grants]), critical=False)
        .add_extension(x509.ExtendedKeyUsage(uses), critical=False)
        .sign(root_key, hashes.SHA256())
    )
    _record(authority, certificate)
    return {"ca.pem": _pem(root), "cert.pem": _pem(certificate)}


def _open(authority: Path) -> tuple[x509.Certificate, ec.EllipticCurvePrivateKey]:
    """Return the root and its key. A root that strict verifiers refuse is signed again with its name and key."""
    # Bundles that hold the old root still trust what the new one signs.
    root, key = _read_root(authority), read_key(authority / "ca.key")
    if not isinstance(key, ec.EllipticCurvePrivateKey) or key.public_key() != root.public_key():
        raise InputError(f"The ca.key in {authority} is not for its ca.pem. Restore both from one copy.")
    if not any(isinstance(each.value, x509.KeyUsage) for each in root.extensions):
        root = _root(root.subject, key, root.not_valid_before_utc, root.not_valid_after_utc)
    return root, key


def _read_root(authority: Path) -> x509.Certificate:
    try:
        return x509.load_pem_x509_certificate((authority / "ca.pem").read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{authority} holds no authority. Make one with `wocbots certs init`.") from error


def _signed(authority: Path) -> list[x509.Certificate]:
    """Return every certificate signed. Any found only in a bundle's folder predate the record, so they come first."""
    root, recorded, older = _read_root(authority), _recorded(authority / RECORD), set()
    for path in authority.glob("*/cert.pem"):
        with suppress(OSError, ValueError):  # then it is no bundle
            older.add(x509.load_pem_x509_certificate(path.read_bytes()))
    ours = (each for each in older.difference(recorded) if is_signed_by(each, root))
    return [*sorted(ours, key=lambda each: each.not_valid_before_utc), *recorded]


def _record(authority: Path, certificate: x509.Certificate) -> None:
    older = [] if (authority / RECORD).exists() else _signed(authority)
    write_private(authority, {RECORD: b"".join(map(_pem, [*older, certificate]))}, append=True)


def _recorded(path: Path) -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(path.read_bytes()) if path.exists() else []
    except ValueError as error:
        raise InputError(f"{path} is damaged. Restore it from a copy, or move it away.") from error


def _root(
    name: x509.Name, key: ec.EllipticCurvePrivateKey, begins: datetime, ends: datetime
) -> x509.Certificate:
    return _draft(name, name, key.public_key(), begins, ends, is_root=True).sign(key, hashes.SHA256())


def _draft(
    subject: x509.Name, issuer: x509.Name, key: PublicKey, begins: datetime, ends: datetime, is_root: bool
) -> x509.CertificateBuilder:
    usage = x509.KeyUsage(
        digital_signature=not is_root,
        key_cert_sign=is_root,
        crl_sign=is_root,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder(issuer, subject, key, x509.random_serial_number(), begins, ends)
        .add_extension(x509.BasicConstraints(ca=is_root, path_length=0 if is_root else None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key), critical=False)
    )


def _pem(certificate: x509.Certificate) -> bytes:
    return certificate.public_bytes(Encoding.PEM)
