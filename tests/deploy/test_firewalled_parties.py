"""Four parties behind a firewall that refuses every inbound connection, and lets them dial only the aggregator."""

import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest

from tests.deploy.asking import auc, verdicts
from tests.deploy.firewall import refusing_all_but
from tests.deploy.hosts import IMAGE, PARTIES, eventually, run
from wocbots import Client
from wocbots.access import AGGREGATOR, Identity
from wocbots.errors import NotFoundError
from wocbots.launch.certificates import issue, make_authority
from wocbots.launch.containers import stop_agent
from wocbots.launch.docker_engine import connected
from wocbots.launch.processes import Processes
from wocbots.rpc.address import Address

FOUR = (*PARTIES, "insurer")
OPEN_PORT, PUBLISHED_PORT = 50171, 50172


@pytest.fixture
def certs(tmp_path):
    make_authority(tmp_path)
    for each in (AGGREGATOR, Identity("operator", "operator"), *(Identity(name, "party") for name in FOUR)):
        issue(tmp_path, each, tmp_path / each.name, datetime.now(UTC) + timedelta(days=1))
    return tmp_path


@pytest.fixture
def aggregator(first, second, certs):
    with Processes() as processes:
        flags = (
            f"--crowd={certs / 'main.crowd'}",
            f"--listen={first.address}:0",
            f"--certs={certs / 'aggregator'}",
        )
        yield Address.parse(processes.start("aggregator", "serve", "aggregator", *flags).address)


@pytest.fixture
def listeners(second):
    """A port of the second host and one of a container, so that a refusal can only be the firewall's."""

    def listen(network):
        server = "--entrypoint=python", IMAGE, "-m", "http.server", OPEN_PORT
        container = second.docker("run", "--detach", "--no-healthcheck", network, *server)
        undo.callback(second.docker, "rm", "--force", container)
        return container

    with ExitStack() as undo:
        listen("--network=host")
        (container,) = second.inspect("inspect", listen(f"--publish={PUBLISHED_PORT}:{OPEN_PORT}"))
        yield container["NetworkSettings"]["Networks"]["bridge"]["IPAddress"]


@pytest.fixture
def spawn(second, aggregator, certs, files):
    def start(name):
        own = f"--data={files / name}.csv", "--id=customer", f"--certs={certs / name}"
        places = f"--engine={second.engine}", f"--image={IMAGE}", f"--join={aggregator}", "--timeout=180"
        return run(sys.executable, "-m", "wocbots_cli", "spawn", "start", *own, *places)

    yield start
    for name in FOUR:
        with suppress(NotFoundError), connected(second.engine, None) as engine:
            stop_agent(engine, name, forget=True)


def test_four_firewalled_parties_join_train_predict_and_take_outcomes_through_one_port(
    second, aggregator, listeners, spawn, certs, files, outcomes, pooled_auc
):
    def dial(port):
        socket.create_connection((second.address, port), timeout=10).close()

    def dial_from_a_party():
        code = f"import socket; socket.create_connection(({listeners!r}, {OPEN_PORT}), 10)"
        second.docker("exec", "wocbots-agent-bank", "python", "-c", code)

    for port in (OPEN_PORT, PUBLISHED_PORT):
        eventually(lambda port=port: dial(port))
    with (
        refusing_all_but(aggregator),
        Client(str(aggregator), certs=certs / "operator") as client,
    ):
        with ThreadPoolExecutor() as pool:
            assert list(pool.map(spawn, FOUR)) == [f"{name} has joined {aggregator}." for name in FOUR]
        labels = pd.read_csv(files / "labels.csv", dtype=str)[:1500]
        client.train(labels, target="default", id_column="customer")
        assert dict(client.roster()[["name", "state"]].to_numpy()) == dict.fromkeys(FOUR, "present")
        assert auc(client, outcomes) > pooled_auc + 0.02  # which lacks the insurer's column
        at_first = verdicts(client, outcomes)["probability"]
        assert client.report_outcomes(outcomes).new == len(outcomes)
        assert not verdicts(client, outcomes)["probability"].equals(at_first)

        for port in (OPEN_PORT, PUBLISHED_PORT):
            with pytest.raises(ConnectionRefusedError):
                dial(port)
        with pytest.raises(AssertionError, match="ConnectionRefusedError"):
            dial_from_a_party()
    dial_from_a_party()
    assert [second.open_ports(f"wocbots-agent-{name}") for name in FOUR] == [set()] * 4
