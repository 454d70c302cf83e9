"""One row from a crowd in PostgreSQL, beside the same row from the same crowd in a file. Both sync every commit."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import mkdtemp
from unittest.mock import patch
from uuid import uuid4

import numpy as np
import psutil

from benchmarks.harness.clock import seconds
from benchmarks.harness.deployment import parties, train, with_ids
from benchmarks.harness.tables import split
from benchmarks.harness.targets import Target
from benchmarks.serving.latency import raw_requests
from tests.postgres import PASSWORD, running_postgres
from wocbots.store.location import locate
from wocbots.store.restoring import move

TABLE = "german"
TURNS, ROWS_A_TURN = 30, 25


def postgresql(folder: Path) -> Iterator[Target | str]:
    each = split(TABLE, 0)
    frame = with_ids(each.train, each.train_labels)
    rows = frame[["id"]][:ROWS_A_TURN]
    with (
        running_postgres(syncs=True) as server,
        patch.dict("os.environ", PGPASSWORD=PASSWORD),
        parties(folder, frame, each.parties) as on_file,
        train(on_file, frame) as client,
    ):
        client.predict(rows)  # which matches the ids
        with on_file.copy_to(Path(mkdtemp(dir=folder))) as on_database:
            move(on_database.crowd, locate(url := server.new_schema()))
            on_database.crowd = url
            on_database.serve_aggregator().wait_for("listening")
            for name in on_file.running.keys() - {"aggregator"}:
                on_database.serve_party(name)
            on_database.wait_for(*on_file.states())
            database = psutil.Process(server.pid).children()
            aggregators = [
                [psutil.Process(each.running["aggregator"].process.pid)] for each in (on_file, on_database)
            ]
            with raw_requests(on_file, rows) as to_file, raw_requests(on_database, rows) as to_database:
                for request in *to_file, *to_database:  # to warm up
                    _with_new_id(request)
                walls, before = ([], []), _processor_seconds(*aggregators, database)
                for turn in range(TURNS):
                    for which in (turn % 2, 1 - turn % 2):
                        walls[which].extend(map(_with_new_id, (to_file, to_database)[which]))
                used = 1000 * (_processor_seconds(*aggregators, database) - before) / len(walls[0])
    file, shared = 1000 * np.median(walls, axis=1)
    yield Target(
        f"One row on PostgreSQL: {shared:.1f} ms over SQLite's {file:.1f} ms",
        shared / file,
        at_most=1.5,
        form=".2f",
    )
    yield (
        f"For each row the aggregator uses {used[0]:.1f} ms of processor time with SQLite, and {used[1]:.1f} ms "
        f"with PostgreSQL. The server uses {used[2]:.1f} ms."
    )


def _with_new_id(request) -> float:
    """Return the seconds that a request takes. It has a request id, as the clients' requests do."""
    request.args[0].request_id = uuid4().hex
    return seconds(request)


def _processor_seconds(*groups: list[psutil.Process]) -> np.ndarray:
    return np.array(
        [sum(sum(each.cpu_times()[:2]) for each in group if each.is_running()) for group in groups]
    )
