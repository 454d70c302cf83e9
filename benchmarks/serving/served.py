"""Four nodes behind an aggregator: as parties with their own files, and as the agents of one owner's crowd file."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from operator import call
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import pandas as pd

from benchmarks.harness.clock import seconds, side_by_side
from benchmarks.harness.deployment import (
    ROUND_TRIP,
    backlog,
    give_lulls,
    parties,
    peaks,
    round_trips,
    train,
    with_ids,
)
from benchmarks.harness.tables import split
from benchmarks.harness.targets import Target
from benchmarks.serving.floor import THREADS, one_row_beside_its_floor, profile
from benchmarks.serving.heavy_work import heavy_work
from benchmarks.serving.latency import from_threads, one_at_a_time, raw_requests
from benchmarks.speed.costs import fitted
from benchmarks.speed.in_process import ROWS, resampled
from tests.cluster import Cluster, eventually
from wocbots import Client

TABLE = "adult"
ROWS_ALONE = 500


def served(folder: Path, rows: int) -> Iterator[Target | str]:
    """`rows` are asked about at once, and at most so many are trained on."""
    each, asked = split(TABLE, 0), with_ids(*resampled(TABLE, rows))
    training, trees = with_ids(each.train, each.train_labels, "t")[:rows], fitted("LightGBM", each)
    rival = partial(trees.predict_proba, asked[each.train.columns], num_threads=os.cpu_count())
    with (
        parties(folder, pd.concat([training, asked]), each.parties) as cluster,
        train(cluster, training) as client,
    ):
        client.predict(asked[["id"]])  # or the ids would be new, and `matching` measures that
        eventually(lambda: not backlog(cluster))
        yield from _costs("Parties", cluster, client, asked[["id"]], rival)
        yield from one_row_beside_its_floor(cluster, partial(client.predict, asked[["id"]][:1]))
        yield from heavy_work(cluster, client, training, asked, rows // 5)
        yield _round_trips(cluster, client, training[["id"]])
    with Cluster(Path(mkdtemp(dir=folder))) as cluster, cluster.client() as client:
        (crowd := fitted("four parties", each)).save(cluster.crowd)
        cluster.serve_aggregator().wait_for("listening")
        starts = [seconds(partial(_start_node, cluster, agent.name)) for agent in crowd.crowd_.agents]
        yield from _costs("Crowd file", cluster, client, asked.drop(columns="outcome"), rival)
        yield Target(
            "Crowd file: seconds for a node to start and join", np.median(starts), at_most=1, form=".2f"
        )
        peak = max(megabytes for name, megabytes in peaks(cluster).items() if name != "aggregator")
        yield Target("Crowd file: peak MB of a node", peak, at_most=120, form=".0f")


def _start_node(cluster: Cluster, name: str) -> None:
    own = f"--crowd={cluster.crowd}", f"--name={name}", f"--join={cluster.address}"
    cluster.serve(name, "agent", *own, *cluster.certs("node", "service")).wait_for("joined")


def _costs(
    kind: str, cluster: Cluster, client: Client, asked: pd.DataFrame, rival: partial
) -> Iterator[Target | str]:
    rows = asked.dropna()[: min(ROWS_ALONE, len(asked) // 20)]
    with raw_requests(cluster, rows) as requests:
        raw = one_at_a_time(requests)
    requests = [partial(client.predict, rows[row : row + 1], id_column="id") for row in range(len(rows))]
    cost = one_at_a_time(requests)
    yield Target(f"{kind}: one row by `Client.predict`, {cost}", cost.calls, at_most=14, form=".1f")
    cost = from_threads(6 * requests, THREADS)
    yield Target(f"{kind}: each request from {THREADS} threads, {cost}", cost.calls, at_most=3, form=".1f")
    with ThreadPoolExecutor(THREADS) as pool:
        spent = profile(cluster, lambda: list(pool.map(call, 6 * requests)), 6 * len(requests))
    yield f"{kind}: each request from {THREADS} threads takes {spent}."
    ask = partial(client.predict, asked, id_column="id")
    ours, theirs = side_by_side(ask, rival, 9, partial(give_lulls, cluster))
    what = f"{kind}: {len(asked):,} rows, {ours:.3f} s over {os.cpu_count()}-thread LightGBM's {theirs:.3f} s"
    yield Target(what, ours / theirs, at_most=1.5, form=".2f")
    give_lulls(cluster)
    yield f"{kind}: {len(asked):,} rows take {profile(cluster, lambda: [ask() for _ in range(3)], 3)}."
    if len(asked) >= ROWS:  # fewer are indexed too quickly to time
        yield f"{kind}: {ROWS:,} ids are indexed afterwards, in {_indexing_seconds(cluster, ask):.2f} s."
    yield f"{kind}: one row by `Predict` takes {raw}, and {raw.tail:.0f} ms at the 99th percentile."


def _indexing_seconds(cluster: Cluster, ask: Callable[[], object]) -> float:
    """For all the rounds of one asking, once the aggregator has found a lull."""
    eventually(lambda: not backlog(cluster))
    askings = [ask() for _ in range(3)]
    waiting = backlog(cluster)
    eventually(lambda: backlog(cluster) < waiting)
    left = max(backlog(cluster), 1)
    return seconds(lambda: eventually(lambda: not backlog(cluster))) / left * waiting / len(askings)


def _round_trips(cluster: Cluster, client: Client, asked: pd.DataFrame) -> Target:
    def ask() -> None:
        assert not client.predict(asked[:1])["absent"].iloc[0]

    (trips,) = round_trips(cluster, ask)
    what = f"Parties {1000 * ROUND_TRIP:.0f} ms away: one row, {1000 * trips * ROUND_TRIP:.0f} ms, in round trips"
    return Target(what, trips, at_most=4, form=".1f")
