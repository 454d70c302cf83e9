"""Crowds of real processes to measure, with mutual TLS and every decision on disk."""

import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import pandas as pd

from benchmarks.harness.clock import median_seconds
from benchmarks.speed.costs import peak_megabytes
from tests.cluster import Cluster, eventually
from wocbots import Client
from wocbots.aggregator.records.upkeep import LONGEST_BACKLOG
from wocbots.store.crowd import file as crowd_file

TRAIN = {"target": "outcome", "id_column": "id"}
ROUND_TRIP = 0.04  # seconds


def with_ids(frame: pd.DataFrame, labels: np.ndarray, prefix: str = "") -> pd.DataFrame:
    """The ids are in no order, as a hashed customer number would be."""
    numbers = np.random.default_rng(0).permutation(len(frame))
    return frame.assign(id=[f"{prefix}{number:09}" for number in numbers], outcome=labels)


@contextmanager
def parties(
    folder: Path,
    frame: pd.DataFrame,
    columns: Sequence[Sequence[str]],
    in_house: bool = False,
    http: bool = False,
) -> Iterator[Cluster]:
    """A party for each list of columns, joined and not yet trained."""
    with Cluster(Path(mkdtemp(dir=folder))) as cluster:
        flags = [f"--in-house=party-{number + 1}" for number in range(len(columns)) if in_house]
        if http:
            own = cluster.bundle("aggregator", "service")
            flags += (
                "--http=127.0.0.1:0",
                f"--https-cert={own / 'cert.pem'}",
                f"--https-key={own / 'key.pem'}",
            )
        cluster.serve_aggregator(*flags).wait_for("listening")
        for number, own in enumerate(columns, 1):
            frame[["id", *own]].to_csv(cluster.file_of(f"party-{number}"), index=False)
            cluster.serve_party(f"party-{number}").wait_for("joined")
        yield cluster


def train(cluster: Cluster, frame: pd.DataFrame, **options: object) -> Client:
    client = cluster.client(timeout=600)
    client.train(frame[["id", "outcome"]], **TRAIN, **options)
    return client


def round_trips(cluster: Cluster, *requests: Callable[[], object]) -> list[float]:
    """All of each request's time, with the parties joined again over a slow link."""
    port = cluster.address.partition(":")[2]
    delay = [sys.executable, "-m", "benchmarks.harness.delay", port, str(ROUND_TRIP / 2)]
    with subprocess.Popen(delay, stdout=subprocess.PIPE) as link:
        try:
            far = f"--join=127.0.0.1:{int(link.stdout.readline())}"
            for name in cluster.running.keys() - {"aggregator"}:
                cluster.kill(name)
                cluster.serve_party(name, far).wait_for("joined")
            return [median_seconds(request, 25) / ROUND_TRIP for request in requests]
        finally:
            link.kill()


def backlog(cluster: Cluster) -> int:
    """How many big rounds have ids that wait to be indexed."""
    with crowd_file.reading(cluster.crowd) as file:
        return file.decisions.index.backlog()


def give_lulls(*clusters: Cluster) -> None:
    """Before a backlog is so long that indexing starts beside the requests, and slows some turns and not others."""
    if max(map(backlog, clusters)) >= LONGEST_BACKLOG / 2:
        eventually(lambda: not any(map(backlog, clusters)))


def peaks(cluster: Cluster) -> dict[str, float]:
    """Each process's most MB so far."""
    statuses = {name: Path(f"/proc/{each.process.pid}/status") for name, each in cluster.running.items()}
    return {name: peak_megabytes(path.read_text()) for name, path in statuses.items()}
