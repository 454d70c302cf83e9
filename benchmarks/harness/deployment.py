"""Crowds of real processes to measure, with mutual TLS and every decision on disk."""

import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp
from threading import Event, Thread
from time import sleep

import numpy as np
import pandas as pd
import psutil

from benchmarks.harness.clock import median_seconds, processor_seconds
from benchmarks.speed.costs import peak_megabytes
from tests.cluster import Cluster, LoggedProcess, eventually
from wocbots import Client
from wocbots.aggregator.records.upkeep import LONGEST_BACKLOG
from wocbots.store import at_rest

TRAIN = {"target": "outcome", "id_column": "id"}
STARTS_AT_ONCE = 4
ROUND_TRIP = 0.04  # seconds


class MeasuredCluster(Cluster):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.seconds_to_join: dict[str, float] = {}  # of each party's processor time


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
) -> Iterator[MeasuredCluster]:
    """A party for each list of columns, joined and not yet trained."""
    with MeasuredCluster(Path(mkdtemp(dir=folder))) as cluster:
        flags = [f"--in-house=party-{number + 1}" for number in range(len(columns)) if in_house]
        cluster.serve_aggregator(*flags, *(http_flags(cluster) if http else ())).wait_for("listening")
        add_parties(cluster, frame, columns)
        yield cluster


def add_parties(cluster: MeasuredCluster, frame: pd.DataFrame, columns: Sequence[Sequence[str]]) -> None:
    """Start a further party for each list of columns, a few at a time, and wait until they have joined."""

    def note_joining(node: LoggedProcess) -> None:
        node.wait_for("joined")
        cluster.seconds_to_join[node.name] = processor_seconds(node.process.pid)

    with ThreadPoolExecutor(STARTS_AT_ONCE) as waiting:
        joinings: list[Future[None]] = []
        for number, own in enumerate(columns, len(cluster.seconds_to_join) + 1):
            frame[["id", *own]].to_csv(cluster.file_of(f"party-{number}"), index=False)
            wait(joinings[: 1 - STARTS_AT_ONCE])
            joinings.append(waiting.submit(note_joining, cluster.serve_party(f"party-{number}")))
    for each in joinings:
        each.result()


def http_flags(cluster: Cluster) -> list[str]:
    own = cluster.bundle("aggregator", "service")
    return ["--http=127.0.0.1:0", f"--https-cert={own / 'cert.pem'}", f"--https-key={own / 'key.pem'}"]


def wait_for_tags(cluster: MeasuredCluster) -> float:
    """Wait until every party has tagged its ids, and return the processor seconds that they took."""
    while not all(cluster.entries(name, "ids tagged") for name in cluster.seconds_to_join):
        assert all(each.process.poll() is None for each in cluster.running.values()), "a process has ended"
        sleep(0.2)
    joined = cluster.seconds_to_join.items()
    return sum(processor_seconds(cluster.running[name].process.pid) - before for name, before in joined)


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
    with at_rest.reading(cluster.crowd) as file:
        return file.decisions.index.backlog()


def give_lulls(*clusters: Cluster) -> None:
    """Before a backlog is so long that indexing starts beside the requests, and slows some turns and not others."""
    if max(map(backlog, clusters)) >= LONGEST_BACKLOG / 2:
        eventually(lambda: not any(map(backlog, clusters)))


def peaks(cluster: Cluster) -> dict[str, float]:
    """Each process's most MB so far."""
    statuses = {name: Path(f"/proc/{each.process.pid}/status") for name, each in cluster.running.items()}
    return {name: peak_megabytes(path.read_text()) for name, path in statuses.items()}


@contextmanager
def sampling_memory(cluster: Cluster) -> Iterator[dict[str, float]]:
    """Give each service's `peaks`, plus the most that its workers held together at any of the samples."""
    found, workers, ended = {}, dict.fromkeys(cluster.running, 0.0), Event()

    def sample() -> None:
        while not ended.wait(5):
            for name, each in cluster.running.items():
                with suppress(psutil.NoSuchProcess):
                    own = psutil.Process(each.process.pid).children(recursive=True)
                    workers[name] = max(workers[name], sum(one.memory_info().rss for one in own) / 2**20)

    Thread(target=sample, daemon=True).start()
    try:
        yield found
        found.update({name: peak + workers[name] for name, peak in peaks(cluster).items()})
    finally:
        ended.set()
