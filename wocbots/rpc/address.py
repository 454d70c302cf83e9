"""Where a service is."""

import asyncio
import socket
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

from wocbots.errors import InputError, UnreachableError

SCHEME = "grpc://"


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Address":
        """Parse `HOST:PORT` or `grpc://HOST:PORT`."""
        try:
            parts = urlsplit("//" + text.removeprefix(SCHEME))
            if parts.hostname and parts.port is not None and parts.path in ("", "/"):
                return cls(parts.hostname, parts.port)
        except ValueError:
            pass
        raise InputError(f'"{text}" is not an address. Write HOST:PORT, such as 127.0.0.1:50051.')

    @property
    def is_loopback(self) -> bool:
        try:
            return ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    @property
    def is_wildcard(self) -> bool:
        return self.host in ("0.0.0.0", "::")

    async def resolve(self) -> list["Address"]:
        """Return an address for each machine that a DNS name stands for. Raise UnreachableError if there is none.

        A machine may have an address of each kind, so those of IPv6 are used only if there is none of IPv4.
        """
        with suppress(ValueError):
            if self.is_loopback or ip_address(self.host):
                return [self]
        try:
            found = await asyncio.get_running_loop().getaddrinfo(
                self.host, self.port, type=socket.SOCK_STREAM
            )
        except (OSError, UnicodeError) as error:
            raise UnreachableError(f'The name "{self.host}" could not be resolved: {error}.') from None
        hosts = sorted({str(place[0]) for *_, place in found})
        return [Address(host, self.port) for host in [each for each in hosts if ":" not in each] or hosts]

    def bind(self, purpose: str = "listen on") -> socket.socket:
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            return socket.create_server((self.host, self.port), family=family, backlog=2048)
        except OSError as error:
            cause = "the port is in use, or the address is not this machine's"
            raise InputError(f"Can't {purpose} {self}: {cause}. Choose another.") from error

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def parse_addresses(given: str | Iterable[str]) -> tuple[Address, ...]:
    """Parse one address or several, without repeats. A text may hold several, with commas between them."""
    texts = [given] if isinstance(given, str) else list(given)
    if not texts:
        raise InputError("Give at least one address, such as 127.0.0.1:50051.")
    return tuple(dict.fromkeys(Address.parse(each.strip()) for text in texts for each in text.split(",")))
