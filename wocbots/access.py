"""Who is calling, and what the caller may do. No transport is involved."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from wocbots.errors import DeniedError, InputError, TokenError

if TYPE_CHECKING:
    from wocbots.crowd.answers import Certificate

ROLES = ("operator", "service", "party", "client")
EXPLAIN = "explain"  # the grant to see agents' opinions, and all that gives them away
GRANTS = (EXPLAIN, "outcomes", "train")  # what a client may be allowed beyond asking for verdicts
NAME = re.compile(r"[a-z0-9]([a-z0-9-]{0,38}[a-z0-9])?")  # it must fit in a host name
GRANT_PREFIX = "wocbots://grant/"
SERIAL_DIGITS = 40
REVOKED = "serial:"  # before a certificate's serial number, since a name has no colon
RENEW = "Renew it with `wocbots certs request` and `wocbots certs sign`."
SHUT_OUT, IS_REVOKED, HAS_EXPIRED = "shut out", "its certificate is revoked", "its certificate has expired"
CERTIFICATE, TOKEN = "certificate", "token"
_TO_GRANT = "That needs a {0.credential} signed with --grant {1}."
_REFUSALS = {
    SHUT_OUT: 'The name "{0.name}" is shut out of this crowd.',
    IS_REVOKED: 'The certificate {0.serial} of "{0.name}" is revoked. Ask for another with `wocbots certs request`.',
    HAS_EXPIRED: 'The certificate of "{0.name}" expired on {0.expires:%Y-%m-%d}. ' + RENEW,
}
_TOKEN_REFUSALS = {
    IS_REVOKED: 'The token {0.serial} of "{0.name}" is revoked. Get another with `wocbots certs token`.',
    HAS_EXPIRED: 'The token of "{0.name}" expired on {0.expires:%Y-%m-%d}. Get another with `wocbots certs token`.',
}


@dataclass(frozen=True)
class Identity:
    name: str
    role: str
    grants: frozenset[str] = frozenset()
    # These describe the certificate or token. They are not compared, since a renewed one bears the same identity.
    serial: str = field(default="", compare=False)
    expires: datetime = field(default=datetime.max.replace(tzinfo=UTC), compare=False)
    credential: str = field(default=CERTIFICATE, compare=False)

    @property
    def host(self) -> str:
        """Return the certificate's host name. Peers check this name, so a certificate is good at any address."""
        return f"{self.name}.{self.role}.wocbots"

    @property
    def keys(self) -> set[str]:
        """Return the host, role and grants, any of which an access list may name to admit this identity."""
        return {self.host, self.role, *self.grants}

    @property
    def days_left(self) -> float:
        return (self.expires - datetime.now(UTC)) / timedelta(days=1)

    @property
    def certificate(self) -> "Certificate":
        from wocbots.crowd.answers import Certificate  # which loads numpy, and a health check must start fast

        expires, days_left = f"{self.expires:%Y-%m-%d %H:%M:%S}", round(self.days_left, 1)
        return Certificate(self.name, self.role, tuple(sorted(self.grants)), self.serial, expires, days_left)

    @classmethod
    def from_names(cls, names: Iterable[str]) -> "Identity":
        """Read an identity from a certificate's alternative names. A certificate not made for a crowd has no role."""
        names = list(names)
        grants = frozenset(grant for grant in GRANTS if GRANT_PREFIX + grant in names)
        for name in names:
            if found := re.fullmatch(rf"([^.]+)\.({'|'.join(ROLES)})\.wocbots", name):
                return cls(found[1], found[2], grants)
        return cls("", "")


AGGREGATOR = Identity("aggregator", "service")
ARENA = Identity("arena", "service")
BOT = Identity("bot", "service")
GAME = Identity("game", "service")
TRAINER = Identity("trainer", "service")


def name_of(caller: Identity | None) -> str:
    """Return the name under which a caller's requests are counted and stored. Trusted callers share the empty one."""
    return caller.name if caller else ""


def has_grant(caller: Identity | None, grant: str) -> bool:
    return caller is None or caller.role == "operator" or grant in caller.grants


def read_serial(text: str) -> str:
    """Read a serial number as we print it, or as openssl does: perhaps with colons, and with no leading zero bytes."""
    digits = text.strip().removeprefix("serial=").replace(":", "").upper()
    if not re.fullmatch(r"([0-9A-F]{2}){18,20}", digits):
        raise InputError(
            f'"{text[:80]}" is not a certificate\'s serial number, which has {SERIAL_DIGITS} hexadecimal digits. '
            "Copy it from `wocbots certs list` or `wocbots status`."
        )
    return digits.zfill(SERIAL_DIGITS)


def require_grant(caller: Identity | None, grant: str, why: str) -> None:
    """Raise unless the caller has the grant. Use this where only some requests to a method need the grant."""
    if not has_grant(caller, grant):
        raise DeniedError(f"{why}. {_TO_GRANT.format(caller, grant)}")


def why_refused(caller: Identity | None, shut_out: Collection[str]) -> str:
    """Return why the caller is refused, or "". Expiry is checked here too, since TLS checks it only on connecting."""
    if caller is None:
        return ""
    if caller.name in shut_out:
        return SHUT_OUT
    if REVOKED + caller.serial in shut_out:
        return IS_REVOKED
    return HAS_EXPIRED if caller.expires < datetime.now(UTC) else ""


def require_good_standing(caller: Identity | None, shut_out: Collection[str]) -> None:
    reason = why_refused(caller, shut_out)
    if caller and caller.credential == TOKEN and reason in _TOKEN_REFUSALS:
        raise TokenError(_TOKEN_REFUSALS[reason].format(caller))
    if reason:
        raise DeniedError(_REFUSALS[reason].format(caller))


def require_allowed(
    caller: Identity | None, method: str, keys: Collection[str], shut_out: Collection[str]
) -> None:
    """Raise unless the caller is in good standing, and has one of these roles, grants or hosts."""
    require_good_standing(caller, shut_out)
    if caller is None or caller.keys.intersection(keys):
        return
    if caller.role == "client" and (grants := [each for each in GRANTS if each in keys]):
        raise DeniedError(f"{caller.host} may not call {method}. {_TO_GRANT.format(caller, grants[0])}")
    raise DeniedError(f"{caller.host} may not call {method}, which takes one of: {', '.join(sorted(keys))}.")
