"""Every feature through each interface that has it, on one row and on many, beside the fastest peer that runs here.

The crowd is one owner's, on four nodes, so that its rows carry the cells that the peers are given. A peer runs in this
process, and keeps no record. A command's time includes starting Python.
"""

import sqlite3
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import count, product
from pathlib import Path
from statistics import median
from tempfile import mkdtemp
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.inspection import partial_dependence
from sklearn.metrics import roc_auc_score

from benchmarks.harness.clock import seconds
from benchmarks.harness.deployment import backlog, http_flags, with_ids
from benchmarks.harness.report import markdown
from benchmarks.harness.tables import split
from benchmarks.serving.http_api import http_calls
from benchmarks.serving.latency import raw_stub
from benchmarks.speed.costs import fitted
from benchmarks.speed.in_process import resampled
from tests.cluster import Cluster, eventually
from wocbots.crowd.limits import PAGE
from wocbots.v1 import aggregator_pb2 as pb
from wocbots.v1 import monitor_pb2, records_pb2

TABLE = "adult"
REPEATS = 5  # of a call on one row; a command, and a call on many rows, is timed once

Call = Callable[[], object]


class Inputs:
    """Rows with ids of their own, and the ways to ask about them. Each way returns its call, ready to be timed."""

    _numbers = count()

    def __init__(self, cluster: Cluster, ways: tuple[Any, ...], rows: int, decided: bool) -> None:
        self.cluster, (self.client, self.stub, self._http, self.trees) = cluster, ways
        self.name = cluster.folder / f"inputs-{next(self._numbers)}"
        self.rows = with_ids(*resampled(TABLE, rows), self.name.name)
        self.cells, self.asked = self.rows.drop(columns=["id", "outcome"]), self.rows.drop(columns="outcome")
        self.id, self.page = self.rows["id"].iloc[0], min(rows, PAGE)
        if decided:
            self.decision = int(self.client.predict(self.rows)["decision"].iloc[0])
            eventually(lambda: not backlog(cluster))

    def command(self, name: str, *words: object) -> Call:
        own = (
            name,
            f"grpc://{self.cluster.address}",
            *map(str, words),
            *self.cluster.certs("operator", "operator"),
        )
        return partial(
            subprocess.run, [sys.executable, "-m", "wocbots_cli", *own], check=True, capture_output=True
        )

    def http(self, path: str, **body: object) -> Call:
        return partial(self._http, f"/v1/{path}", body)

    def file(self) -> str:
        self.rows.to_csv(path := f"{self.name}.csv", index=False)
        return path

    def records(self, *columns: str) -> list[dict[str, Any]]:
        rows = self.rows[list(columns)] if columns else self.asked
        return rows.astype(object).where(rows.notna(), None).to_dict("records")

    def sql(self, statement: str, many: bool = False) -> Call:
        """Run a statement on a plain SQLite table of these rows, with an index on the id."""
        database = sqlite3.connect(f"{self.name}.db")
        self.rows.set_index("id").to_sql("decisions", database)
        values = self.rows[["outcome", "id"]].to_numpy().tolist()

        def run() -> None:
            with closing(database), database:
                database.executemany(statement, values) if many else database.execute(statement).fetchall()

        return run


class Feature(NamedTuple):
    peer: str
    calls: Callable[[Inputs], dict[str, Callable[[], Call]]]  # by interface, each not yet prepared
    decided: bool = True  # whether its rows are decided beforehand


def _predict(reasons: int, it: Inputs) -> dict[str, Callable[[], Call]]:
    return {
        "command": lambda: it.command(
            "predict", it.file(), f"--reasons={reasons}", f"--out={it.name}.out.csv"
        ),
        "Python": lambda: partial(it.client.predict, it.asked, reasons=reasons),
        "gRPC": lambda: partial(it.stub.Predict, pb.PredictRequest(rows=it.records(), reasons=reasons)),
        "HTTP": lambda: it.http("predict", rows=it.records(), reasons=reasons),
        "peer": lambda: partial(it.trees.predict, it.cells, pred_contrib=bool(reasons)),
    }


def _explain(it: Inputs) -> dict[str, Callable[[], Call]]:
    return {
        "command": lambda: it.command("explain", f"--decision={it.decision}"),
        "Python": lambda: partial(it.client.explain, decision=it.decision),
        "gRPC": lambda: partial(it.stub.Explain, pb.ExplainRequest(decision=it.decision)),
        "HTTP": lambda: it.http(f"decisions/{it.decision}/explanation"),
        "peer": lambda: partial(it.trees.predict, it.cells[:1], pred_contrib=True),
    }


def _outcomes(it: Inputs) -> dict[str, Callable[[], Call]]:
    report = pb.ReportOutcomesRequest(ids=it.rows["id"], labels=it.rows["outcome"].astype(str))
    return {
        "command": lambda: it.command("outcomes", it.file()),
        "Python": lambda: partial(it.client.report_outcomes, it.rows),
        "gRPC": lambda: partial(it.stub.ReportOutcomes, report),
        "HTTP": lambda: it.http("outcomes", outcomes=it.records("id", "outcome")),
        "peer": lambda: it.sql("UPDATE decisions SET outcome = 1 - ? WHERE id = ?", many=True),
    }


