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
from benchmarks.serving.floor import profile
from tests.cluster import Cluster, eventually
from wocbots import Client
from wocbots.aggregator.aggregator import AggregatorOptions
from wocbots.errors import LimitError

BATCHES = 4
USUAL_REQUESTS = 100
ERASURES = 10  # of one id each, since only some leave copies in the file's pages
FLOOD = 2 * AggregatorOptions.most_requests  # requests that one client keeps under way

Span = tuple[float, float]


def heavy_work(
    cluster: Cluster, client: Client, training: pd.DataFrame, asked: pd.DataFrame, new_ids: int
) -> Iterator[Target | str]:
    """The `asked` rows have been decided, and have no outcomes yet."""

    def decide_new_ids() -> None:
        batches = np.char.add("new", np.arange(new_ids).astype(str)).reshape(BATCHES, -1)
        with ThreadPoolExecutor(BATCHES) as pool:
            list(pool.map(client.predict, (pd.DataFrame({"id": each}) for each in batches)))
        eventually(lambda: not backlog(cluster))

    def ask_too_much(rows: int, requests: int) -> None:
        def ask(frame: pd.DataFrame) -> None:
            started = monotonic()
            try:
                client.predict(frame, what_if=True)
            except LimitError:
                refusals.append(monotonic() - started)

        with ThreadPoolExecutor(FLOOD) as pool:
            list(pool.map(ask, [asked[["id"]][:rows]] * requests))

    refusals: list[float] = []
    jobs: dict[str, Callable[[], object]] = {
        f"{FLOOD} batches of 1,000 at once from one client": partial(ask_too_much, 1000, FLOOD),
        f"{FLOOD} single rows at a time from one client": partial(ask_too_much, 1, 10 * FLOOD),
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
            slowest, median = np.percentile(_seconds_during(job, spans), [100, 50])
            what = (
                f"The slowest row during {name}, {1000 * slowest:.0f} ms over the usual {1000 * usual:.1f} ms"
            )
            yield Target(f"{what} (median {1000 * median:.0f} ms)", slowest / usual, at_most=25, form=".0f")
    refusal = np.median(refusals)
    what = (
        f"The median of that client's {len(refusals):,} refusals, {1000 * refusal:.0f} ms over the usual row"
    )
    yield Target(what, refusal / usual, at_most=25, form=".0f")
    refusals.clear()
    spent = profile(cluster, partial(ask_too_much, 1, 10 * FLOOD), 10 * FLOOD)
    yield f"In a flood of single rows, {len(refusals) / (10 * FLOOD):.0%} are refused, and each takes {spent}."


def _seconds_during(job: Callable[[], object], spans: list[Span]) -> list[float]:
    started = monotonic()
    job()
    ended = monotonic()
    eventually(lambda: spans[-1][1] > ended)
    return [end - start for start, end in spans if end > started and start < ended]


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
