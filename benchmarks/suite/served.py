"""Four agent processes behind an aggregator, with mutual TLS and storage on."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import grpc
import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier

from benchmarks.suite.clock import seconds, side_by_side
from benchmarks.suite.costs import fitted, peak_megabytes
from benchmarks.suite.speed import ROWS, resampled
from benchmarks.suite.tables import split
from benchmarks.suite.targets import Target
from wocbots import Client
from wocbots.launch.certificates import issue, make_authority
from wocbots.launch.crowd import wait_until_joined
from wocbots.launch.processes import Processes
from wocbots.rpc.address import Address
from wocbots.rpc.channels import open_channel
from wocbots.rpc.identity import AGGREGATOR, Identity
from wocbots.rpc.tls import load_bundle
from wocbots.v1 import aggregator_pb2, aggregator_pb2_grpc

TABLE = "adult"
CLIENTS = 32
TURNS = 20  # that rows and bare calls take


def served(folder: Path) -> Iterator[Target | str]:
    each, (asked, _), path = split(TABLE, 0), resampled(TABLE, ROWS), folder / "served.crowd"
    crowd, trees = fitted("four parties", each), fitted("LightGBM", each)
    crowd.save(path)
    make_authority(folder)
    for identity in (AGGREGATOR, Identity("node", "service"), Identity("client", "client")):
        issue(folder, identity, folder / identity.name, datetime.now(UTC) + timedelta(1))
    with Processes() as processes:
        own = f"--crowd={path}", "--listen=127.0.0.1:0"
        address = processes.start(
            "aggregator", "serve", "aggregator", *own, f"--certs={folder}/aggregator"
        ).address
        node = "serve", "agent", *own, f"--join={address}", f"--certs={folder}/node"
        with Client(address, certs=folder / "client") as client:

            def join(name: str) -> None:
                wait_until_joined(processes.start(name, *node, f"--name={name}"), [name], client)

            starts = [seconds(lambda name=agent.name: join(name)) for agent in crowd.crowd_.agents]
        yield Target(
            "Seconds for an agent process to start and join", np.median(starts), at_most=1, form=".2f"
        )
        with Client(address, certs=folder / "client") as client:
            yield from _throughput(client, trees, asked)
        peak = max(
            peak_megabytes(Path(f"/proc/{child.process.pid}/status").read_text())
            for child in processes.children[1:]
        )
        yield Target("Peak MB of an agent process, after that", peak, at_most=120, form=".0f")
        with open_channel(Address.parse(address), load_bundle(folder / "client"), AGGREGATOR.host) as channel:
            yield from _latency(aggregator_pb2_grpc.AggregatorServiceStub(channel), each.test)


def _throughput(client: Client, trees: LGBMClassifier, rows: pd.DataFrame) -> Iterator[Target]:
    """The crowd's processes share all the cores, so LightGBM is timed on all of them too."""
    asked = rows.assign(id=rows.index.astype(str))
    for threads in (1, os.cpu_count()):
        ours, theirs = side_by_side(
            partial(client.predict, asked, id_column="id"),
            partial(trees.predict_proba, rows, num_threads=threads),
            9,
        )
        what = f"Predict 100,000 rows over gRPC: {ours:.2f} s over {threads}-thread LightGBM's {theirs:.2f} s"
        yield Target(what, ours / theirs, at_most=3, form=".2f")


def _latency(stub: aggregator_pb2_grpc.AggregatorServiceStub, rows: pd.DataFrame) -> Iterator[Target | str]:
    requests = [aggregator_pb2.PredictRequest(rows=[row]) for row in rows.dropna()[:640].to_dict("records")]

    def milliseconds(request: aggregator_pb2.PredictRequest) -> float:
        return 1000 * seconds(lambda: stub.Predict(request, timeout=60))

    ours, bare = [], []
    with _echoing() as call:
        for turn in np.split(np.arange(len(requests)), TURNS):
            ours += [milliseconds(requests[each]) for each in turn]
            bare += [1000 * seconds(lambda: call(b"row")) for _ in range(200)]
    alone, echo = np.percentile(ours, [50, 99]), np.median(bare)
    yield Target(
        f"One row over gRPC: a median of {alone[0]:.1f} ms over a bare call's {echo:.2f} ms",
        alone[0] / echo,
        at_most=60,
        form=".0f",
    )
    together: list[float] = []
    with ThreadPoolExecutor(CLIENTS) as pool:
        rate = len(requests) / seconds(lambda: together.extend(pool.map(milliseconds, requests)))
    middle, tail = np.percentile(together, [50, 99])
    yield (
        f"One row alone has a 99th percentile of {alone[1]:.0f} ms. With {CLIENTS} clients at once the median is "
        f"{middle:.0f} ms and the 99th percentile {tail:.0f} ms, at {rate:.0f} requests a second."
    )


@contextmanager
def _echoing() -> Iterator[Callable[[bytes], bytes]]:
    with subprocess.Popen([sys.executable, "-m", "benchmarks.suite.echo"], stdout=subprocess.PIPE) as server:
        try:
            with grpc.insecure_channel(f"127.0.0.1:{int(server.stdout.readline())}") as channel:
                yield channel.unary_unary("/Echo/Echo")
        finally:
            server.kill()
