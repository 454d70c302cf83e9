"""Reading a caller's identity from its certificate."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import grpc

from wocbots.access import SERIAL_DIGITS, Identity

Context = grpc.aio.ServicerContext[Any, Any]


def caller_of(context: Context | None) -> Identity | None:
    """Return the caller's identity, or None for a trusted caller."""
    # Trusted callers are anyone in plain text on this machine, and the aggregator on a node's stream.
    facts = context.auth_context() if context else {}
    if b"ssl" not in facts.get("transport_security_type", ()):
        return None
    return identity_in(next(iter(facts["x509_pem_cert"])))


@lru_cache(1024)
def identity_in(pem: bytes) -> Identity:
    """Return the identity in a certificate, without verifying it. Raise ValueError if it is no certificate."""
    from cryptography import x509  # not needed in plain text, and slow to import

    certificate = x509.load_pem_x509_certificate(pem)
    return replace(
        Identity.from_names(alternative_names(certificate.extensions)),
        serial=f"{certificate.serial_number:0{SERIAL_DIGITS}X}",
        expires=certificate.not_valid_after_utc,
    )


def alternative_names(extensions: Iterable[Any]) -> list[str]:
    """Return the alternative names among the extensions of a certificate, or of a request for one."""
    from cryptography import x509

    found = (each.value for each in extensions if isinstance(each.value, x509.SubjectAlternativeName))
    return [str(name.value) for names in found for name in names]
