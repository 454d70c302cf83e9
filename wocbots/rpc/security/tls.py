"""TLS from a bundle (a folder with one name's certificate, key and authority), and from an HTTPS certificate."""

import logging
import ssl
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import grpc

from wocbots.access import RENEW, Identity
from wocbots.errors import InputError
from wocbots.rpc.address import Address
from wocbots.rpc.security.identity import identity_in

if TYPE_CHECKING:
    from cryptography.x509 import Certificate

log = logging.getLogger(__name__)

FILES = ("ca.pem", "cert.pem", "key.pem")


@dataclass(frozen=True)
class Credentials:
    """What a bundle's files held at one time."""

    authority: bytes
    certificate: bytes
    key: bytes = field(repr=False)

    @property
    def identity(self) -> Identity:
        return identity_in(self.certificate)

    def for_server(self) -> grpc.ServerCertificateConfiguration:
        return grpc.ssl_server_certificate_configuration([(self.key, self.certificate)], self.authority)

    def for_channel(self) -> grpc.ChannelCredentials:
        return grpc.ssl_channel_credentials(self.authority, self.key, self.certificate)


class Bundle:
    """The credentials in a folder, which are read again when they change, so that a renewal needs no restart."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()
        self._paths = [self._folder / name for name in FILES]
        self._stamp, self._credentials, self._trouble = self._stamp_now(), _read(folder), ""

    @property
    def identity(self) -> Identity:
        return self.credentials().identity

    def credentials(self) -> Credentials:
        """Return the last good credentials. Files that are half copied, or for another name, are ignored."""
        if (stamp := self._stamp_now()) != self._stamp:
            try:
                self._take(_read(self._folder))
                self._stamp, self._trouble = stamp, ""
            except InputError as error:
                if str(error) != self._trouble:
                    log.warning("the changed bundle is not used", extra={"reason": str(error)})
                self._trouble = str(error)
        return self._credentials

    def for_server(self) -> grpc.ServerCredentials:
        served = self.credentials()

        def renewed() -> grpc.ServerCertificateConfiguration | None:
            """Return new credentials for this handshake, or None for no change, which gRPC's type stubs omit."""
            nonlocal served
            earlier, served = served, self.credentials()
            return None if served == earlier else served.for_server()

        return grpc.dynamic_ssl_server_credentials(served.for_server(), renewed, True)  # type: ignore[arg-type]

    def require(self, *keys: str) -> None:
        """Refuse to start a service whose peers would not know it."""
        if not self.identity.keys & set(keys):
            raise InputError(
                f"This needs a certificate for {' or '.join(keys)}, but got one for {self.identity.host}."
            )

    def _take(self, credentials: Credentials) -> None:
        old, new = self._credentials.identity, credentials.identity
        if new.host != old.host:
            raise InputError(f"{self._folder} now has a certificate for {new.host}, and not for {old.host}.")
        if credentials != self._credentials:
            self._credentials = credentials
            log.info("bundle renewed", extra={"serial": new.serial, "expires": f"{new.expires:%Y-%m-%d}"})

    def _stamp_now(self) -> list[tuple[int, int, int]]:
        try:
            return [(each.st_ino, each.st_size, each.st_ctime_ns) for each in map(Path.stat, self._paths)]
        except OSError:
            return []


def load_bundle(folder: Path | None) -> Bundle | None:
    return None if folder is None else Bundle(folder)


def require_tls_off_loopback(address: Address, bundle: Bundle | None) -> None:
    if bundle is None and not address.is_loopback:
        raise InputError(
            f"Plain text is allowed only on loopback, and {address} is not. "
            "Give --certs a bundle, which `wocbots certs request` begins."
        )


def is_signed_by(certificate: "Certificate", authority: "Certificate") -> bool:
    from cryptography.exceptions import InvalidSignature

    with suppress(InvalidSignature, TypeError, ValueError):
        certificate.verify_directly_issued_by(authority)
        return True
    return False


def _read(folder: Path) -> Credentials:
    from cryptography import x509  # not needed in plain text, and slow to import
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    try:
        found = Credentials(*((folder / name).read_bytes() for name in FILES))
        roots, chain = map(x509.load_pem_x509_certificates, (found.authority, found.certificate))
        key = load_pem_private_key(found.key, password=None)
    except (OSError, TypeError, ValueError) as error:
        raise InputError(
            f"{folder} is not a bundle with a readable {', '.join(FILES)}. `wocbots certs request` makes the key, "
            "and the other two come back from `wocbots certs sign`."
        ) from error
    if chain[0].public_key() != key.public_key():
        raise InputError(f"The cert.pem in {folder} is not for its key.pem. Have that key's request signed.")
    if not any(is_signed_by(chain[-1], root) for root in roots):
        raise InputError(f"The cert.pem in {folder} is not from its ca.pem. Copy both from the authority.")
    _require_in_date(chain[0], folder)
    return found


def _require_in_date(certificate: "Certificate", folder: Path) -> None:
    begins, ends = certificate.not_valid_before_utc, certificate.not_valid_after_utc
    if ends < datetime.now(UTC):
        raise InputError(f"The certificate in {folder} expired on {ends:%Y-%m-%d}. {RENEW}")
    if begins > datetime.now(UTC):
        raise InputError(
            f"The certificate in {folder} is good only from {begins:%Y-%m-%d %H:%M} UTC. "
            "Check this machine's clock, and the authority's."
        )


def https_context(certificate: Path, key: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(certificate, key)
    except OSError as error:
        raise InputError(
            f"{certificate} and {key} are not a readable certificate and its key. Give both as PEM files."
        ) from error
    return context
