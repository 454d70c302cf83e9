"""What blind matching costs four parties, in curve multiplications and beside plain ids."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import pandas as pd

from benchmarks.harness.clock import cost, seconds, side_by_side
from benchmarks.harness.cores import busy_cores
from benchmarks.harness.deployment import give_lulls, parties, round_trips, train, wait_for_tags, with_ids
from benchmarks.harness.tables import split
from benchmarks.harness.targets import Target
from benchmarks.privacy.oprf_costs import profile, x25519_seconds
from benchmarks.speed.in_process import ROWS, resampled
from tests.cluster import Cluster
from wocbots.privacy import oprf

TABLE = "adult"
TRAINING_ROWS = 5000
BIG_PARTY = 1_000_000


def matching(folder: Path) -> Iterator[Target | str]:
    each, asked = split(TABLE, 0), with_ids(*resampled(TABLE, ROWS))
    training = with_ids(each.train, each.train_labels, "t")[:TRAINING_ROWS]
    with ExitStack() as stack:
        blind = stack.enter_context(parties(folder, pd.concat([training, asked]), each.parties))
        client, ids = stack.enter_context(train(blind, training)), asked[["id"]]
        plain = stack.enter_context(_in_house_copy(blind, Path(mkdtemp(dir=folder))))
        rival = stack.enter_context(plain.client())
        wait_for_tags(blind)
        before, taken = x25519_seconds(), cost(partial(client.predict, ids))
        unit = np.mean([before, x25519_seconds()])
        what = (
            f"One of {len(ids):,} new ids with four parties, in X25519 multiplications: "
            f"{1e6 * taken.processor / len(ids):.0f} µs over {1e6 * unit:.0f} µs"
        )
        yield Target(what, taken.processor / len(ids) / unit, at_most=18, form=".1f")
        for rows, turns in ((ids[:1], 1000), (ids, 40)):
            asking = partial(client.predict, rows), partial(rival.predict, rows)
            ours, theirs = side_by_side(*asking, turns, partial(give_lulls, blind, plain))
            what = f"{len(rows):,} seen before: {1000 * ours:.1f} ms over {1000 * theirs:.1f} ms in-house"
            yield Target(what, ours / theirs, at_most=1.1, form=".2f")
        yield _new_id(blind, client, ids)
    yield from profile()
    yield _busy_cores()


def _in_house_copy(blind: Cluster, folder: Path) -> Cluster:
    """The same release, served a second time."""
    names = sorted(blind.running.keys() - {"aggregator"})
    plain = blind.copy_to(folder)
    plain.serve_aggregator(*(f"--in-house={name}" for name in names)).wait_for("listening")
    for name in names:
        plain.serve_party(name).wait_for("joined")
    return plain


def _busy_cores() -> Target:
    """One process tags ids, as a party on a machine of its own does."""
    inputs = oprf.inputs_of(map(str, range(2 * ROWS)))
    return busy_cores(f"Tag {len(inputs):,} ids", partial(oprf.Key(oprf.new_seed()).tags, inputs))


def _new_id(cluster: Cluster, client, seen: pd.DataFrame) -> Target:
    """Each id is held by all, and is made new by forgetting it."""
    fresh = seen[1:31]
    client.forget(*fresh["id"])
    rows = (fresh[row : row + 1] for row in range(len(fresh)))
    old, new = round_trips(cluster, partial(client.predict, seen[:1]), lambda: client.predict(next(rows)))
    what = f"One new id: {new:.1f} round trips against {old:.1f}, in whole exchanges more"
    return Target(what, round(new - old), at_most=1, form="d")


def restart(folder: Path) -> Iterator[Target | str]:
    ids = with_ids(pd.DataFrame({"x": np.random.default_rng(0).normal(size=BIG_PARTY)}), 0)
    with parties(folder, ids, [["x"]]) as cluster:
        first = seconds(partial(wait_for_tags, cluster))
        again = seconds(lambda: cluster.restart("party-1").wait_for("joined"))
        new = cluster.entries("party-1", "ids tagged")[-1]["new"]
    yield Target("A party with 1,000,000 ids restarts: ids tagged again", new, at_most=0, form="d")
    yield f"It tagged its ids in {first:.0f} s at first. Its restart, with reading its file, took {again:.1f} s."
