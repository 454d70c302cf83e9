"""How the live releases are doing, as Prometheus metrics: the last twelve months, and drift in recent requests."""

import asyncio
import logging
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, wait
from time import monotonic

import numpy as np
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from wocbots.aggregator.aggregator import Aggregator
from wocbots.errors import WocbotsError
from wocbots.monitoring.report import MonitorReport, Period

log = logging.getLogger(__name__)

MONTHS = 12
FRESH_SECONDS = 600  # for which the months are not worked out again
WAIT_SECONDS = 3  # after which a scrape gets the earlier figures

_BY_MONTH = {  # each metric's name after "wocbots_month_", and its meaning
    "decisions": "Stored decisions of the month",
    "outcomes_known": "Share of the month's cases that have an outcome",
    "absent": "Share of the month's decisions that lacked some agent's opinion",
    "mean_prediction": "Mean probability or predicted number of the month's verdicts",
    "psi": "Population stability index of the month's predictions, against the first month",
    "score": "ROC AUC for yes or no, and otherwise D²; only for a month with 95% of its outcomes",
    "calibration_gap": "Mean outcome less mean prediction; only for a month with 95% of its outcomes",
    "warnings": "Warnings on the month, as `wocbots monitor --since` gives them for twelve months",
}


class MonitorMetrics(Collector):
    """Works the months out on the aggregator's event `loop`, and only when they are scraped."""

    def __init__(self, aggregator: Aggregator, loop: asyncio.AbstractEventLoop) -> None:
        self._aggregator, self._loop = aggregator, loop
        self._reports: list[MonitorReport] = []
        self._refreshing: Future[None] | None = None
        self._due = 0.0

    def describe(self) -> list[GaugeMetricFamily]:
        """Name no metric, or registering this would collect them, and wait on the loop that it runs on."""
        return []

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield self._drifted()
        if monotonic() >= self._due and (self._refreshing is None or self._refreshing.done()):
            self._refreshing = asyncio.run_coroutine_threadsafe(self._refresh(), self._loop)
            wait([self._refreshing], WAIT_SECONDS)
        gauges = {
            name: GaugeMetricFamily(f"wocbots_month_{name}", meaning, labels=["question", "month"])
            for name, meaning in _BY_MONTH.items()
        }
        for report in self._reports:
            for period in report.periods:
                for name, value in _values(report, period).items():
                    if value is not None:
                        gauges[name].add_metric([report.question, period.period], value)
        yield from gauges.values()

    async def _refresh(self) -> None:
        since = str(np.datetime64("now", "M") - (MONTHS - 1))
        try:
            questions = [crowd.question for crowd in self._aggregator.store.all_live]
            self._reports = [await self._aggregator.about(each).monitor(since) for each in questions]
        except WocbotsError as error:
            log.warning("months not monitored", extra={"cause": str(error)})
        if any(report.periods for report in self._reports):
            self._due = monotonic() + FRESH_SECONDS

    def _drifted(self) -> GaugeMetricFamily:
        drifted = GaugeMetricFamily(
            "wocbots_request_column_drifted",
            "1 while a column of a caller's recent small requests is unlike the training rows",
            labels=["question", "caller", "column"],
        )
        for each in self._aggregator.drift.drifted(self._aggregator.store.all_live):
            drifted.add_metric([each.question, each.caller, each.column], 1)
        return drifted


def _values(report: MonitorReport, period: Period) -> Mapping[str, float | None]:
    values = {
        "decisions": period.decisions,
        "outcomes_known": period.known,
        "absent": period.absent / period.decisions,
        "mean_prediction": period.mean_prediction,
        "psi": period.psi,
        "warnings": len(period.warnings),
    }
    if not period.complete or period.observed is None or period.expected is None:
        return values
    return values | {
        "score": period.score(report.score)[0],
        "calibration_gap": period.observed - period.expected,
    }
