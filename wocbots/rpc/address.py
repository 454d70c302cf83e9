"""Where a service is."""

import socket
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

from wocbots.errors import InputError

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

    def bind(self, purpose: str = "listen on") -> socket.socket:
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            return socket.create_server((self.host, self.port), family=family, backlog=2048)
        except OSError as error:
            cause = "the port is in use, or the address is not this machine's"
            raise InputError(f"Can't {purpose} {self}: {cause}. Choose another.") from error

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"
