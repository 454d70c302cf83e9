"""The reference for the Prometheus metrics, from the calls that declare them."""

import ast
from pathlib import Path

from docs.generate.markdown import prose, table

ROOT = Path(__file__).parents[2]
PACKAGES = "wocbots", "agent_node", "aggregator_service", "arena_service", "services"
KINDS = {"Counter": "counter", "Gauge": "gauge", "GaugeMetricFamily": "gauge", "Histogram": "histogram"}


def page():
    yield "# Metrics"
    yield (
        "A service that is given `--metrics HOST:PORT` serves its own of these for Prometheus. Metrics have no\n"
        "login. They hold counts, timings, and each month's means and scores. They name agents, callers, and the\n"
        "columns of requests that have drifted. Only a party's own metrics name its columns."
    )
    yield table(("Metric", "Kind", "Labels", "Meaning"), sorted(declared()))


def declared():
    for path in (path for package in PACKAGES for path in (ROOT / package).rglob("*.py")):
        source = path.read_text(encoding="utf-8")
        for call in ast.walk(ast.parse(source)) if "prometheus_client" in source else ():
            if (
                isinstance(call, ast.Call)
                and (kind := KINDS.get(ast.unparse(call.func)))
                and len(call.args) > 1
            ):
                given = [*call.args, *(each.value for each in call.keywords if each.arg == "labels")]
                name, meaning, labels, *_ = *map(ast.literal_eval, given), ()
                name += "_total" if kind == "counter" else ""
                yield f"`{name}`", kind, ", ".join(f"`{each}`" for each in labels), prose(meaning)
