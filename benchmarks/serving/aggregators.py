"""What a request costs each kind of process on PostgreSQL, and so how throughput grows with aggregators.

A small machine can't run many aggregators at full speed. So the ceilings come from processor time: an aggregator and
a node each use about one core, and the database's writers take turns.
"""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from operator import call
from pathlib import Path
from tempfile import mkdtemp
from unittest.mock import patch

import pandas as pd
import psutil

from benchmarks.harness.clock import processor_seconds
from benchmarks.harness.deployment import train, with_ids
from benchmarks.harness.report import markdown
from benchmarks.harness.tables import split
from benchmarks.harness.targets import Target
from benchmarks.serving.latency import Request, raw_requests
from tests.postgres import PASSWORD, Postgres, running_postgres
from tests.processes.replicated import ReplicatedCluster

TABLE = "german"
COMMITS = "commits"
ROWS, REQUESTS = 100, 600
LOADS = (1, 1), (1, 16), (2, 1), (2, 16)  # aggregators, and callers at each


def aggregators(folder: Path) -> Iterator[Target | str]:
    each = split(TABLE, 0)
    frame = with_ids(each.train, each.train_labels)
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, PGPASSWORD=PASSWORD))
        postgres = stack.enter_context(running_postgres(syncs=True))
        cluster = stack.enter_context(ReplicatedCluster(Path(mkdtemp(dir=folder)), postgres.url()))
        for name in cluster.addresses:
            cluster.serve_replica(name)
        for number, columns in enumerate(each.parties, 1):
            frame[["id", *columns]].to_csv(cluster.file_of(f"party{number}"), index=False)
            cluster.serve_node(f"party{number}-1", state=cluster.folder / f"party{number}")
        cluster.wait_for_nodes(**{f"party{number + 1}": 1 for number in range(len(each.parties))})
        stack.enter_context(train(cluster, frame)).predict(rows := frame[["id"]][:ROWS])
        fronts = [stack.enter_context(raw_requests(cluster, rows, at)) for at in cluster.addresses.values()]
        _send(fronts, 4, ROWS)  # to warm up
        costs = pd.DataFrame(
            {load: _costs(cluster, postgres, fronts[: load[0]], load[1]) for load in LOADS}
        ).T
    growth = 2 * costs["aggregators"][1, 16] / costs["aggregators"][2, 16]
    yield Target(
        "Requests a second that two aggregators' processor time allows, over one's",
        growth,
        at_least=1.6,
        form=".2f",
    )
    alone = 2 * costs["aggregators"][1, 1] / costs["aggregators"][2, 1]
    yield f"With one caller at each, so that every round has one row, that ratio is {alone:.2f}.\n"
    cells = ([*map(str, load), *(f"{each:.2f}" for each in row)] for load, row in costs.iterrows())
    yield markdown(
        ["Aggregators", "Callers at each", *(name if name == COMMITS else f"ms of {name}" for name in costs)],
        cells,
    )
    busy = costs.loc[LOADS[-1]]
    yield f"With {LOADS[-1][1]} callers, an aggregator allows {1000 / busy['aggregators']:,.0f} requests a second."
    for name in ("one node", "PostgreSQL"):
        yield (
            f"One core for {name} allows {1000 / busy[name]:,.0f}, "
            f"which is the work of {busy['aggregators'] / busy[name]:.1f} aggregators."
        )
    yield f"Commits take turns. If each takes 1 ms, they allow {1000 / busy[COMMITS]:,.0f} requests a second."


def _send(fronts: Sequence[Sequence[Request]], callers: int, count: int) -> None:
    """Send so many requests in all, from so many threads at each aggregator."""
    with ExitStack() as stack:
        pools = [stack.enter_context(ThreadPoolExecutor(callers)) for _ in fronts]
        shares = [[front[number % len(front)] for number in range(count // len(fronts))] for front in fronts]
        for answers in [pool.map(call, share) for pool, share in zip(pools, shares, strict=True)]:
            list(answers)


def _costs(
    cluster: ReplicatedCluster, postgres: Postgres, fronts: Sequence[Sequence[Request]], callers: int
) -> pd.Series:
    """Return the milliseconds that each request took of each kind of process, and its share of a commit."""
    names, nodes = list(cluster.addresses)[: len(fronts)], cluster.running.keys() - cluster.addresses.keys()
    (backend,) = postgres.execute("SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'")
    server = psutil.Process(backend[0]).ppid()

    def seconds_of(name: str) -> float:
        return processor_seconds(cluster.running[name].process.pid)

    def used() -> pd.Series:
        return pd.Series(
            {
                "aggregators": sum(map(seconds_of, names)),
                "PostgreSQL": processor_seconds(server),
                "one node": sum(map(seconds_of, nodes)) / len(nodes),
                COMMITS: int(postgres.execute("SELECT pg_current_xact_id()::text")[0][0]) / 1000,
            }
        )

    before = used()
    _send(fronts, callers, REQUESTS)
    return (used() - before) * 1000 / REQUESTS
