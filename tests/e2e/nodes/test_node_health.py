"""A node with no port says over a Unix socket whether it is joined."""

import socket
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.cluster import Cluster, eventually
from wocbots.errors import StateError


@pytest.fixture
def cluster():
    """pytest's own folders can be too long for a socket's path."""
    with TemporaryDirectory() as folder, Cluster(Path(folder), tls=False) as cluster:
        cluster.file_of("bank").write_text("id,income\n1,20\n2,35\n3,50\n")
        yield cluster


def test_a_node_is_healthy_only_while_it_is_joined(wocbots, cluster):
    def check():
        return wocbots("health", f"unix:{path}")

    def fails_with(words):
        return not (asked := check()).ok and words in asked.error

    path = cluster.folder / "bank #1.sock"
    with socket.socket(socket.AF_UNIX) as left_by_a_kill:
        left_by_a_kill.bind(str(path))
    assert fails_with("No node answers at")
    node = cluster.serve_party("bank", f"--health-socket={path}")
    eventually(lambda: fails_with(f"No aggregator answers at {cluster.address}"))
    assert path.stat().st_mode & 0o077 == 0

    cluster.serve_aggregator()
    eventually(lambda: check().ok)
    assert list(cluster.states()) == ["bank"]
    cluster.kill("aggregator")
    eventually(lambda: fails_with("No aggregator answers"))
    node.process.terminate()
    assert (node.process.wait(), path.exists()) == (0, False)


def test_a_path_that_is_in_use_is_refused_and_left_alone(cluster):
    with socket.socket(socket.AF_UNIX) as other:
        other.bind(str(taken := cluster.folder / "taken.sock"))
        other.listen()
        for path, message in ((taken, "Another process answers"), (cluster.file_of("bank"), "Can't make a")):
            with pytest.raises(StateError, match=message):
                cluster.serve_party("bank", f"--health-socket={path}").wait_for("joined")
    assert taken.is_socket() and cluster.file_of("bank").read_text().startswith("id,income")
