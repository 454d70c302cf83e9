"""Prometheus metrics, and the endpoint that serves them."""

import logging
import socket
import threading
from collections.abc import Callable, Iterable
from functools import cache
from http.server import ThreadingHTTPServer
from pathlib import Path

from prometheus_client import REGISTRY, Counter, Histogram, MetricsHandler
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from wocbots.access import Identity
from wocbots.errors import InputError
from wocbots.rpc.address import Address
from wocbots.rpc.security.tls import https_context

log = logging.getLogger(__name__)

IDLE_SECONDS = 10  # after which a silent connection is closed

_CALLS = Counter("wocbots_calls", "gRPC calls served", ["method", "status"])
_SECONDS = Histogram("wocbots_call_seconds", "Time spent serving a call", ["method"])


class _DaysLeft(Collector):
    def __init__(self) -> None:
        self.sources: list[Callable[[], Iterable[Identity]]] = []

    def collect(self) -> Iterable[GaugeMetricFamily]:
        """Report each name's days left. Of several certificates with one name, the first to expire counts."""
        found = sorted(
            (each for source in self.sources for each in source()), key=lambda each: -each.days_left
        )
        gauge = GaugeMetricFamily(
            "wocbots_certificate_days_left", "Days until a certificate expires", labels=["name", "role"]
        )
        for labels, days in {(each.name, each.role): each.days_left for each in found}.items():
            gauge.add_metric(labels, days)
        return [gauge]


_DAYS_LEFT = _DaysLeft()
REGISTRY.register(_DAYS_LEFT)


def report_days_left(source: Callable[[], Iterable[Identity]]) -> None:
    """Report when the certificates from `source` expire. It is called at each scrape, on another thread."""
    _DAYS_LEFT.sources.append(source)


def count_call(method: str, status: str, seconds: float) -> None:
    calls, times = _series(method, status)
    calls.inc()
    times.observe(seconds)


@cache
def _series(method: str, status: str) -> tuple[Counter, Histogram]:
    name = method.rpartition("/")[2]
    return _CALLS.labels(name, status), _SECONDS.labels(name)


def serve_metrics(address: Address, https: tuple[Path, Path] | None, behind_proxy: bool) -> Address:
    """Serve metrics on a thread, and return the address that was bound. `https` is a certificate and its key."""
    if not (address.is_loopback or https or behind_proxy):
        raise InputError(
            f"Metrics at {address} would be open to the network. Give --https-cert and --https-key, or --behind-proxy."
        )
    tls = https_context(*https) if https else None
    listener = address.bind("serve metrics at")
    if tls:  # The handshake is left to each connection's own thread, or one idle caller would block the rest.
        listener = tls.wrap_socket(listener, server_side=True, do_handshake_on_connect=False)
    threading.Thread(target=_Server(listener).serve_forever, daemon=True).start()
    return Address(address.host, listener.getsockname()[1])


class _Handler(MetricsHandler):
    timeout = IDLE_SECONDS


class _Server(ThreadingHTTPServer):
    def __init__(self, listener: socket.socket) -> None:
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener

    def handle_error(self, request: object, client_address: object) -> None:
        """Log an error such as a failed handshake, which the standard library would print among our JSON lines."""
        log.debug("metrics request failed", exc_info=True)
