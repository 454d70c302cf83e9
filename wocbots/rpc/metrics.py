"""Prometheus metrics, and the endpoint that serves them."""

from functools import cache
from pathlib import Path

from prometheus_client import Counter, Histogram, start_http_server

from wocbots.errors import InputError
from wocbots.rpc.address import Address

_CALLS = Counter("wocbots_calls", "gRPC calls served", ["method", "status"])
_SECONDS = Histogram("wocbots_call_seconds", "Time spent serving a call", ["method"])


def count_call(method: str, status: str, seconds: float) -> None:
    calls, times = _series(method, status)
    calls.inc()
    times.observe(seconds)


@cache
def _series(method: str, status: str) -> tuple[Counter, Histogram]:
    name = method.rpartition("/")[2]
    return _CALLS.labels(name, status), _SECONDS.labels(name)


def serve_metrics(address: Address, https: tuple[Path, Path] | None, behind_proxy: bool) -> Address:
    """`https` is a certificate and its key. Returns the address with the port that was bound."""
    if not (address.is_loopback or https or behind_proxy):
        raise InputError(
            f"Metrics at {address} would be open to the network. Give --https-cert and --https-key, or --behind-proxy."
        )
    certificate, key = map(str, https) if https else (None, None)
    try:
        server, _ = start_http_server(address.port, address.host, certfile=certificate, keyfile=key)
    except OSError as error:
        raise InputError(f"Can't serve metrics at {address}: {error.strerror or error}.") from error
    return Address(address.host, server.server_port)
