"""The port that serves metrics."""

import socket
import ssl
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from wocbots.access import Identity
from wocbots.errors import InputError
from wocbots.launch.certificates import issue, make_authority
from wocbots.rpc import metrics
from wocbots.rpc.address import Address

LOOPBACK = Address("127.0.0.1", 0)


@pytest.fixture
def address(tmp_path):
    make_authority(tmp_path)
    issue(tmp_path, Identity("pages", "service"), tmp_path / "pages", datetime.now(UTC) + timedelta(1))
    return metrics.serve_metrics(LOOPBACK, (tmp_path / "pages/cert.pem", tmp_path / "pages/key.pem"), False)


def test_an_idle_connection_or_a_plain_one_blocks_no_scrape_and_prints_nothing(address, tmp_path, capfd):
    trust = ssl.create_default_context(cafile=tmp_path / "ca.pem")
    trust.check_hostname = False  # the certificate bears a crowd's name, not an address
    with socket.create_connection((address.host, address.port)):
        with pytest.raises(httpx.TransportError):
            httpx.get(f"http://{address}/metrics", trust_env=False)
        page = httpx.get(f"https://{address}/metrics", verify=trust, trust_env=False, timeout=8)
    assert "wocbots_calls_total" in page.text
    assert capfd.readouterr().err == ""


def test_an_idle_connection_is_closed(address, monkeypatch):
    monkeypatch.setattr(metrics._Handler, "timeout", 0.1)
    with socket.create_connection((address.host, address.port), timeout=30) as idle:
        assert idle.recv(1) == b""


def test_a_busy_port_or_a_bad_certificate_is_one_message(address, tmp_path):
    with pytest.raises(InputError, match="port is in use"):
        metrics.serve_metrics(address, None, False)
    with pytest.raises(InputError, match="not a readable certificate"):
        metrics.serve_metrics(LOOPBACK, (tmp_path / "ca.pem", tmp_path / "pages/key.pem"), False)