def _decisions(it: Inputs) -> dict[str, Callable[[], Call]]:
    return {
        "command": lambda: it.command("decisions", f"--last={it.page}", f"--out={it.name}.csv"),
        "Python": lambda: partial(it.client.decisions, last=it.page),
        "gRPC": lambda: partial(it.stub.ListDecisions, records_pb2.ListDecisionsRequest(most=it.page)),
        "peer": lambda: it.sql(f"SELECT * FROM decisions LIMIT {it.page}"),
    } | ({"HTTP": lambda: it.http("decisions/1")} if it.page == 1 else {})


def _evaluate(it: Inputs) -> dict[str, Callable[[], Call]]:
    def score(path: str) -> None:
        rows = pd.read_csv(path, dtype=it.cells.dtypes.to_dict())
        roc_auc_score(rows["outcome"], it.trees.predict_proba(rows[it.cells.columns])[:, 1])

    return {"command": lambda: it.command("evaluate", it.file()), "peer": lambda: partial(score, it.file())}


def _effects(it: Inputs) -> dict[str, Callable[[], Call]]:
    def curves(rows: pd.DataFrame) -> None:
        for column in (numbers := rows.select_dtypes("number").columns):
            partial_dependence(
                it.trees, rows.astype(dict.fromkeys(numbers, float)), [column], grid_resolution=10
            )

    return {
        "command": lambda: it.command("effects"),
        "Python": lambda: it.client.effects,
        "gRPC": lambda: partial(it.stub.ShowEffects, pb.ShowEffectsRequest()),
        "peer": lambda: partial(curves, resampled(TABLE, 100)[0]),
    }


def _monitor(it: Inputs) -> dict[str, Callable[[], Call]]:
    given = np.random.default_rng(0).random((2, it.client.count_decisions()))
    return {
        "command": lambda: it.command("monitor"),
        "Python": lambda: it.client.monitor,
        "gRPC": lambda: partial(it.stub.Monitor, monitor_pb2.MonitorRequest()),
        "peer": lambda: partial(roc_auc_score, given[0] < 0.5, given[1]),
    }


def _backup(it: Inputs) -> dict[str, Callable[[], Call]]:
    def copy() -> None:
        with closing(sqlite3.connect(it.cluster.crowd)) as crowd, closing(sqlite3.connect(it.name)) as backup:
            crowd.backup(backup)

    return {
        "command": lambda: it.command("backup", f"--out={it.name}"),
        "Python": lambda: partial(it.client.backup, it.name),
        "gRPC": lambda: lambda: sum(len(each.data) for each in it.stub.Backup(records_pb2.BackupRequest())),
        "peer": lambda: copy,
    }


def _forget(it: Inputs) -> dict[str, Callable[[], Call]]:
    return {
        "command": lambda: it.command("forget", it.id),
        "Python": lambda: partial(it.client.forget, it.id),
        "gRPC": lambda: partial(it.stub.Forget, records_pb2.ForgetRequest(ids=[it.id])),
        "peer": lambda: it.sql(f"DELETE FROM decisions WHERE id = '{it.id}'"),
    }


FEATURES = {
    "predict": Feature("LightGBM", partial(_predict, 0), decided=False),
    "reasons": Feature("LightGBM's SHAP values", partial(_predict, 3), decided=False),
    "explain": Feature("LightGBM's SHAP values", _explain),
    "outcomes": Feature("SQLite's UPDATE", _outcomes),
    "decisions": Feature("SQLite's SELECT", _decisions, decided=False),
    "evaluate": Feature("LightGBM and scikit-learn", _evaluate, decided=False),
    "effects": Feature("partial dependence on 100 rows", _effects, decided=False),
    "monitor": Feature("scikit-learn's ROC AUC", _monitor, decided=False),
    "backup": Feature("SQLite's backup", _backup, decided=False),
    "forget": Feature("SQLite's DELETE", _forget),
}
INTERFACES = "command", "Python", "gRPC", "HTTP", "peer"
FEWEST_TO_SCORE = 100  # rows, which `evaluate` is given in place of one


def features(folder: Path, many: int) -> Iterator[str]:
    each = split(TABLE, 0)
    with Cluster(Path(mkdtemp(dir=folder))) as cluster, cluster.client(timeout=600) as client:
        agents = (f"--agent={','.join(own)}" for own in each.parties)
        cluster.fit(with_ids(each.train[:5000], each.train_labels[:5000]), "--target=outcome", *agents)
        cluster.serve_aggregator(*http_flags(cluster))
        cluster.wait_for(*(cluster.serve_agent(f"agent-0{number}").name for number in range(1, 5)))
        trees, lines = fitted("LightGBM", each), []
        for rows, name in product((1, many), FEATURES):
            with (
                raw_stub(cluster) as stub,
                http_calls(cluster) as http,
            ):  # afresh, since an idle one is closed
                stub.Describe(pb.DescribeRequest())
                lines.append(_line(name, rows, partial(Inputs, cluster, (client, stub, http, trees))))
    yield markdown(["feature", "rows", *(f"{name}, ms" for name in INTERFACES), "peer"], lines)


def _line(name: str, rows: int, inputs: Callable[[int, bool], Inputs]) -> list[str]:
    feature, times = FEATURES[name], 1 if rows > 1 else REPEATS
    rows = max(rows, FEWEST_TO_SCORE) if name == "evaluate" else rows
    offered, cells = feature.calls(inputs(rows, False)), []
    for interface in INTERFACES:
        turns = range(0 if interface not in offered else 1 if interface == "command" else times)
        taken = [seconds(feature.calls(inputs(rows, feature.decided))[interface]()) for _ in turns]
        cells.append(f"{1000 * median(taken):,.1f}" if taken else "")
    return [name, f"{rows:,}", *cells, feature.peer]
