"""The cost of one row, counted in bare gRPC calls."""

import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from operator import call

import grpc
import numpy as np
import pandas as pd

from benchmarks.harness.clock import seconds
from tests.cluster import Cluster
from wocbots.access import AGGREGATOR
from wocbots.rpc.address import Address
from wocbots.rpc.channels import open_channel
from wocbots.rpc.security.tls import load_bundle
from wocbots.v1 import aggregator_pb2, aggregator_pb2_grpc

TURNS = 10  # that requests and bare calls take
BARE_CALLS = 200  # in a turn

Request = Callable[[], object]


@dataclass(frozen=True)
class Cost:
    milliseconds: float
    bare: float  # milliseconds
    tail: float = np.nan  # the 99th percentile

    @property
    def calls(self) -> float:
        return self.milliseconds / self.bare

    def __str__(self) -> str:
        return f"{self.milliseconds:.1f} ms over a bare call's {self.bare:.2f} ms"


@contextmanager
def raw_stub(cluster: Cluster, address: str = "") -> Iterator[aggregator_pb2_grpc.AggregatorServiceStub]:
    """The generated stub, at this address or else the cluster's."""
    bundle = load_bundle(cluster.bundle("operator", "operator"))
    with open_channel(Address.parse(address or cluster.address), bundle, AGGREGATOR.host) as channel:
        yield aggregator_pb2_grpc.AggregatorServiceStub(channel)


@contextmanager
def raw_requests(cluster: Cluster, rows: pd.DataFrame, address: str = "") -> Iterator[list[Request]]:
    """A call to `Predict` for each row."""
    with raw_stub(cluster, address) as stub:
        yield [
            partial(stub.Predict, aggregator_pb2.PredictRequest(rows=[row]), timeout=60)
            for row in rows.to_dict("records")
        ]


def one_at_a_time(requests: Sequence[Request]) -> Cost:
    """Medians."""
    ours, bare = _in_turns(requests, lambda turn: [seconds(request) for request in turn])
    return Cost(np.median(ours), bare, np.percentile(ours, 99))


def from_threads(requests: Sequence[Request], threads: int) -> Cost:
    """The wall time for each request."""
    with ThreadPoolExecutor(threads) as pool:
        ours, bare = _in_turns(
            requests, lambda turn: [seconds(lambda: list(pool.map(call, turn))) / len(turn)]
        )
    return Cost(np.median(ours), bare)


def _in_turns(
    requests: Sequence[Request], time: Callable[[Sequence[Request]], list[float]]
) -> tuple[np.ndarray, float]:
    ours, bare = [], []
    with _echoing() as echo:
        for first in range(TURNS):
            ours += time(requests[first::TURNS])
            bare += [seconds(echo) for _ in range(BARE_CALLS)]
    return 1000 * np.array(ours), 1000 * np.median(bare)


@contextmanager
def _echoing() -> Iterator[Request]:
    with subprocess.Popen(
        [sys.executable, "-m", "benchmarks.harness.echo"], stdout=subprocess.PIPE
    ) as server:
        try:
            with grpc.insecure_channel(f"127.0.0.1:{int(server.stdout.readline())}") as channel:
                yield partial(channel.unary_unary("/Echo/Echo"), b"row")
        finally:
            server.kill()
