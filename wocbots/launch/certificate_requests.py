"""Asking for a certificate. The key is made where it will be used, and only the request travels."""

from dataclasses import dataclass
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import NameOID

from wocbots.access import GRANT_PREFIX, NAME, Identity
from wocbots.errors import InputError
from wocbots.launch.keys import PublicKey, common_name, new_key, private_pem, read_key, write_private
from wocbots.rpc.security.identity import alternative_names

LEAST_RSA_BITS = 2048
MOST_BYTES = 64 * 1024


@dataclass(frozen=True)
class Request:
    """A request for a certificate. Only its key goes into the certificate, and the authority decides the rest."""

    path: Path
    key: PublicKey
    names: tuple[str, ...]  # every name that it asks for, with the common names first

    def require_for(self, identity: Identity) -> None:
        """Refuse a request that asks for any name or grant that `identity` does not have."""
        given = {identity.name, identity.host, *(GRANT_PREFIX + grant for grant in identity.grants)}
        if others := [name for name in self.names if name not in given]:
            raise InputError(
                f"{self.path} asks for {others[0][:80]!a}, but would be signed for the {identity.role} "
                f'"{identity.name}". Check whose it is, and then --name, --role and --grant.'
            )


def require_name(name: str) -> None:
    if not NAME.fullmatch(name):
        raise InputError(f'"{name}" can\'t be a name. Use up to 40 small letters, digits and hyphens.')


def make_request(name: str, folder: Path) -> Request:
    """Write NAME.csr into a bundle's folder. A key that is there is kept, so the request is then for a renewal."""
    require_name(name)
    if not (folder / "key.pem").exists():
        write_private(folder, {"key.pem": private_pem(new_key())})
    draft = x509.CertificateSigningRequestBuilder(common_name(name))
    signed = draft.sign(read_key(folder / "key.pem"), hashes.SHA256())
    write_private(folder, {f"{name}.csr": signed.public_bytes(Encoding.PEM)})
    return read_request(folder / f"{name}.csr")


def read_request(path: Path) -> Request:
    try:
        with path.open("rb") as file:
            parsed = x509.load_pem_x509_csr(file.read(MOST_BYTES))
        key, is_whole = parsed.public_key(), parsed.is_signature_valid
        common = [str(each.value) for each in parsed.subject.get_attributes_for_oid(NameOID.COMMON_NAME)]
        names = (*common, *alternative_names(parsed.extensions))
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from error
    except (
        ValueError,
        UnsupportedAlgorithm,
        x509.DuplicateExtension,
        x509.InvalidVersion,
        x509.UnsupportedGeneralNameType,
    ) as error:
        raise InputError(
            f"{path} is not a certificate request in PEM, as plain ASCII text. "
            "Give the .csr file just as `wocbots certs request` wrote it."
        ) from error
    if not is_whole:
        raise InputError(f"{path} was changed after it was made, or not made with its key. Ask for it again.")
    return Request(path, _require_strong(key, path), names)


def _require_strong(key: object, path: Path) -> PublicKey:
    if isinstance(key, ec.EllipticCurvePublicKey) and isinstance(key.curve, ec.SECP256R1):
        return key
    if isinstance(key, rsa.RSAPublicKey) and key.key_size >= LEAST_RSA_BITS:
        return key
    raise InputError(
        f"The key of {path} is neither P-256 nor RSA of at least {LEAST_RSA_BITS} bits. "
        "Ask for a request from `wocbots certs request`."
    )
