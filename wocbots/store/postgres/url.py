"""URLs of PostgreSQL databases. None may hold a password, and no error quotes one that might."""

import os
import re
from dataclasses import dataclass, field
from ipaddress import ip_address
from typing import Any
from zlib import crc32

from wocbots.errors import InputError

SCHEMES = "postgresql://", "postgres://"
USUAL_SCHEMA = "wocbots"

_CONNECT_SECONDS = 10
_KEEPALIVES = {"keepalives_idle": 30, "keepalives_interval": 10, "keepalives_count": 3}
_SECRETS = {"password", "sslpassword", "oauth_client_secret", "scram_client_key", "scram_server_key"}
_NO_PASSWORD = "Keep any password out of it, where other users can see it: use PGPASSWORD or ~/.pgpass."


@dataclass(frozen=True)
class PostgresUrl:
    """The schema of a database that holds one crowd, or one party's state. It is safe to print."""

    text: str
    schema: str
    parameters: dict[str, Any] = field(compare=False)

    def __str__(self) -> str:
        return self.text

    @classmethod
    def parse(cls, text: str) -> "PostgresUrl":
        """Read libpq's form of URL, which may also have the parameter `schema`."""
        base, _, query = text.partition("?")
        pairs = [each for each in query.split("&") if each]
        schemas = [each.removeprefix("schema=") for each in pairs if each.startswith("schema=")]
        rest = "&".join(each for each in pairs if not each.startswith("schema="))
        parameters = connection_parameters(f"{base}?{rest}" if rest else base, "the database")
        if len(schemas) > 1 or not all(
            re.fullmatch(r"(?!pg_)[a-z_][a-z0-9_]{0,47}", each) for each in schemas
        ):
            raise InputError(
                "Give the URL one schema, of up to 48 small letters, digits and underscores, such as ?schema=loans."
            )
        return cls(text, schemas[0] if schemas else USUAL_SCHEMA, parameters)

    def lock_key(self, name: str) -> int:
        """Return the first half of the key of this schema's advisory lock of that name."""
        return crc32(f"wocbots {self.schema} {name}".encode()) >> 1


def connection_parameters(url: str, what: str = "--data") -> dict[str, Any]:
    """Return a URL's parameters. A server on another machine must prove who it is, unless `sslmode` says otherwise."""
    from psycopg import Error  # which is slow to load, and isn't needed for a file
    from psycopg.conninfo import conninfo_to_dict

    try:
        given: dict[str, Any] | None = conninfo_to_dict(url)
    except Error:
        given = None
    if (
        given is None
        or given.keys() & _SECRETS
        or "@"
        in given.get("dbname", "") + given.get("port", "") + given.get("host", "")[1:]  # from a password
    ):
        raise InputError(f"Write {what} as postgresql://USER@HOST:PORT/DATABASE. {_NO_PASSWORD}")
    strict = {} if _is_local(given) or _chooses_tls(given) else {"sslmode": "verify-full"}
    return {
        **_KEEPALIVES,
        "connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", _CONNECT_SECONDS),
        "fallback_application_name": "wocbots",
        **strict,
        **given,
        "client_encoding": "utf8",
    }


def _is_local(given: dict[str, Any]) -> bool:
    """Return whether every host is loopback or a Unix socket."""
    hosts = ",".join(given.get(key) or os.environ.get(f"PG{key.upper()}", "") for key in ("host", "hostaddr"))
    return all(host[:1] in "/@" or _is_loopback(host) for host in hosts.split(","))


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _chooses_tls(given: dict[str, Any]) -> bool:
    return any(key in given or f"PG{key.upper()}" in os.environ for key in ("sslmode", "service"))
