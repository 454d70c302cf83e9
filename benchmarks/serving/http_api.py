"""One row over HTTPS with a token, beside the same row over gRPC with mutual TLS, from one aggregator."""

import json
import ssl
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from time import process_time
from urllib.parse import urlsplit

import numpy as np
import psutil

from benchmarks.harness.clock import seconds
from benchmarks.harness.deployment import parties, train, with_ids
from benchmarks.harness.tables import split
from benchmarks.harness.targets import Target
from benchmarks.serving.latency import Request, raw_requests
from tests.cluster import Cluster
from wocbots.access import AGGREGATOR, Identity
from wocbots.launch.certificates import issue_token

TABLE = "german"
TURNS, ROWS_A_TURN = 30, 25


def http_api(folder: Path) -> Iterator[Target | str]:
    each = split(TABLE, 0)
    frame = with_ids(each.train, each.train_labels)
    with parties(folder, frame, each.parties, http=True) as cluster, train(cluster, frame) as client:
        client.predict(rows := frame[["id"]][:ROWS_A_TURN])  # or the first front to ask would match the ids
        with http_calls(cluster) as send, raw_requests(cluster, rows) as over_grpc:
            over_http = [partial(send, "/v1/predict", {"rows": [row]}) for row in rows.to_dict("records")]
            http, grpc = _in_turns(cluster, over_http, over_grpc)
    names = "wall time", "processor time of all six processes", "processor time of the aggregator"
    for name, ours, theirs in zip(names, http, grpc, strict=True):
        what = f"One row over HTTP, {name}: {ours:.1f} ms over gRPC's {theirs:.1f} ms"
        yield Target(what, ours / theirs, at_most=1.3, form=".2f")


@contextmanager
def http_calls(cluster: Cluster) -> Iterator[Callable[[str, dict[str, object]], object]]:
    """A function that posts a body to a path, or with no body gets it, on one connection that is kept open."""

    def send(path: str, body: dict[str, object]) -> object:
        connection.request(
            "POST" if body else "GET", path, json.dumps(body).encode() if body else None, headers
        )
        answer = json.load(response := connection.getresponse())
        assert response.status == 200, answer
        return answer

    authority, tomorrow = cluster.folder / "certs", datetime.now(UTC) + timedelta(1)
    token, _ = issue_token(authority, Identity("operator", "operator"), tomorrow)
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    url = urlsplit(cluster.running["aggregator"].wait_for("serving HTTP API")["url"])
    with closing(HTTPConnection(url.hostname, url.port)) as connection:
        connection.connect()
        tls = ssl.create_default_context(cafile=authority / "ca.pem")
        connection.sock = tls.wrap_socket(connection.sock, server_hostname=AGGREGATOR.host)
        yield send


def _in_turns(cluster: Cluster, *fronts: Sequence[Request]) -> list[np.ndarray]:
    """Each front's milliseconds for a request: the median wall time, and the mean processor time of all and of one."""
    processes = {name: psutil.Process(each.process.pid) for name, each in cluster.running.items()}

    def used() -> np.ndarray:
        spent = {name: sum(each.cpu_times()[:2]) for name, each in processes.items()}
        return np.array([process_time() + sum(spent.values()), spent["aggregator"]])

    for request in (request for requests in fronts for request in requests):  # to warm up
        request()
    walls, spent = [[], []], np.zeros((2, 2))
    for turn in range(TURNS):
        for which in (turn % 2, 1 - turn % 2):
            before = used()
            walls[which] += map(seconds, fronts[which])
            spent[which] += used() - before
    return [
        1000 * np.array([np.median(wall), *cpu / len(wall)]) for wall, cpu in zip(walls, spent, strict=True)
    ]
