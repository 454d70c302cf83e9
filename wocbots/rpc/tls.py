"""A bundle: the folder with one name's certificate and key, and the authority that it trusts."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import grpc

from wocbots.errors import InputError
from wocbots.rpc.address import Address
from wocbots.rpc.identity import Identity

FILES = ("ca.pem", "cert.pem", "key.pem")


@dataclass(frozen=True)
class Bundle:
    identity: Identity
    authority: bytes
    certificate: bytes
    key: bytes = field(repr=False)

    def for_server(self) -> grpc.ServerCredentials:
        pair = self.key, self.certificate
        return grpc.ssl_server_credentials([pair], self.authority, require_client_auth=True)

    def for_channel(self) -> grpc.ChannelCredentials:
        return grpc.ssl_channel_credentials(self.authority, self.key, self.certificate)

    def require(self, *keys: str) -> None:
        """Refuse to start a service whose peers would not know it."""
        if not self.identity.keys & set(keys):
            raise InputError(
                f"This needs a certificate for {' or '.join(keys)}, but got one for {self.identity.host}."
            )


def load_bundle(folder: Path | None) -> Bundle | None:
    if folder is None:
        return None
    from cryptography import x509  # not needed in plain text, and slow to import

    try:
        authority, certificate, key = ((folder / name).read_bytes() for name in FILES)
        parsed = x509.load_pem_x509_certificate(certificate)
        names = parsed.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except (OSError, ValueError, x509.ExtensionNotFound) as error:
        raise InputError(
            f"{folder} is not a bundle with a readable {', '.join(FILES)}. Make one with `wocbots certs issue`."
        ) from error
    if parsed.not_valid_after_utc < datetime.now(UTC):
        raise InputError(
            f"The certificate in {folder} expired on {parsed.not_valid_after_utc:%Y-%m-%d}. Issue it again."
        )
    return Bundle(Identity.from_names(str(name.value) for name in names), authority, certificate, key)


def require_tls_off_loopback(address: Address, bundle: Bundle | None) -> None:
    if bundle is None and not address.is_loopback:
        raise InputError(
            f"Plain text is allowed only on loopback, and {address} is not. "
            "Give --certs a bundle from `wocbots certs issue`."
        )
