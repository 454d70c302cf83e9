"""Who is calling, by the names on a certificate."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import grpc

ROLES = ("operator", "service", "party", "client")
GRANTS = ("outcomes", "train")  # what a client may be allowed beyond asking
NAME = re.compile(r"[a-z0-9]([a-z0-9-]{0,38}[a-z0-9])?")  # it must fit in a host name
GRANT_PREFIX = "wocbots://grant/"

Context = grpc.aio.ServicerContext[Any, Any]


@dataclass(frozen=True)
class Identity:
    name: str
    role: str
    grants: frozenset[str] = frozenset()

    @property
    def host(self) -> str:
        """The host name on the certificate. Peers check this, so a certificate is good at any address."""
        return f"{self.name}.{self.role}.wocbots"

    @property
    def keys(self) -> set[str]:
        """All that an access list may name to let this identity in."""
        return {self.host, self.role, *self.grants}

    @classmethod
    def from_names(cls, names: Iterable[str]) -> "Identity":
        """From a certificate's alternative names. One that was not made for a crowd has no role."""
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


def caller_of(context: Context | None) -> Identity | None:
    """None for a caller who is trusted: anyone in plain text on this machine, or the aggregator on a node's stream."""
    facts = context.auth_context() if context else {}
    if b"ssl" not in facts.get("transport_security_type", ()):
        return None
    return Identity.from_names(name.decode() for name in facts.get("x509_subject_alternative_name", ()))
