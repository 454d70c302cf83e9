"""Bearer tokens. Each is a JWT that the authority signs, and states what a certificate would."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import jwt
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec

from wocbots.access import AGGREGATOR, TOKEN, Identity
from wocbots.errors import TokenError

ALGORITHM = "ES256"


def claims_of(identity: Identity) -> dict[str, Any]:
    return {
        "aud": AGGREGATOR.host,
        "sub": identity.name,
        "role": identity.role,
        "grants": sorted(identity.grants),
        "jti": identity.serial,
        "exp": int(identity.expires.timestamp()),
    }


def identity_from(claims: Mapping[str, Any]) -> Identity:
    expires = datetime.fromtimestamp(claims["exp"], UTC)
    return Identity(claims["sub"], claims["role"], frozenset(claims["grants"]), claims["jti"], expires, TOKEN)


def signed_token(identity: Identity, authority_key: ec.EllipticCurvePrivateKey) -> str:
    return jwt.encode(claims_of(identity), authority_key, ALGORITHM)


@lru_cache(1024)
def verified_identity(token: str, authority: bytes) -> Identity:
    """Return the identity in a token, or raise unless a root in the PEM text `authority` signed it.

    The result is cached, so expiry is left to `require_good_standing`, which checks it at every call.
    """
    checks: Any = {"verify_exp": False, "require": ["sub", "role", "grants", "jti", "exp"]}
    for root in x509.load_pem_x509_certificates(authority):
        if isinstance(key := root.public_key(), ec.EllipticCurvePublicKey):
            with suppress(jwt.PyJWTError):
                return identity_from(jwt.decode(token, key, [ALGORITHM], checks, audience=AGGREGATOR.host))
    raise TokenError(
        "The token is damaged, or is not from this aggregator's authority. "
        "Send the whole line that `wocbots certs token` printed."
    )
