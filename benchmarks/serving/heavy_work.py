"""How long another caller's one-row request can take while the aggregator does heavy work."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from threading import Thread
from time import monotonic

import numpy as np
import pandas as pd

from benchmarks.harness.deployment import TRAIN, backlog
from benchmarks.harness.targets import Target
from tests.cluster import Cluster, eventually
from wocbots import Client

BATCHES = 4
USUAL_REQUESTS = 100
ERASURES = 10  # of one id each, since only some make the aggregator rewrite its file

Span = tuple[float, float]


def heavy_work(
    cluster: Cluster, client: Client, training: pd.DataFrame, asked: pd.DataFrame, new_ids: int
) -> Iterator[Target]:
    """The `asked` rows have been decided, and have no outcomes yet."""

    def decide_new_ids() -> None:
        batches = np.char.add("new", np.arange(new_ids).astype(str)).reshape(BATCHES, -1)
        with ThreadPoolExecutor(BATCHES) as pool:
            list(pool.map(client.predict, (pd.DataFrame({"id": each}) for each in batches)))
        eventually(lambda: not backlog(cluster))

    jobs: dict[str, Callable[[], object]] = {
        f"four batches of {new_ids // BATCHES:,} new ids": decide_new_ids,
        f"a report of {len(asked):,} outcomes": partial(client.report_outcomes, asked[["id", "outcome"]]),
        "a training": partial(client.train, training[["id", "outcome"]], **TRAIN, everyone=True),
        "a backup": partial(client.backup, cluster.folder / "heavy.backup"),
        f"{ERASURES} erasures": lambda: [client.forget(each) for each in asked["id"][:ERASURES]],
    }
    with _probing(cluster, training["id"].iloc[0]) as spans:
        eventually(lambda: len(spans) > USUAL_REQUESTS)
        usual = np.median(np.diff(spans))
        for name, job in jobs.items():
            slowest = _slowest_during(job, spans)
            what = (
                f"The slowest row during {name}, {1000 * slowest:.0f} ms over the usual {1000 * usual:.1f} ms"
            )
            yield Target(what, slowest / usual, at_most=25, form=".0f")


def _slowest_during(job: Callable[[], object], spans: list[Span]) -> float:
    started = monotonic()
    job()
    ended = monotonic()
    eventually(lambda: spans[-1][1] > ended)
    return max(end - start for start, end in spans if end > started and start < ended)


@contextmanager
def _probing(cluster: Cluster, row_id: str) -> Iterator[list[Span]]:
    """Give a growing list of when each request began and ended. The monotonic clock is the same in all processes."""
    spans: list[Span] = []
    command = "-m", "benchmarks.harness.prober", cluster.address, cluster.bundle("web", "client"), row_id
    with subprocess.Popen([sys.executable, *command], stdout=subprocess.PIPE) as prober:

        def read() -> None:
            for line in prober.stdout:
                spans.append(tuple(map(float, line.split())))

        reading = Thread(target=read)
        reading.start()
        try:
            yield spans
        finally:
            prober.kill()
            reading.join()
