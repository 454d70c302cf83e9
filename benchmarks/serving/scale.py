"""How a served crowd bears more: training rows, parties, and stored decisions."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from itertools import count, pairwise
from pathlib import Path
from tempfile import mkdtemp
from uuid import uuid4

import numpy as np
import pandas as pd

from benchmarks.harness.clock import seconds, side_by_side
from benchmarks.harness.deployment import add_parties, parties, peaks, train, with_ids
from benchmarks.harness.tables import split
from benchmarks.harness.targets import Target
from benchmarks.serving.floor import one_row_beside_its_floor
from benchmarks.serving.latency import one_at_a_time
from benchmarks.speed.in_process import ROWS, resampled
from tests.cluster import Cluster
from wocbots import Client, CrowdClassifier
from wocbots.crowd.answers import Batch
from wocbots.crowd.local_runner import LocalRunner
from wocbots.crowd.tally import tally
from wocbots.data.columns.parsing import parse
from wocbots.store import at_rest
from wocbots.store.crowd.decisions import Origin

TABLE = "adult"
PARTIES = 4, 16, 40


def training_rows(folder: Path) -> Iterator[Target | str]:
    def trained(rows: int) -> tuple[float, dict[str, float]]:
        frame = with_ids(*resampled(TABLE, rows))
        with parties(folder, frame, split(TABLE, 0).parties, in_house=True) as cluster:
            train(cluster, frame[:1000]).close()  # so that loading torch is not timed
            return seconds(lambda: train(cluster, frame, everyone=True).close()), peaks(cluster)

    (before, _), (long, memory), (after, _) = map(trained, (ROWS, 10 * ROWS, ROWS))
    short = (before + after) / 2
    yield Target(
        f"Four in-house parties train on 1,000,000 rows over 100,000: {long:.1f} s over {short:.1f} s",
        long / short,
        at_most=12,
        form=".1f",
    )
    yield f"Peak MB in training on 1,000,000 rows: {', '.join(f'{name} {peak:.0f}' for name, peak in memory.items())}."


def more_parties(folder: Path) -> Iterator[Target | str]:
    """One crowd grows, and is trained afresh at each size. Each party has two of the columns."""
    frame = with_ids(*resampled(TABLE, 1000))
    columns = frame.columns.drop(["id", "outcome"])
    own = [np.take(list(columns), [2 * party, 2 * party + 1], mode="wrap") for party in range(PARTIES[-1])]
    with parties(folder, frame, []) as cluster:
        for before, number in pairwise((0, *PARTIES)):
            add_parties(cluster, frame, own[before:number])
            with train(cluster, frame, everyone=True) as client:
                assert len(client.status().members) == number
                assert not client.predict(frame[:1])["absent"].str.contains("connect|time").any()
                requests = [partial(client.predict, frame[["id"]][row : row + 1]) for row in range(200)]
                cost = one_at_a_time(requests)
                what = f"One row with {number} parties: {cost}"
                if number < PARTIES[-1]:
                    yield f"{what}, or {cost.calls:.0f}."
                else:
                    yield Target(what, cost.calls, at_most=80, form=".0f")
                    yield from one_row_beside_its_floor(cluster, requests[0])


def stored_decisions(folder: Path) -> Iterator[Target]:
    """Two aggregators take turns: one with 10,000 decisions, and one with 1,000,000, all on ids of their own."""
    frame = with_ids(*resampled(TABLE, 2000))
    with ExitStack() as stack:
        clusters = [stack.enter_context(_with_decisions(folder, frame, rows)) for rows in (10_000, 1_000_000)]
        clients = [stack.enter_context(cluster.client()) for cluster in clusters]
        for what, work in (
            ("one-row prediction", _predict),
            ("look-up by id", _look_up),
            ("one-row outcome", _report),
        ):
            few, many = side_by_side(*(partial(work, client, frame, count()) for client in clients), 100)
            what = f"A {what}, with 1,000,000 decisions over 10,000: {1000 * many:.1f} ms over {1000 * few:.1f} ms"
            yield Target(what, many / few, at_most=1.5, form=".2f")


def _with_decisions(folder: Path, frame: pd.DataFrame, decisions: int) -> Cluster:
    """They are asked for 100 at a time, so there is a stored round for each hundred."""
    cluster = Cluster(Path(mkdtemp(dir=folder)))
    CrowdClassifier(split(TABLE, 0).parties, random_state=0).fit(
        frame.drop(columns=["id", "outcome"]), frame["outcome"]
    ).save(cluster.crowd)
    with at_rest.writing(cluster.crowd) as file, file.transaction():
        crowd = file.crowd()
        transcript = LocalRunner(crowd, file.models(crowd)).hold_round(
            Batch(100, (), parse(frame[:100], crowd.schema.columns))
        )
        given = tally(crowd, transcript).verdicts.probability
        for ids in np.random.default_rng(0).permutation(decisions).reshape(-1, 100):
            file.decisions.add(
                crowd.version,
                [_id(each) for each in ids],
                transcript,
                given,
                Origin("web", request=uuid4().hex),
            )
    cluster.serve_aggregator()
    cluster.serve(
        "node",
        "agent",
        f"--crowd={cluster.crowd}",
        f"--join={cluster.address}",
        *cluster.certs("node", "service"),
    )
    cluster.wait_for("agent-01")
    return cluster


def _id(number: int) -> str:
    return f"c{number:09}"


def _predict(client: Client, frame: pd.DataFrame, turns: Iterator[int]) -> None:
    client.predict(frame[:1].assign(id=f"{_id(97 * next(turns))}-new"), id_column="id")


def _look_up(client: Client, frame: pd.DataFrame, turns: Iterator[int]) -> None:
    client.explain(_id(97 * next(turns)))


def _report(client: Client, frame: pd.DataFrame, turns: Iterator[int]) -> None:
    assert client.report_outcomes(frame[["outcome"]][:1].assign(id=_id(97 * next(turns))), id_column="id").new
